"""The base class of every op."""

import hashlib
import inspect
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np

from opwire.declare import registry
from opwire.declare.fields import ArgList
from opwire.declare.signature import BareNumbers, signature_of
from opwire.errors import InvalidArgumentError, OpwireError, mismatch
from opwire.tensors.dtypes import DType
from opwire.tensors.literals import spell
from opwire.tensors.spec import Array, Shape, Spec, Tensor, describe
from opwire.wire.tensors import Writer, write_plain, write_spec


class OpType(StrEnum):
    """The names of ND4J's `Op.Type`."""

    CUSTOM = "CUSTOM"
    SCALAR = "SCALAR"


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class _Declared:
    """Makes each subclass that has fields a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        if inspect.get_annotations(cls):
            dataclass(frozen=True, eq=False, repr=False)(cls)


class Op(_Declared):
    """An op with its inputs and args. Constructing one validates it; a client runs it."""

    out: Array | tuple[Array, ...] | None = field(default=None, kw_only=True)
    """Arrays to receive the outputs."""
    _bare_numbers: BareNumbers | None = field(default=None, kw_only=True)

    op_name: ClassVar[str]
    op_hash: ClassVar[int]
    op_num: ClassVar[int | None] = None
    op_type: ClassVar[OpType] = OpType.CUSTOM
    aliases: ClassVar[tuple[str, ...]] = ()
    tensorflow_names: ClassVar[tuple[str, ...]] = ()
    onnx_names: ClassVar[tuple[str, ...]] = ()
    example: ClassVar[dict[str, Any]]
    """A small request without its name, for the catalogue."""

    if TYPE_CHECKING:  # Set by `__post_init__`.
        operand_dtype: DType = field(init=False)
        specs: tuple[Spec, ...] = field(init=False)

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name is not None:
            cls.op_name = name
            digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
            cls.op_hash = int.from_bytes(digest, signed=True)
            registry.register(cls)

    def __post_init__(self) -> None:
        state = self.__dict__
        try:
            state["operand_dtype"] = signature_of(type(self)).check(state)
            inferred = self.infer()
            state["specs"] = (inferred,) if isinstance(inferred, Spec) else tuple(inferred)
            if self.out is not None:
                self._check_out()
        except OpwireError as error:
            raise error.within(self.op_name) from error.__cause__

    def infer(self) -> Spec | list[Spec]:
        """Check how the inputs and args fit together, and give the outputs' shapes and dtypes.

        It never reads an input's values. Checks that need them belong to the kernel.
        """
        raise NotImplementedError

    def extent(self) -> int:
        """How many elements the work ranges over, from which its cost is judged."""
        return max([tensor.size for tensor in (*self.inputs, *self.specs)])

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(map(self.__dict__.__getitem__, signature_of(type(self)).inputs))

    @property
    def args(self) -> dict[str, Any]:
        state = self.__dict__
        return {name: state[name] for name in signature_of(type(self)).args}

    @property
    def i_args(self) -> list[int]:
        return [int(value) for value in self._arg_list(ArgList.I_ARGS)]

    @property
    def t_args(self) -> list[int | float]:
        return self._arg_list(ArgList.T_ARGS)

    @property
    def b_args(self) -> list[bool]:
        return self._arg_list(ArgList.B_ARGS)

    @property
    def d_args(self) -> list[int]:
        return self._arg_list(ArgList.D_ARGS)

    @property
    def num_outputs(self) -> int:
        return len(self.specs)

    @property
    def destinations(self) -> tuple[Array, ...]:
        """`out` as a tuple, which is empty without it."""
        if self.out is None:
            return ()
        return tuple(self.out) if isinstance(self.out, tuple | list) else (self.out,)

    @property
    def in_place(self) -> bool:
        return any(
            isinstance(tensor, np.ndarray) and (out is tensor or np.shares_memory(out, tensor))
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
        signature, state = signature_of(type(self)), self.__dict__
        tensors = [
            (write_spec if lean and name in signature.shape_only else write)(state[name])
            for name in signature.inputs
        ]
        args = {}
        for name, arg in signature.args.items():
            value = state[name]
            if isinstance(value, Spec) and arg.tensor_position is not None:
                tensors.insert(arg.tensor_position, write(value))
            else:
                args[name] = list(value) if arg.takes_rest else spell(value)
        return {"name": self.op_name, "args": args, "tensors": tensors}

    def __repr__(self) -> str:
        args = [f"{name}={value!r}" for name, value in self.args.items()]
        return f"{type(self).__name__}({', '.join([*map(describe, self.inputs), *args])})"

    def _arg_list(self, which: ArgList) -> list[Any]:
        values: list[Any] = []
        for name, arg in signature_of(type(self)).args.items():
            value = getattr(self, name)
            if arg.arg_list is which and not isinstance(value, Spec):
                values += value if arg.takes_rest else [value]
        return values

    def _check_out(self) -> None:
        outs = self.destinations
        if len(outs) != self.num_outputs:
            raise InvalidArgumentError(
                f"out: expected one array for each output ({self.num_outputs}), got {len(outs)}"
            )
        for out, spec in zip(outs, self.specs, strict=True):
            if not isinstance(out, np.ndarray):
                raise mismatch("a NumPy array", out).within("out")
            if (out.shape, out.dtype) != (spec.shape, spec.dtype):
                raise InvalidArgumentError(
                    f"out: expected {describe(spec)}, got {out.dtype}{list(out.shape)}"
                )
            if not out.flags.writeable:
                raise InvalidArgumentError("out: expected a writable array, got a read-only one")
