"""An array that, like CuPy's, never mixes with host data."""

import operator
import re
from types import SimpleNamespace

import cupy
import numpy as np

from tests.cuda.stand_in.differences import DIFFERENCES
from tests.cuda.stand_in.streams import get_current_stream

_SCALARS = (bool, int, float, complex, np.generic)
_PROPERTIES = {"dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"}


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, memory):
        self.memory = memory
        """The NumPy array behind it, for the stand-in's own use."""

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array does not convert to NumPy; use get()")

    def __getattr__(self, name):
        real = getattr(cupy.ndarray, name)
        if name in _PROPERTIES:
            return getattr(self.memory, name)
        if not callable(real):
            raise AttributeError(f"the stand-in does not model ndarray.{name}")

        def method(*args, **kwargs):
            # Cython's methods have no signature, but their docstrings open with one.
            known = re.findall(r"(\w+)=", real.__doc__.partition("\n")[0])
            if unknown := kwargs.keys() - set(known) - {"dtype"}:
                raise TypeError(f"CuPy's ndarray.{name} takes no {unknown.pop()}")
            return on_device(getattr(self.memory, name), *args, **kwargs)

        return method

    @property
    def T(self):  # noqa: N802
        return DeviceArray(self.memory.T)

    @property
    def real(self):
        return DeviceArray(self.memory.real)

    @property
    def imag(self):
        return DeviceArray(self.memory.imag)

    @property
    def flags(self):
        flags = self.memory.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.memory.ctypes.data)

    def reshape(self, *shape):
        # A view waits for nothing, so it must not hide a copy that is still under way.
        if self.memory.flags.c_contiguous:
            return DeviceArray(self.memory.reshape(*shape))
        return on_device(self.memory.reshape, *shape)

    def view(self, dtype):
        return DeviceArray(self.memory.view(dtype))

    def set(self, arr):
        self._enqueue_copy(self.memory, arr)

    def get(self, *, out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        self._enqueue_copy(out, self.memory)
        if blocking:
            get_current_stream().synchronize()
        return out

    @staticmethod
    def _enqueue_copy(target, source):
        if (target.shape, target.dtype) != (source.shape, source.dtype):
            raise TypeError("a copy between host and device needs one shape and one dtype")
        get_current_stream().enqueue(lambda: np.copyto(target, source))

    def __getitem__(self, key):
        if isinstance(key, slice):
            return DeviceArray(self.memory[key])
        return on_device(operator.getitem, self, key)

    def __setitem__(self, key, value):
        check_operands(value)
        if isinstance(key, DeviceArray) and key.dtype.kind in "iu":
            places = key.get() % max(len(self), 1)
            if np.unique(places).size < places.size:
                raise IndexError("with a repeated index, any one of CuPy's writes may win")
        on_device(operator.setitem, self, key, value)

    def __len__(self):
        return len(self.memory)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def on_device(function, *args, **kwargs):
    """Call NumPy in the stream's order. Like a GPU, this gives no scalars and no warnings."""
    args, kwargs = _unwrap(args), {name: _unwrap(value) for name, value in kwargs.items()}
    get_current_stream().synchronize()
    with np.errstate(all="ignore"):
        return _wrap(DIFFERENCES.get(function, function)(*args, **kwargs))


def check_operands(*operands):
    for operand in operands:
        if not isinstance(operand, (DeviceArray, *_SCALARS)):
            raise TypeError(f"expected a device array or a scalar, got {type(operand).__name__}")


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("expected a device array, got a host array")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value.memory if isinstance(value, DeviceArray) else value


def _wrap(value):
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _operator(name):
    def apply(*operands):
        other = operands[-1]
        if getattr(other, "__array_ufunc__", 0) is None and not isinstance(other, DeviceArray):
            return NotImplemented  # CuPy too leaves the operator to such an operand.
        check_operands(*operands)
        return on_device(getattr(np.ndarray, name), *operands)

    return apply


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_ARITHMETIC += ("lshift", "rshift", "matmul")
_OTHERS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert")
OPERATORS = [f"__{form}{name}__" for name in _ARITHMETIC for form in ("", "r", "i")]
OPERATORS += [f"__{name}__" for name in _OTHERS]
for _name in OPERATORS:
    setattr(DeviceArray, _name, _operator(_name))
