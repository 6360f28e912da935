"""The Python Array API standard, evaluated lazily on a server. docs/numpy.md is its manual."""

from math import e, inf, nan, pi

from opwire.array import _conveniences, _missing, _namespace, fft, linalg, random, special
from opwire.array._array import API_VERSIONS as _API_VERSIONS
from opwire.array._array import Array
from opwire.array._devices import default_device
from opwire.array._info import Info as __array_namespace_info__  # noqa: N813
from opwire.array._namespace import array, asarray, eval, from_dlpack
from opwire.array._writing import copyto, fill_diagonal, put, put_along_axis
from opwire.core.dtypes import NAMES as _NAMES

__array_api_version__ = _API_VERSIONS[-1]
newaxis = None

_made = {name: dtype for dtype, name in _NAMES.items()} | _namespace.wrapped()
_made |= {name: getattr(_conveniences, name) for name in _conveniences.__all__}
globals().update(_made)
__getattr__ = _missing.explainer(__name__)

__all__ = ["Array", "array", "asarray", "default_device", "eval", "from_dlpack"]
__all__ += ["__array_api_version__", "__array_namespace_info__", "fft", "linalg", "random"]
__all__ += ["e", "inf", "nan", "newaxis", "pi", "special"]
__all__ += ["copyto", "fill_diagonal", "put", "put_along_axis"]
__all__ += _made
