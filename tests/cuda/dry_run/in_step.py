"""The stand-in and real CuPy, given the same calls: one has the values, the other the memory."""

import operator
from types import SimpleNamespace

import cupy
import numpy as np

from tests.cuda.dry_run import driver
from tests.cuda.stand_in import arrays
from tests.cuda.stand_in.arrays import DeviceArray

_READS = {"get", "item", "tolist"}


class InStep:
    """An array, a function or a namespace."""

    __array_ufunc__ = None

    def __init__(self, model, real):
        self.model, self.on_cupy = model, real

    def __getattr__(self, name):
        model = getattr(self.model, name)
        return model if name in _READS else _paired(model, getattr(self.on_cupy, name))

    def __call__(self, *args, **kwargs):
        given = (args, kwargs)
        model_args, model_kwargs = _side("model", given)
        result = self.model(*model_args, **model_kwargs)
        driver.integer_read = _size_to_read(self.on_cupy, model_args, result)
        real_args, real_kwargs = _side("on_cupy", given)
        try:
            return _paired(result, self.on_cupy(*real_args, **real_kwargs))
        except ModuleNotFoundError as error:
            if error.name != "cupyx.cusolver":
                raise
            return _as_a_factorization(result, real_args[0])

    def __getitem__(self, key):
        return InStep(operator.getitem, operator.getitem)(self, key)

    def __setitem__(self, key, value):
        InStep(operator.setitem, operator.setitem)(self, key, value)

    def __iter__(self):
        return (self[index] for index in range(len(self)))


def _paired(model, real):
    if isinstance(model, list | tuple):
        return type(model)([_paired(*pair) for pair in zip(model, real, strict=True)])
    if isinstance(model, DeviceArray):
        assert model.shape == real.shape, f"CuPy gives {real.shape} for {model.shape}"
    elif isinstance(model, int | float | str | type | np.dtype | np.generic | None):
        return model
    elif isinstance(model, SimpleNamespace) and hasattr(model, "c_contiguous"):
        return real
    return InStep(model, real)


def _as_a_factorization(result, matrices):
    """For the batched routines that cannot be loaded. Each works on a copy of its input."""
    outputs = result if isinstance(result, tuple) else [result]
    _copy, *reals = [cupy.empty(x.shape, x.dtype) for x in (matrices, *outputs)]
    return _paired(result, reals if isinstance(result, tuple) else reals[0])


def _side(name, value):
    if isinstance(value, list | tuple):
        return type(value)([_side(name, part) for part in value])
    if isinstance(value, dict):
        return {key: _side(name, part) for key, part in value.items()}
    return getattr(value, name) if isinstance(value, InStep) else value


def _size_to_read(function, args, result):
    """Where a result's size depends on values, CuPy reads this number from the device."""
    if function in (operator.getitem, operator.setitem):
        keys = args[1] if isinstance(args[1], tuple) else [args[1]]
        masks = [key for key in keys if isinstance(key, DeviceArray) and key.dtype == bool]
        return int(masks[0].memory.sum()) if masks else 0
    first = result[0] if isinstance(result, tuple) and result else result
    if not isinstance(first, DeviceArray) or not first.size:
        return 0
    match getattr(function, "__name__", None):
        case "bincount":
            return first.size - 1
        case "repeat":
            return first.shape[args[2]]
    return first.size


for _name in arrays.OPERATORS:
    setattr(InStep, _name, property(lambda self, name=_name: self.__getattr__(name)))
for _name in ("__len__", "__bool__", "__int__", "__float__"):
    setattr(InStep, _name, property(lambda self, name=_name: getattr(self.model, name)))
