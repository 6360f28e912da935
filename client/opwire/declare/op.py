"""The base class of every op."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, Self, TypeAlias

import numpy as np

from opwire.core.dtypes import DType
from opwire.core.errors import InvalidArgumentError, Naming, OpwireError, mismatch
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Opaque, Shape, Spec, Tensor, describe
from opwire.declare import registry
from opwire.declare.descriptor import write_op
from opwire.declare.fields import ArgList, Lists
from opwire.declare.frozen import Frozen
from opwire.declare.op_type import OpType
from opwire.declare.rules import agree
from opwire.declare.signature import BareNumbers, field_of, signature_of
from opwire.graph.masked import MaskedGradient
from opwire.graph.variable import Variable
from opwire.wire.tensors import Writer, write_plain

Out: TypeAlias = Array | RemoteTensor | tuple[Array | RemoteTensor, ...] | None

Grads: TypeAlias = Sequence[Variable | MaskedGradient | Literal[0] | None]
"""An entry for each input: its gradient, 0 where that is zero, or None where no rule gives it."""


_OF_ONE_NAME = {"aliases", "shared_name", "tensorflow_names", "onnx_names", "op_num", "op_type"}


class Op(Frozen):
    """An op with its inputs and args. Constructing one validates it; a client runs it."""

    out: Out = field(default=None, kw_only=True)
    """Arrays or resident tensors to receive the outputs."""
    _bare_numbers: BareNumbers | None = field(default=None, kw_only=True)

    op_name: ClassVar[str]
    kernel_name: ClassVar[str]
    """Its own name, unless it subclasses another op. Then it is that op under another name."""
    op_hash: ClassVar[int]
    op_num: ClassVar[int | None] = None
    op_type: ClassVar[OpType] = OpType.CUSTOM
    aliases: ClassVar[tuple[str, ...]] = ()
    shared_name: ClassVar[str | None] = None
    """ND4J's name for the class, where another of its classes has the same one."""
    tensorflow_names: ClassVar[tuple[str, ...]] = ()
    onnx_names: ClassVar[tuple[str, ...]] = ()
    differs: ClassVar[str] = ""
    """How it differs from ND4J's op, beyond the rules for all ops, and why."""
    on_host: ClassVar[bool] = False
    """Even on a card, its data goes through the host."""
    is_expansion: ClassVar[bool] = False
    is_pointwise: ClassVar[bool] = False
    """Each element of its one output depends only on the inputs' elements at the same place."""
    is_linear: ClassVar[bool] = False
    """Its gradient rule only moves, repeats or averages elements, and so can move a mask too."""
    example: ClassVar[dict[str, Any]]
    """A small request without its name, for the catalogue."""
    keeps_wide_integers: ClassVar[bool] = False
    """Though float-valued, it takes 64-bit integers as they are, since float64 would round them."""

    if TYPE_CHECKING:  # Set by `__post_init__`.
        operand_dtype: DType = field(init=False)
        specs: tuple[Spec, ...] = field(init=False)

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name is not None:
            if not hasattr(cls, "op_name"):
                cls.kernel_name = name
            for attribute in _OF_ONE_NAME - vars(cls).keys() if hasattr(cls, "op_name") else ():
                setattr(cls, attribute, getattr(Op, attribute))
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
                with Naming("out"):
                    self._check_out()
        except OpwireError as error:
            raise error.within(self.op_name) from error.__cause__

    def infer(self) -> Spec | list[Spec]:
        """Check how the inputs and args fit together, and give the outputs' shapes and dtypes.

        It never reads an input's values. Checks that need them belong to the kernel.
        """
        raise NotImplementedError

    def vjp(self, *g: Any, **_: Any) -> Grads:
        """Build the inputs' gradients from the outputs', out of ordinary ops.

        `g` has a Variable for each output, or None for one on which nothing depends. A gradient
        may be left in the op's dtype and broadcast shape: the engine sums and casts it back.
        """
        return [None] * len(self.inputs)

    def masked_vjp(self, g: MaskedGradient) -> Grads:
        """A pointwise op's `vjp`, keeping g's mask. An op whose `vjp` sums must override this."""
        terms = self.vjp(g.values)
        return [g.passed_on(t) if isinstance(t, Variable | MaskedGradient) else t for t in terms]

    def scalar_vjp(self, *g: Any, **_: Any) -> Mapping[str, Variable]:
        """By name, the gradients of real args that came as variables. The engine sums each one."""
        return {}

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        """The args that ND4J's lists hold. An op whose lists are irregular overrides this."""
        return signature_of(cls).read_lists(lists)

    @classmethod
    def read_lists_beside(cls, count: int, lists: Lists) -> dict[str, Any]:
        """`read_lists`, for the few ops whose lists depend on how many tensors came."""
        return cls.read_lists(lists)

    @classmethod
    def tensor_fields(cls, count: int, args: Mapping[str, Any]) -> Iterable[str]:
        """The field that each of a request's tensors fills, given its args, still unchecked.

        An op whose forms are irregular overrides this. The inputs alone must be one form.
        """
        return signature_of(cls).tensor_fields(count)

    def largest(self) -> list[Spec] | None:
        """If the outputs' shapes depend on the inputs' values: the most that they can be."""
        return None

    def kernel_args(self) -> dict[str, Any]:
        """The args as the kernel takes them, once every shape and value is known."""
        return self.args

    @property
    def working_dtype(self) -> DType:
        """The dtype in which the kernel or expansion takes the operands. Half types widen."""
        if self.keeps_wide_integers:
            names, tensors = signature_of(type(self)).operands, self.keyed_inputs.items()
            dtypes = {tensor.dtype for key, tensor in tensors if field_of(key) in names}
            if all(dtype.kind in "iu" for dtype in dtypes):
                common: DType = np.result_type(*dtypes)
                if common.itemsize == 8:
                    return common
        return self.operand_dtype

    def extent(self) -> int:
        """How many elements the work ranges over, from which its cost is judged."""
        return max([tensor.size for tensor in (*self.inputs, *(self.largest() or self.specs))])

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self.keyed_inputs.values())

    @property
    def keyed_inputs(self) -> dict[str, Tensor]:
        """By field, or for one of a list, by a key such as `arrays[2]`."""
        return signature_of(type(self)).by_key(self.__dict__)

    @property
    def args(self) -> dict[str, Any]:
        state = self.__dict__
        return {name: state[name] for name in signature_of(type(self)).args}

    @property
    def tensors(self) -> dict[str, Tensor]:
        """By key: the inputs, and then any args whose values are not known yet."""
        signature, state = signature_of(type(self)), self.__dict__
        tensors = signature.by_key(state)
        for name in signature.tensor_args:
            if isinstance(state[name], Opaque):
                tensors[name] = state[name]
        return tensors

    @cached_property
    def results(self) -> tuple[Variable, ...]:
        """The outputs, in the graph that the inputs belong to. The op joins it on first use."""
        for tensor in self.tensors.values():
            if isinstance(tensor, Variable):
                return tensor.graph.add(self)
        raise InvalidArgumentError(
            f"{self.op_name}: expected a graph's variable among the inputs; "
            "an op on arrays alone is run by client.execute, or joins a graph by graph.add(op)"
        )

    @property
    def result(self) -> Variable:
        if self.num_outputs != 1:
            raise InvalidArgumentError(f"{self.op_name} has several outputs; use .results")
        return self.results[0]

    @property
    def operands(self) -> list[Variable]:
        """For gradient rules: the inputs that are promoted, in the dtype that they meet in."""
        names, tensors = signature_of(type(self)).operands, self.keyed_inputs.items()
        operands: list[Any] = [tensor for key, tensor in tensors if field_of(key) in names]
        return [operand.astype(self.operand_dtype) for operand in operands]

    def likeness(self) -> tuple[Any, ...]:
        """A key that is the same for ops that differ only in their tensors' values."""
        key: tuple[Any, ...] = (type(self),)
        for name in signature_of(type(self)).args:
            value = self.__dict__[name]
            key += (None if isinstance(value, Opaque) else repr(value),)  # It tells 0.0 from -0.0.
        return (*key, *[(name, t.shape, t.dtype) for name, t in self.tensors.items()])

    def with_tensors(self, tensors: Mapping[str, Tensor]) -> Self:
        """This op on stand-ins of the same shapes and dtypes, which need no checking again."""
        twin = object.__new__(type(self))
        held = signature_of(type(self)).by_field(tensors.items())
        twin.__dict__.update(self.__dict__, _bare_numbers=None, **held)
        twin.__dict__.pop("results", None)
        return twin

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
        return write_op(self, write, lean)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value until it is run; pass it to client.execute")

    def __repr__(self) -> str:
        args = [f"{name}={value!r}" for name, value in self.args.items()]
        return f"{type(self).__name__}({', '.join([*map(describe, self.inputs), *args])})"

    def _arg_list(self, which: ArgList) -> list[Any]:
        args = [arg for arg in signature_of(type(self)).args.values() if arg.arg_list is which]
        return [entry for arg in args for entry in arg.listed(getattr(self, arg.name))]

    def _check_out(self) -> None:
        if any(isinstance(tensor, Variable) for tensor in self.tensors.values()):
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
