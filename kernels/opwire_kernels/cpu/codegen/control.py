"""Loops and branches of generated code, written as Python's `for` and `with`.

The Python body runs once, and writes the code. A value that changes in it must be a `Variable`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from opwire_kernels.cpu.codegen.vector import Operand, Vector

_LIKELY = ', !prof !{!"branch_weights", i32 2000, i32 1}'


class Variable:
    """A vector that can be assigned to. LLVM keeps it in registers."""

    def __init__(self, initial: Vector) -> None:
        self._like, builder = initial, initial.builder
        self._slot = f"%{builder.name()}"
        builder.stack.append(f"  {self._slot} = alloca {initial.type}")
        self.value = initial

    @property
    def value(self) -> Vector:
        return self._like.assign(f"load {self._like.type}, ptr {self._slot}")

    @value.setter
    def value(self, value: Vector) -> None:
        value.builder.write(f"store {value}, ptr {self._slot}")


def loop(stop: Vector, start: Operand = 0, step: Operand = 1) -> Iterator[Vector]:
    """Like `range(start, stop, step)`, for a positive step."""
    builder, index = stop.builder, Variable(stop.like(start))
    body, after = builder.name(), builder.name()
    builder.start_block(body, f"{stop > start}, label %{body}, label %{after}")
    yield index.value
    index.value = following = index.value + step
    builder.start_block(after, f"{following < stop}, label %{body}, label %{after}")


def loop_while(condition: Callable[[], Vector]) -> Iterator[None]:
    builder = (first := condition()).builder
    body, after = builder.name(), builder.name()
    builder.start_block(body, f"{first}, label %{body}, label %{after}")
    yield
    builder.start_block(after, f"{condition()}, label %{body}, label %{after}")


@contextmanager
def when(condition: Vector) -> Iterator[None]:
    builder = condition.builder
    body, after = builder.name(), builder.name()
    builder.start_block(body, f"{condition}, label %{body}, label %{after}")
    yield
    builder.start_block(after)


def both_ways(condition: Vector, is_likely: bool = False) -> Iterator[bool]:
    """An if and its else. The body is written twice, once for each value of the condition."""
    builder = condition.builder
    then, otherwise, after = builder.name(), builder.name(), builder.name()
    weights = _LIKELY * is_likely
    builder.start_block(then, f"{condition}, label %{then}, label %{otherwise}{weights}")
    yield True
    builder.start_block(otherwise, f"label %{after}")
    yield False
    builder.start_block(after)
