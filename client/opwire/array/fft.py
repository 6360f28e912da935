"""The standard's Fourier transforms."""

from opwire.array._namespace import wrapped as _wrapped

_made = _wrapped("fft")
globals().update(_made)
__all__ = [*_made]
