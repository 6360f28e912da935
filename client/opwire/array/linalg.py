"""The standard's linear algebra."""

from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("linalg")
globals().update(_made)
__all__ = [*_made]
