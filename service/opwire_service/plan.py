"""One op matched to a backend: what it will cost, and the running of it."""

from typing import Any

from opwire import InvalidArgumentError, Op, Spec
from opwire.declare.fields import Role
from opwire.declare.signature import signature_of
from opwire.tensors.spec import Array, Tensor, describe
from opwire_kernels.backend import Backend, working_dtype


class Plan:
    """Making a plan allocates nothing, so that its memory can be judged first."""

    __slots__ = ("args", "dtype", "extent", "inputs", "kernel", "memory", "op", "signature")

    def __init__(self, op: Op, backend: Backend) -> None:
        self.op = op
        self.signature = signature_of(type(op))
        for name, value in vars(op).items():
            if type(value) is Spec and name not in self.signature.shape_only:
                raise InvalidArgumentError(
                    f"{name}: expected a tensor with data, got only {describe(value)}"
                )
        self.inputs: tuple[Any, ...] = op.inputs
        self.args = op.args
        self.dtype = working_dtype(op.operand_dtype)
        self.kernel = backend.kernel(op.op_name, self.inputs)
        self.extent = op.extent()
        self.memory = self._bytes_needed()

    def run(self, backend: Backend) -> list[Array]:
        inputs = []
        for array, (name, role) in zip(self.inputs, self.signature.inputs.items(), strict=True):
            if name not in self.signature.shape_only:
                array = backend.upload(array)
                if array.dtype != self.dtype and role is not Role.INDICES:
                    array = backend.cast(array, self.dtype)
            inputs.append(array)
        dtypes = [spec.dtype for spec in self.op.specs]
        return list(map(backend.download, backend.run(self.kernel, inputs, self.args, dtypes)))

    def _bytes_needed(self) -> int:
        """Inputs, outputs, their copies in the kernel's dtype and layout, and its scratch."""
        total = self.kernel.scratch_bytes(self.extent, self.inputs, self.args)
        for tensor in (*self.inputs, *self.op.specs):
            is_ready = tensor.dtype == self.dtype and _is_laid_out(tensor)
            copy = 0 if is_ready else self.dtype.itemsize
            total += tensor.size * (tensor.dtype.itemsize + copy)
        # A byte for each term at least, or two short vectors could broadcast into hours of work.
        return max(int(total), self.extent)


def _is_laid_out(tensor: Tensor) -> bool:
    return isinstance(tensor, Spec) or ((flags := tensor.flags).c_contiguous and flags.aligned)
