"""One op matched to a backend: what it will cost, and the running of it."""

from typing import Any

from opwire import InvalidArgumentError, Op, Spec
from opwire.declare.fields import Role
from opwire.declare.signature import signature_of
from opwire.tensors.spec import Array, describe
from opwire_kernels.backend import Backend, working_dtype


class Plan:
    """Making a plan allocates nothing, so that its memory can be judged first."""

    __slots__ = ("dtype", "extent", "inputs", "kernel", "memory", "op", "roles")

    def __init__(self, op: Op, backend: Backend) -> None:
        signature = signature_of(type(op))
        for name in signature.field_names:
            if type(spec := getattr(op, name)) is Spec:
                raise InvalidArgumentError(
                    f"{name}: expected a tensor with data, got only {describe(spec)}"
                )
        self.op = op
        self.inputs: tuple[Any, ...] = op.inputs
        self.roles = signature.inputs.values()
        self.dtype = working_dtype(op.operand_dtype)
        self.kernel = backend.kernel(op.op_name, self.inputs)
        self.extent = op.extent()
        self.memory = self._bytes_needed()

    def run(self, backend: Backend) -> list[Array]:
        inputs = []
        for array, role in zip(self.inputs, self.roles, strict=True):
            array = backend.upload(array)
            is_ready = role is Role.INDICES or array.dtype == self.dtype
            inputs.append(array if is_ready else backend.cast(array, self.dtype))
        dtypes = [spec.dtype for spec in self.op.specs]
        outputs = backend.run(self.kernel, inputs, self.op.args, dtypes)
        return [backend.download(output) for output in outputs]

    def _bytes_needed(self) -> int:
        """Inputs, outputs, their copies in the working dtype, and the kernel's scratch."""
        total = self.kernel.scratch * self.extent
        for tensor in (*self.inputs, *self.op.specs):
            copy = 0 if tensor.dtype == self.dtype else self.dtype.itemsize
            total += tensor.size * (tensor.dtype.itemsize + copy)
        return int(total)
