"""Special functions, under SciPy's names."""

from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("special")
globals().update(_made)
__all__ = [*_made]
