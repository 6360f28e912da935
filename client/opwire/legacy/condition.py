# mypy: ignore-errors
# ruff: noqa
"""Ops that test each element against one of ND4J's `Condition`s, given as a mode and a value."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, TypeAlias

from opwire.legacy._adapter import ops
from opwire.core.dtypes import BOOL, INT64
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Spec, spec_of
from opwire.legacy._adapter import Expansion, Results
from opwire.legacy._fields import (
    ABSENT,
    AlsoNamed,
    ArgList,
    Axes,
    BArg,
    Flag,
    IArg,
    Lists,
    Maybe,
    OptionalNumber,
    Role,
    TArg,
    Values,
)
from opwire.legacy._adapter import Op
from opwire.ops.api.op_type import OpType
from opwire.ir.rules import broadcast, check_scalar
from opwire.ir.node import Value as Variable, constant
from opwire.legacy.compare import Comparison, where
from opwire.legacy.reduce import reduced_axes, reduced_shape
from opwire.legacy.scalar import meet, rounded

Mode: TypeAlias = Literal[
    "eps_equals",
    "eps_not_equals",
    "less_than",
    "greater_than",
    "less_than_or_equal",
    "greater_than_or_equal",
    "abs_less_than",
    "abs_greater_than",
    "is_infinite",
    "is_nan",
    "equals",
    "not_equals",
    "abs_greater_than_or_equal",
    "abs_less_than_or_equal",
    "is_finite",
    "not_finite",
]
"""The names of Java's `Conditions`, in the order of their numbers."""

_EPS = 1e-5


class Conditional(Op):
    """As in any comparison with a number, `compare` is rounded to the dtype if it is in range."""

    x: Values
    _: KW_ONLY
    compare: TArg[OptionalNumber] = 0
    eps: TArg[OptionalNumber] = _EPS
    mode: TArg[Mode] = "eps_equals"

    example = {"args": {"mode": "greater_than", "compare": 1}, "tensors": [[1, 2, 3]]}

    def __post_init__(self) -> None:
        super().__post_init__()

    def kernel_args(self) -> dict[str, Any]:
        check_scalar("compare", self.compare, self.operand_dtype)
        compare = rounded(self.compare, self.operand_dtype)
        eps = self.eps if 0 <= self.eps < 2**64 else float(self.eps)
        return {"compare": compare, "eps": eps, "mode": self.mode}


class MatchConditionTransform(Conditional, name="match_condition_transform"):
    """True where x meets the condition. A tensor y takes the place of compare."""

    y: Annotated[Maybe, Role.VALUES] = ABSENT

    op_type, op_num = OpType.TRANSFORM_BOOL, 5

    def infer(self) -> Spec:
        return spec_of(broadcast(**self.keyed_inputs), BOOL)


class Eps(Expansion, Comparison, name="eps"):
    """True where x is within 1e-12 of y."""

    op_type, op_num, widens = OpType.TRANSFORM_BOOL, 3, False

    def expand(self, x: Variable, y: Variable) -> Variable:
        return MatchConditionTransform(x, y, mode="eps_equals", eps=1e-12).result


class ConditionalReduction(Conditional):
    _: KW_ONLY
    axis: IArg[Axes] = ()
    keep_dims: BArg[Flag] = False

    def infer(self) -> Spec:
        return spec_of(reduced_shape(self.x.shape, self.axis, self.keep_dims), INT64)

    def kernel_args(self) -> dict[str, Any]:
        axis = reduced_axes(self.axis, self.x.shape)
        return super().kernel_args() | {"axis": axis, "shape": self.specs[0].shape}


class MatchCondition(ConditionalReduction, name="match_condition"):
    """How many elements meet the condition, along the axes or in all."""

    op_type, op_num = OpType.REDUCE_LONG, 2


class FirstIndex(ConditionalReduction, name="first_index"):
    """Where the first match is, counted in row-major order over the axes, or -1."""

    op_type, op_num = OpType.INDEXREDUCE, 4


class LastIndex(ConditionalReduction, name="last_index"):
    """Where the last match is, counted in row-major order over the axes, or -1."""

    op_type, op_num = OpType.INDEXREDUCE, 5


class Replacing(Expansion, Conditional):
    """ND4J's list has `set` in second place, even for the op that ignores it."""

    op_type, op_num, widens = OpType.TRANSFORM_SAME, 13, False

    def matches(self, x: Variable) -> Variable:
        return MatchConditionTransform(x, compare=self.compare, eps=self.eps, mode=self.mode).result

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        names = ("compare", "set", "eps", "mode")
        named = zip(names, lists.get(ArgList.T_ARGS, ()), strict=False)
        return {name: value for name, value in named if hasattr(cls, name)}

    @property
    def t_args(self) -> list[int | float]:
        compare, eps, mode, *_ = super().t_args
        return [compare, self.args.get("set", 0), eps, mode]


class CompareAndSet(Replacing, name="cas"):
    """x, with `set` where it meets the condition. With a y: y where y meets it, and x elsewhere."""

    y: Annotated[Maybe, Role.VALUES] = ABSENT
    _: KW_ONLY
    set: TArg[OptionalNumber] = 0

    differs = (
        "With a y every mode tests y, where ND4J tests x in modes 12 and 13 and lacks 14 and 15."
    )

    def expand(self, x: Variable, y: Variable | None) -> Variable:
        if y is None:
            wide, number = meet(x, "set", self.set, rounds=True)
            return where(self.matches(x), number, wide).astype(x.dtype)
        broadcast(x=x, y=y)
        return where(self.matches(y), y, x)


class CompareAndReplace(Replacing, name="car"):
    """y where x meets the condition, and x elsewhere."""

    y: Values

    example = {"args": {"mode": "less_than", "compare": 2}, "tensors": [[1, 2, 3], [7, 8, 9]]}

    def expand(self, x: Variable, y: Variable) -> Variable:
        broadcast(x=x, y=y)
        return where(self.matches(x), y, x)


class Choose(Expansion, name="choose"):
    """The elements of arg that meet the condition, as a vector, and how many they are.

    They are compared with comp, or without it with the scalar. If only arg is a single element,
    the two swap parts, as they do in ND4J.
    """

    arg: Values
    comp: Annotated[Maybe, Role.VALUES] = ABSENT
    _: KW_ONLY
    mode: IArg[Mode] = "eps_equals"
    scalar: Annotated[TArg[OptionalNumber], AlsoNamed("compare")] = 0

    widens = False
    differs = "Of two single elements the result is from arg, as for any two tensors of one size."
    example = {"args": {"mode": "greater_than", "scalar": 1}, "tensors": [[1, 2, 3]]}

    def expand(self, arg: Variable, comp: Variable | None) -> Results:
        check_scalar("scalar", self.scalar, arg.dtype)
        if comp is not None:
            if _is_single(arg) and not _is_single(comp):
                arg, comp = comp, arg
            if None not in (*arg.shape, *comp.shape) and comp.size not in (1, arg.size):
                raise InvalidArgumentError(
                    f"comp: expected one element or the {arg.size} of arg, got {comp.size}"
                )
            comp = comp.reshape(-1)
        flat = arg.reshape(-1)
        mask = MatchConditionTransform(flat, comp, mode=self.mode, compare=self.scalar).result
        places = ops.WhereNumpy(ops.Reshapeas(mask, flat).result).result
        return flat[places], ops.Size(places).result


def _is_single(x: Variable) -> bool:
    return set(x.shape) <= {1}
