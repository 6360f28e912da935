"""A strict stand-in for CuPy. NumPy does the arithmetic, and the real CuPy says what is allowed."""

from tests.cuda.stand_in.namespace import StandIn

__all__ = ["StandIn"]
