"""Dual numbers, whose arithmetic carries a derivative along with each value."""

from collections.abc import Sequence
from dataclasses import dataclass

from opwire_kernels.table import Array


@dataclass(slots=True)
class Dual:
    """Both fields are arrays, or for a second derivative, both are duals.

    Two dual operands must be nested equally deep. Any other operand is a constant, on the right.
    """

    value: Array
    slope: Array

    def parts(self) -> list[Array]:
        """The arrays within, from the value to the highest derivative."""
        if isinstance(self.value, Dual):
            return [*self.value.parts(), *self.slope.parts()]
        return [self.value, self.slope]

    def __getitem__(self, key: Array) -> "Dual":
        return Dual(self.value[key], self.slope[key])

    def __setitem__(self, key: Array, other: "Dual") -> None:
        self.value[key], self.slope[key] = other.value, other.slope

    def __add__(self, other: Array) -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slope + other.slope)
        return Dual(self.value + other, self.slope)

    def __sub__(self, other: Array) -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value - other.value, self.slope - other.slope)
        return Dual(self.value - other, self.slope)

    def __mul__(self, other: Array) -> "Dual":
        if isinstance(other, Dual):
            slope = self.slope * other.value + self.value * other.slope
            return Dual(self.value * other.value, slope)
        return Dual(self.value * other, self.slope * other)

    def __truediv__(self, other: "Dual") -> "Dual":
        quotient = self.value / other.value
        return Dual(quotient, (self.slope - quotient * other.slope) / other.value)

    def __pow__(self, power: float) -> "Dual":
        result = self.value**power
        return Dual(result, result / self.value * self.slope * power)


def chain(x: Array, derivatives: Sequence[Array]) -> Array:
    """A function of the dual x, given its value and its derivatives at x's innermost value."""
    if not isinstance(x, Dual):
        return derivatives[0]
    return Dual(chain(x.value, derivatives), x.slope * chain(x.value, derivatives[1:]))


def variable(value: Array, slopes: Sequence[Array]) -> Dual:
    """An independent variable, given its slope in each of one or two differentiations."""
    if len(slopes) == 1:
        return Dual(value, slopes[0])
    return Dual(Dual(value, slopes[0]), Dual(slopes[1], 0 * slopes[1]))
