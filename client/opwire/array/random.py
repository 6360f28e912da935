"""Random numbers, which are a pure function of a key."""

from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("random")
globals().update(_made)
__all__ = [*_made]
