"""Dual numbers, whose arithmetic carries a derivative along with each value."""

from dataclasses import dataclass

from opwire_kernels.table import Array


@dataclass(slots=True)
class Dual:
    """Both fields are arrays, or for a second derivative, both are duals.

    Duals that meet must be nested equally deep. Anything else is a constant, and goes on the right.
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
