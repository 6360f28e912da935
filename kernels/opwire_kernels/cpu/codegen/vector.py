"""Writes LLVM IR as text, through vectors that have Python's operators."""

import struct
from collections.abc import Callable
from itertools import count
from typing import TypeAlias

import numpy as np

from opwire_kernels.codegen.program import DType

BOOL, FLOAT32, FLOAT64 = np.dtype(bool), np.dtype(np.float32), np.dtype(np.float64)
Operand: TypeAlias = "Vector | float"


def is_float(dtype: DType) -> bool:
    """False for the half types, whose vectors hold their bits as integers."""
    return dtype in (FLOAT32, FLOAT64)


def scalar_type(dtype: DType) -> str:
    if is_float(dtype):
        return "float" if dtype == FLOAT32 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


class Builder:
    """The body of one function, in which all vectors have the same number of lanes."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.block = "entry"
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def assign(self, expression: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"  {name} = {expression}")
        return name

    def start_block(self, label: str, branch: str | None = None) -> None:
        """End the current block with `branch`, or else with a jump to the new one."""
        self.lines += [f"  br {branch or f'label %{label}'}", f"{label}:"]
        self.block = label

    def type(self, dtype: DType) -> str:
        return f"<{self.lanes} x {scalar_type(dtype)}>"

    def vector(self, dtype: DType, expression: str) -> "Vector":
        return Vector(self, dtype, self.assign(expression))


class Vector:
    """A value in the IR. An operand that is a Python number takes the vector's dtype."""

    def __init__(self, builder: Builder, dtype: DType, name: str) -> None:
        self.builder, self.dtype, self.name = builder, dtype, name
        self.type = builder.type(dtype)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, value: Operand) -> "Vector":
        """A number as a constant vector of this dtype. A vector is returned as it is."""
        if isinstance(value, Vector):
            return value
        if is_float(self.dtype):  # LLVM spells either kind of float by the bits of a double.
            text = "0x" + struct.pack(">d", self.dtype.type(value)).hex()
        else:
            text = str(int(value))
        return Vector(self.builder, self.dtype, f"splat ({scalar_type(self.dtype)} {text})")

    def pick(self, floats: str, signed: str, unsigned: str | None = None) -> str:
        """The spelling of an instruction for this dtype."""
        if is_float(self.dtype):
            return floats
        return signed if self.dtype.kind == "i" else unsigned or signed

    def binary(self, opcode: str, other: Operand, dtype: DType | None = None) -> "Vector":
        expression = f"{opcode} {self}, {self.like(other).name}"
        return self.builder.vector(self.dtype if dtype is None else dtype, expression)

    def convert(self, opcode: str, dtype: DType) -> "Vector":
        return self.builder.vector(dtype, f"{opcode} {self} to {self.builder.type(dtype)}")

    def view(self, dtype: DType) -> "Vector":
        return self.convert("bitcast", dtype)

    @property
    def bits(self) -> "Vector":
        return self.view(np.dtype(f"u{self.dtype.itemsize}"))

    def intrinsic(self, name: str, *others: Operand) -> "Vector":
        """LLVM's parser declares an intrinsic, for these types, when it first meets the name."""
        operands = ", ".join([str(self.like(operand)) for operand in (self, *others)])
        return self.builder.vector(self.dtype, f"call {self.type} @llvm.{name}({operands})")

    def any(self) -> str:
        """The `i1` that says whether any lane is true."""
        return self.builder.assign(f"call i1 @llvm.vector.reduce.or({self})")

    def __add__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fadd", "add"), other)

    def __sub__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fsub", "sub"), other)

    def __mul__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fmul", "mul"), other)

    def __truediv__(self, other: Operand) -> "Vector":
        return self.binary(self.pick("fdiv", "sdiv", "udiv"), other)

    def __rsub__(self, other: float) -> "Vector":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Vector":
        return self.like(other) / self

    def __neg__(self) -> "Vector":
        return self.builder.vector(self.dtype, f"fneg {self}") if is_float(self.dtype) else 0 - self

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


def fma(x: Vector, y: Operand, z: Operand) -> Vector:
    """x * y + z, rounded once."""
    return x.intrinsic("fma", y, z)


def where(condition: Vector, x: Operand, y: Operand) -> Vector:
    typed = x if isinstance(x, Vector) else y
    assert isinstance(typed, Vector)
    return typed.builder.vector(
        typed.dtype, f"select {condition}, {typed.like(x)}, {typed.like(y)}"
    )


def where_needed(condition: Vector, compute: Callable[[], Vector], otherwise: Vector) -> Vector:
    """Like `where`, but the code that `compute` writes is skipped if no lane needs it."""
    builder = condition.builder
    before, needed, after = builder.block, builder.name(), builder.name()
    builder.start_block(needed, f"i1 {condition.any()}, label %{needed}, label %{after}")
    chosen = where(condition, compute(), otherwise)
    sources = f"[{otherwise.name}, %{before}], [{chosen.name}, %{builder.block}]"
    builder.start_block(after)
    return builder.vector(chosen.dtype, f"phi {chosen.type} {sources}")


def repeat_while(
    step: Callable[..., tuple[Vector, list[Vector]]], *initial: Vector
) -> list[Vector]:
    """Loop on `step`, which gives a condition and the next values, until no lane is true."""
    builder = initial[0].builder
    before, body, after = builder.block, builder.name(), builder.name()
    builder.start_block(body)
    top = len(builder.lines)
    current = [Vector(builder, value.dtype, f"%{builder.name()}") for value in initial]
    condition, following = step(*current)
    builder.lines[top:top] = [
        f"  {now.name} = phi {now.type} [{first.name}, %{before}], [{then.name}, %{builder.block}]"
        for now, first, then in zip(current, initial, following, strict=True)
    ]
    builder.start_block(after, f"i1 {condition.any()}, label %{body}, label %{after}")
    return following


def libm(name: str, *operands: Vector) -> Vector:
    """The C library's function, called on one lane at a time."""
    x, builder = operands[0], operands[0].builder
    scalar, name = scalar_type(x.dtype), name + "f" * (x.dtype == FLOAT32)
    builder.declarations[name] = f"declare {scalar} @{name}({', '.join([scalar] * len(operands))})"
    slots = [f"%slot{number}" for number in range(len(operands))]
    for operand, slot in zip(operands, slots, strict=True):
        builder.lines.append(f"  store {operand}, ptr {slot}, align 64")
    before, body, after = builder.block, builder.name(), builder.name()
    builder.start_block(body)
    lane = builder.assign(f"phi i64 [0, %{before}], [%{body}.next, %{body}]")
    places = [builder.assign(f"getelementptr {scalar}, ptr {slot}, i64 {lane}") for slot in slots]
    args = [f"{scalar} " + builder.assign(f"load {scalar}, ptr {place}") for place in places]
    result = builder.assign(f"call {scalar} @{name}({', '.join(args)})")
    builder.lines.append(f"  store {scalar} {result}, ptr {places[0]}")
    builder.lines.append(f"  %{body}.next = add i64 {lane}, 1")
    is_done = builder.assign(f"icmp eq i64 %{body}.next, {builder.lanes}")
    builder.start_block(after, f"i1 {is_done}, label %{after}, label %{body}")
    return builder.vector(x.dtype, f"load {x.type}, ptr {slots[0]}, align 64")
