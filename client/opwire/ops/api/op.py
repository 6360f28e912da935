"""The base of the op classes, which mirror ND4J's. An instance is one call of an op."""

from collections.abc import Mapping, Sequence
from dataclasses import FrozenInstanceError
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeAlias

import numpy as np

from opwire.core.dtypes import DType
from opwire.core.errors import InvalidArgumentError, Naming, OpwireError, mismatch
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Shape, Spec, Tensor, describe
from opwire.ir.definition import Definition
from opwire.ir.node import TypedOp
from opwire.ir.operators import Symbolic
from opwire.ir.rules import agree
from opwire.ops.api.convention import B_ARGS, D_ARGS, I_ARGS, T_ARGS, Convention
from opwire.ops.api.descriptor import write_op
from opwire.ops.api.op_type import OpType
from opwire.wire.tensors import Writer, write_plain

if TYPE_CHECKING:
    from opwire.graph.variable import Variable

Out: TypeAlias = Array | RemoteTensor | tuple[Array | RemoteTensor, ...] | None


class Op:
    """An op with its inputs and args. Constructing one validates it; a client runs it."""

    definition: ClassVar[Definition]
    convention: ClassVar[Convention]
    family: ClassVar[str]
    """The module that lists it."""
    op_name: ClassVar[str]
    op_hash: ClassVar[int]
    op_num: ClassVar[int | None]
    op_type: ClassVar[OpType]
    aliases: ClassVar[tuple[str, ...]]
    shared_name: ClassVar[str | None]
    """ND4J's name for the class, where another of its classes has the same one."""
    tensorflow_names: ClassVar[tuple[str, ...]]
    onnx_names: ClassVar[tuple[str, ...]]
    differs: ClassVar[str]
    """How it differs from ND4J's op, beyond the rules for all ops, and why."""

    out: Out = None
    """Arrays or resident tensors to receive the outputs."""
    typed: TypedOp
    tensors: dict[str, Tensor]
    """By key: the inputs, and then any args whose values are not known yet."""

    def initialize(self, given: Mapping[str, Any], out: Out = None, earlier: Any = None) -> None:
        """Check a call that has every field. `earlier` has the bare numbers of one it copies."""
        fields, signature = self.__dict__, self.definition.signature
        fields |= given
        fields["out"] = out
        if prepare := self.convention.prepare:
            with Naming(self.op_name):
                prepare(fields)
        if earlier:  # `dataclasses.replace` must type bare numbers afresh.
            keyed = signature.by_key(fields)
            keyed |= {key: n for key, (array, n) in earlier.items() if keyed.get(key) is array}
            fields |= signature.by_field(keyed.items())
        numbers: dict[str, Any] = {}
        typed, tensors = self.definition.check(fields, numbers)
        self._fill(typed, tensors)
        fields["_numbers"] = numbers and {key: (tensors[key], n) for key, n in numbers.items()}
        if self.out is not None:
            try:
                self._check_out()
            except OpwireError as error:
                raise error.within(f"{self.op_name}: out") from None

    @classmethod
    def of_node(
        cls, typed: TypedOp, tensors: Sequence[Tensor], results: "tuple[Variable, ...]"
    ) -> Self:
        """The call that made a graph's node."""
        op = object.__new__(cls)
        op._fill(typed, dict(zip(typed.inputs, tensors, strict=True)))
        op.__dict__.update(_results=results, _numbers=None)
        return op

    @property
    def specs(self) -> tuple[Spec, ...]:
        return self.typed.outputs

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self.keyed_inputs.values())

    @property
    def keyed_inputs(self) -> dict[str, Tensor]:
        """By field, or for one of a list, by a key such as `arrays[2]`."""
        return self.definition.signature.by_key(self.__dict__)

    @property
    def args(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self.definition.signature.attrs}

    @property
    def results(self) -> "tuple[Variable, ...]":
        """The outputs, in the graph that the inputs belong to. The op joins it on first use."""
        results: Any = self.__dict__.get("_results")
        if results is None:
            results = self.__dict__["_results"] = self._join_graph()
        return results  # type: ignore[no-any-return]

    @property
    def result(self) -> "Variable":
        if len(self.typed.outputs) != 1:
            raise InvalidArgumentError(f"{self.op_name} has several outputs; use .results")
        return self.results[0]

    @property
    def i_args(self) -> list[int]:
        return [int(value) for value in self.convention.write(self.args)[I_ARGS]]

    @property
    def t_args(self) -> list[int | float]:
        return list(self.convention.write(self.args)[T_ARGS])

    @property
    def b_args(self) -> list[bool]:
        return list(self.convention.write(self.args)[B_ARGS])

    @property
    def d_args(self) -> list[int]:
        return list(self.convention.write(self.args)[D_ARGS])

    @property
    def num_outputs(self) -> int:
        return len(self.specs)

    @property
    def destinations(self) -> tuple[Array | RemoteTensor, ...]:
        """`out` as a tuple, which is empty without it."""
        if self.out is None:
            return ()
        return tuple(self.out) if isinstance(self.out, tuple | list) else (self.out,)

    @property
    def in_place(self) -> bool:
        return any(
            out is tensor
            or (type(out) is type(tensor) is np.ndarray and np.shares_memory(out, tensor))
            for out in self.destinations
            for tensor in self.inputs
        )

    def calculate_output_shape(self) -> list[Shape]:
        return [spec.shape for spec in self.specs]

    def calculate_output_data_types(self) -> list[DType]:
        return [spec.dtype for spec in self.specs]

    def descriptor(self, write: Writer = write_plain, *, lean: bool = False) -> dict[str, Any]:
        """The request that runs this op. By default it is one that `json.dumps` accepts.

        `lean` leaves out the values of inputs of which the op reads only the shape and dtype.
        """
        return write_op(self.convention, self.tensors, self.typed.attrs, write, lean)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run; pass it to client.execute")

    def __repr__(self) -> str:
        args = [f"{name}={value!r}" for name, value in self.args.items()]
        return f"{type(self).__name__}({', '.join([*map(describe, self.inputs), *args])})"

    if TYPE_CHECKING:  # `declare` gives each subclass these.
        __dataclass_fields__: ClassVar[dict[str, Any]]

        def __init__(self, *args: Any, **fields: Any) -> None: ...

    else:  # A checker that saw this would let any attribute be set.

        def __setattr__(self, name: str, value: object = None) -> None:
            raise FrozenInstanceError(f"cannot change field {name!r}")

        __delattr__ = __setattr__

    def _fill(self, typed: TypedOp, tensors: dict[str, Tensor]) -> None:
        fields = self.__dict__
        fields |= self.definition.signature.by_field(tensors.items())
        fields |= typed.attrs.items()
        fields["typed"], fields["tensors"] = typed, tensors

    def _join_graph(self) -> Any:
        tensors = [*self.tensors.values()]
        for tensor in tensors:
            if isinstance(tensor, Symbolic):
                return tensor.emit(self.typed, tensors)
        raise InvalidArgumentError(
            f"{self.op_name}: expected a graph's variable among the inputs; "
            "an op on arrays alone is run by client.execute, or joins a graph by graph.add(op)"
        )

    def _check_out(self) -> None:
        if any(isinstance(tensor, Symbolic) for tensor in self.tensors.values()):
            raise InvalidArgumentError("expected none in a graph; pass updates= to client.run")
        outs = self.destinations
        if len(outs) != self.num_outputs:
            raise InvalidArgumentError(
                f"expected one array for each output ({self.num_outputs}), got {len(outs)}"
            )
        for out, spec in zip(outs, self.specs, strict=True):
            if not isinstance(out, np.ndarray | RemoteTensor):
                raise mismatch("a NumPy array or a RemoteTensor", out)
            check_fit(out, spec)


def check_fit(out: Array | RemoteTensor, output: Tensor) -> None:
    if out.dtype != output.dtype or not agree(out.shape, output.shape):
        raise InvalidArgumentError(f"expected {describe(output)}, got {out.dtype}{list(out.shape)}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InvalidArgumentError("expected a writable array, got a read-only one")
