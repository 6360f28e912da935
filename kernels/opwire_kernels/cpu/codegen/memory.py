"""Loads and stores of generated code."""

import numpy as np

from opwire_kernels.codegen.program import DType
from opwire_kernels.cpu.codegen import target
from opwire_kernels.cpu.codegen.builder import Builder
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import loop
from opwire_kernels.cpu.codegen.vector import BOOL, INT64, Operand, Vector, constant, type_of

CACHE_LINE = 64
_BYTE, _INT32 = np.dtype(np.uint8), np.dtype(np.int32)


class Pointer:
    """An address. Adding to it counts in bytes. A bool in memory is a byte."""

    def __init__(self, builder: Builder, name: str) -> None:
        self.builder, self.name = builder, name

    def __str__(self) -> str:
        return f"ptr {self.name}"

    @classmethod
    def at(cls, address: Vector) -> "Pointer":
        return cls(address.builder, address.builder.assign(f"inttoptr {address} to ptr"))

    @classmethod
    def on_stack(cls, builder: Builder, size: int) -> "Pointer":
        name = f"%{builder.name()}"
        builder.stack.append(f"  {name} = alloca [{size} x i8], align {CACHE_LINE}")
        return cls(builder, name)

    @property
    def address(self) -> Vector:
        return Vector(self.builder, INT64, 1, self.builder.assign(f"ptrtoint {self} to i64"))

    def __add__(self, offset: Vector | int) -> "Pointer":
        step = f"getelementptr i8, {self}, {self._int(offset)}"
        return Pointer(self.builder, self.builder.assign(step))

    def __getitem__(self, index: Vector | int) -> Vector:
        """An element of a table of int64."""
        return (self + index * 8).load(INT64)

    def __setitem__(self, index: Vector | int, value: Vector | int) -> None:
        (self + index * 8).store(self._int(value))

    def load(self, dtype: DType, lanes: int = 1) -> Vector:
        name = self.builder.assign(f"load {type_of(_stored(dtype), lanes)}, {self}, align 1")
        return cast(Vector(self.builder, _stored(dtype), lanes, name), dtype)

    def store(self, x: Vector) -> None:
        self.builder.write(f"store {cast(x, _stored(x.dtype))}, {self}, align 1")

    def stream(self, x: Vector) -> None:
        """Store past the cache. The address must be aligned to the vector or to a cache line."""
        alignment = min(x.lanes * x.dtype.itemsize, CACHE_LINE)
        stored = cast(x, _stored(x.dtype))
        self.builder.write(f"store {stored}, {self}, align {alignment}, !nontemporal !{{i32 1}}")

    def prefetch(self, level: int = 1) -> None:
        """Start to bring a line into the first or the second level of the cache."""
        self.builder.write(f"call void @llvm.prefetch({self}, i32 0, i32 {4 - level}, i32 1)")

    def load_some(
        self, dtype: DType, lanes: int, count: Vector, stride: Vector | None = None
    ) -> Vector:
        """`count` elements, at least one, which are adjacent or `stride` bytes apart.

        The other lanes repeat the first, so that they raise no flag and take no slow path.
        """
        first = self.load(_stored(dtype)).broadcast(lanes)
        if stride is None and dtype.itemsize >= target.MASKED_FROM:
            mask = first_lanes(count, lanes)
            load = f"call {first.type} @llvm.masked.load({self}, {mask}, {first})"
            return cast(first.assign(load), dtype)
        slot = Pointer.on_stack(self.builder, lanes * dtype.itemsize)
        slot.store(first)
        for lane in loop(count, start=1):
            item = (self + lane * (stride or dtype.itemsize)).load(first.dtype)
            (slot + lane * dtype.itemsize).store(item)
        return slot.load(dtype, lanes)

    def store_some(self, x: Vector, count: Vector, stride: Vector | None = None) -> None:
        """The counterpart of `load_some`."""
        x, size = cast(x, _stored(x.dtype)), x.dtype.itemsize
        if stride is None and size >= target.MASKED_FROM:
            self.builder.write(
                f"call void @llvm.masked.store({x}, {self}, {first_lanes(count, x.lanes)})"
            )
            return
        slot = Pointer.on_stack(self.builder, x.lanes * size)
        slot.store(x)
        for lane in loop(count):
            (self + lane * (stride or size)).store((slot + lane * size).load(x.dtype))

    def gather(self, dtype: DType, lanes: int, stride: Vector) -> Vector:
        """A whole vector of elements that are `stride` bytes apart."""
        x, place = Vector(self.builder, _stored(dtype), lanes, "poison"), self
        for lane in range(lanes):
            x = x.assign(f"insertelement {x}, {place.load(x.dtype)}, i32 {lane}")
            place += stride
        return cast(x, dtype)

    def _int(self, value: Operand) -> Vector:
        return constant(self.builder, 0).like(value)


def first_lanes(count: Vector, lanes: int) -> Vector:
    """A mask that is true in the first `count` lanes."""
    numbers = Vector(
        count.builder, _INT32, lanes, f"<{', '.join([f'i32 {k}' for k in range(lanes)])}>"
    )
    return numbers < cast(count, _INT32).broadcast(lanes)


def _stored(dtype: DType) -> DType:
    return _BYTE if dtype == BOOL else dtype
