"""The standard's linear algebra."""

from opwire.array._missing import explainer as _explainer
from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("linalg")
globals().update(_made)
__getattr__ = _explainer(__name__)
__all__ = [*_made]
