"""Random numbers, which are a pure function of a key."""

from opwire.array._generator import Generator, default_rng
from opwire.array._missing import explainer as _explainer
from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("random")
globals().update(_made)
__getattr__ = _explainer(__name__)
__all__ = ["Generator", "default_rng"]
__all__ += _made
