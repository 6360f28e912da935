"""Values of LLVM's IR, whose Python operators write instructions."""

import struct
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen.builder import Builder

BOOL, FLOAT32, FLOAT64 = np.dtype(bool), np.dtype(np.float32), np.dtype(np.float64)
INT64 = np.dtype(np.int64)
Operand: TypeAlias = "Vector | float"


def is_float(dtype: DType) -> bool:
    """False for the half types, whose vectors hold their bits as integers."""
    return dtype in (FLOAT32, FLOAT64)


def scalar_type(dtype: DType) -> str:
    if is_float(dtype):
        return "float" if dtype == FLOAT32 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def type_of(dtype: DType, lanes: int) -> str:
    return scalar_type(dtype) if lanes == 1 else f"<{lanes} x {scalar_type(dtype)}>"


class Vector:
    """A value in the IR, or a scalar if it has one lane. A number beside it takes its type."""

    def __init__(self, builder: Builder, dtype: DType, lanes: int, name: str) -> None:
        self.builder, self.dtype, self.lanes, self.name = builder, dtype, lanes, name
        self.type = type_of(dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def assign(self, expression: str, dtype: DType | None = None, lanes: int = 0) -> "Vector":
        """The result of an instruction, by default of this vector's type."""
        dtype = self.dtype if dtype is None else dtype
        return Vector(self.builder, dtype, lanes or self.lanes, self.builder.assign(expression))

    def like(self, value: Operand) -> "Vector":
        """A number as a constant of this type. A vector is returned as it is."""
        if isinstance(value, Vector):
            return value
        return constant(self.builder, value, self.dtype, self.lanes)

    def broadcast(self, lanes: int) -> "Vector":
        """A scalar in every lane. A vector that has the lanes already is returned as it is."""
        if lanes == self.lanes:
            return self
        one = f"<1 x {self.type}>"
        first = self.builder.assign(f"bitcast {self} to {one}")
        shuffle = f"shufflevector {one} {first}, {one} poison, <{lanes} x i32> zeroinitializer"
        return self.assign(shuffle, lanes=lanes)

    def shuffle(self, places: Sequence[int], other: "Vector | None" = None) -> "Vector":
        """The lanes at these places. Those of `other` are numbered after this vector's own."""
        if len(places) == 1:
            return self.assign(f"extractelement {self}, i32 {places[0]}", lanes=1)
        mask = f"<{len(places)} x i32> <{', '.join([f'i32 {k}' for k in places])}>"
        return self.assign(f"shufflevector {self}, {other or self}, {mask}", lanes=len(places))

    def fold(self, combine: Callable[["Vector", "Vector"], "Vector"]) -> "Vector":
        """The lanes combined into a scalar, half against half."""
        x = self
        while half := x.lanes // 2:
            x = combine(x.shuffle(range(half)), x.shuffle(range(half, x.lanes)))
        return x

    def pick(self, floats: str, signed: str, unsigned: str | None = None) -> str:
        """The spelling of an instruction for this dtype."""
        if is_float(self.dtype):
            return floats
        return signed if self.dtype.kind == "i" else unsigned or signed

    def binary(self, opcode: str, other: Operand, dtype: DType | None = None) -> "Vector":
        return self.assign(f"{opcode} {self}, {self.like(other).name}", dtype)

    def convert(self, opcode: str, dtype: DType) -> "Vector":
        return self.assign(f"{opcode} {self} to {type_of(dtype, self.lanes)}", dtype)

    def view(self, dtype: DType) -> "Vector":
        return self.convert("bitcast", dtype)

    @property
    def bits(self) -> "Vector":
        return self.view(np.dtype(f"u{self.dtype.itemsize}"))

    def intrinsic(self, name: str, *others: Operand) -> "Vector":
        """LLVM's parser declares an intrinsic, for these types, when it first meets the name."""
        operands = ", ".join([str(self.like(operand)) for operand in (self, *others)])
        return self.assign(f"call {self.type} @llvm.{name}({operands})")

    def any(self) -> "Vector":
        """The scalar that says whether any lane is true."""
        if self.lanes == 1:
            return self
        return self.assign(f"call i1 @llvm.vector.reduce.or({self})", lanes=1)

    def __add__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fadd", "add"), other)

    def __sub__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fsub", "sub"), other)

    def __mul__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fmul", "mul"), other)

    def __truediv__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fdiv", "sdiv", "udiv"), other)

    def __floordiv__(self, other: Operand) -> "Vector":
        """For sizes and indices, which are never negative."""
        return self.binary("udiv", other)

    def __mod__(self, other: Operand) -> "Vector":
        return self.binary("urem", other)

    def __rsub__(self, other: float) -> "Vector":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Vector":
        return self.like(other) / self

    def __neg__(self) -> "Vector":
        return self.assign(f"fneg {self}") if is_float(self.dtype) else 0 - self

    def __abs__(self) -> "Vector":
        return self.intrinsic("fabs") if is_float(self.dtype) else where(self < 0, -self, self)

    def __and__(self, other: Operand) -> "Vector":
        return self.binary("and", other)

    def __or__(self, other: Operand) -> "Vector":
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> "Vector":
        return self.binary("xor", other)

    def __invert__(self) -> "Vector":
        return self ^ -1

    def __lshift__(self, other: Operand) -> "Vector":
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> "Vector":
        return self.binary("ashr" if self.dtype.kind == "i" else "lshr", other)

    def __eq__(self, other: Operand) -> "Vector":  # type: ignore[override]
        return self.binary(self.pick("fcmp oeq", "icmp eq"), other, BOOL)

    def __ne__(self, other: Operand) -> "Vector":  # type: ignore[override]
        return self.binary(self.pick("fcmp une", "icmp ne"), other, BOOL)

    def __lt__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fcmp olt", "icmp slt", "icmp ult"), other, BOOL)

    def __le__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fcmp ole", "icmp sle", "icmp ule"), other, BOOL)

    def __gt__(self, other: Operand) -> "Vector":
        return self.like(other) < self

    def __ge__(self, other: Operand) -> "Vector":
        return self.like(other) <= self


def constant(builder: Builder, value: float, dtype: DType = INT64, lanes: int = 1) -> Vector:
    # LLVM spells either kind of float by the bits of a double.
    text = "0x" + struct.pack(">d", dtype.type(value)).hex() if is_float(dtype) else str(int(value))
    return Vector(
        builder, dtype, lanes, text if lanes == 1 else f"splat ({scalar_type(dtype)} {text})"
    )


def minimum(x: Vector, y: Operand) -> Vector:
    return where(x < y, x, y)


def fma(x: Vector, y: Operand, z: Operand) -> Vector:
    """x * y + z, rounded once."""
    return x.intrinsic("fma", y, z)


def where(condition: Vector, x: Operand, y: Operand) -> Vector:
    typed = x if isinstance(x, Vector) else y
    assert isinstance(typed, Vector)
    return typed.assign(f"select {condition}, {typed.like(x)}, {typed.like(y)}")


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """Transposes a square of lanes, or each of several that lie side by side.

    Each round swaps the off-diagonal blocks of every square of twice their size.
    """
    rows, lanes, block = list(rows), rows[0].lanes, 1
    while block < len(rows):
        low = [lanes + k - block if k & block else k for k in range(lanes)]
        high = [place + block for place in low]
        for i in [i for i in range(len(rows)) if not i & block]:
            x, y = rows[i], rows[i + block]
            rows[i], rows[i + block] = x.shuffle(low, y), x.shuffle(high, y)
        block *= 2
    return rows


def where_needed(condition: Vector, compute: Callable[[], Vector], otherwise: Vector) -> Vector:
    """Like `where`, but the code that `compute` writes is skipped if no lane needs it."""
    builder = condition.builder
    before, needed, after = builder.block, builder.name(), builder.name()
    builder.start_block(needed, f"{condition.any()}, label %{needed}, label %{after}")
    chosen = where(condition, compute(), otherwise)
    sources = f"[{otherwise.name}, %{before}], [{chosen.name}, %{builder.block}]"
    builder.start_block(after)
    return chosen.assign(f"phi {chosen.type} {sources}")


def repeat_while(
    step: Callable[..., tuple[Vector, list[Vector]]], *initial: Vector
) -> list[Vector]:
    """Loop on `step`, which gives a condition and the next values, until no lane is true."""
    builder = initial[0].builder
    before, body, after = builder.block, builder.name(), builder.name()
    builder.start_block(body)
    top = len(builder.lines)
    current = [Vector(builder, x.dtype, x.lanes, f"%{builder.name()}") for x in initial]
    condition, following = step(*current)
    builder.lines[top:top] = [
        f"  {now.name} = phi {now.type} [{first.name}, %{before}], [{then.name}, %{builder.block}]"
        for now, first, then in zip(current, initial, following, strict=True)
    ]
    builder.start_block(after, f"{condition.any()}, label %{body}, label %{after}")
    return following
