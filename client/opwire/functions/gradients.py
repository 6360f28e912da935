"""What steers `opwire.grad`."""

from opwire.ir import Value
from opwire.primitives import shape

__all__ = ["stop_gradient"]


def stop_gradient(x: Value, /) -> Value:
    """x itself, which `opwire.grad` then takes for a constant."""
    return shape.stop_gradient(x)
