"""Elementwise kernels that can write a block straight to the output, with no temporaries.

Each gives the values that its portable kernel does.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.backend import Call, DType
from opwire_kernels.cpu import formulas
from opwire_kernels.cpu.views import readable
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.scalar import past_float64
from opwire_kernels.rounding import rounds_twice
from opwire_kernels.table import Array

Writer: TypeAlias = Callable[..., Any]
"""Takes a block of each input, and `out=`, which is contiguous and may be one of them."""


def ufunc_for(call: Call) -> Writer | None:
    if not call.kernel.ufunc or _converts(call):
        return None
    ufunc = getattr(np, call.kernel.ufunc)
    # NumPy divides and rounds integers in floats, which the kernels do not.
    if ufunc.resolve_dtypes((*call.dtypes, None))[-1] != call.outputs[0].dtype:
        return None
    keeps_dtype = ufunc.nin == 1 and call.dtypes[0] == call.outputs[0].dtype
    return partial(_on_one_stride, ufunc) if keeps_dtype else ufunc


def formula_for(call: Call) -> Writer | None:
    if _converts(call):
        return None
    dtype = call.inputs[-1].dtype
    if call.kernel is PORTABLE["select"]:
        return _select
    if call.kernel is PORTABLE["cast"]:
        return _cast(dtype, call.outputs[0].dtype)
    if dtype not in (np.float32, np.float64):
        return None
    if call.kernel.ufunc in ("maximum", "minimum") and call.inputs[1].size == 1:
        return partial(_bounded, call.kernel.ufunc == "maximum")
    make = _OF_FLOATS.get(call.kernel)
    with np.errstate(all="ignore"):
        return make(dtype.type, **call.args) if make else None


def _converts(call: Call) -> bool:
    return any(to != like.dtype for like, to in zip(call.inputs, call.dtypes, strict=True))


def _on_one_stride(ufunc: np.ufunc, x: Array, *, out: Array) -> None:
    if not x.flags.c_contiguous:  # With other strides, NumPy may round differently.
        out[...] = x
        x = out
    ufunc(x, out=out)


def _looping(loop: Callable[..., None], *numbers: Any) -> Writer:
    def write(*parts: Array, out: Array) -> None:
        flat = [readable(p if p.size == out.size else np.broadcast_to(p, out.shape)) for p in parts]
        # In place, the loop would take its path for arrays that overlap, which is not vectorized.
        flat = [readable(p.copy()) if np.may_share_memory(p, out) else p for p in flat]
        loop(*flat, out.ravel(), *numbers)

    return write


def _select(cond: Array, x: Array, y: Array, *, out: Array) -> None:
    bits = f"u{out.itemsize}"
    x, y, out = x.view(bits), y.view(bits), out.view(bits)
    # Beside one number the loop branches. Gradients choose 0, which a product of bits gives too.
    if y.size == 1 and not y.item():
        np.multiply(x, cond, out=out)
    elif x.size == 1 and not x.item():
        np.multiply(y, ~cond, out=out)
    else:
        _looping(formulas.select)(cond.view(np.uint8), x, y, out=out)


def _bounded(is_floor: bool, x: Array, bound: Array, *, out: Array) -> None:
    """NumPy's own loops are three times as slow beside one number as beside an array."""
    number, infinity = bound.flat[0], out.dtype.type(math.inf)
    if math.isnan(number):
        out[...] = number
    else:
        limits = (number, infinity) if is_floor else (-infinity, number)
        _looping(formulas.clip, *limits)(x, out=out)


def _cast(given: DType, wanted: DType) -> Writer | None:
    if rounds_twice(given, wanted):
        return _to_bfloat16
    if given.kind not in "fV" or wanted.kind not in "iu":
        return lambda x, out: np.copyto(out, x, casting="unsafe")
    if given.itemsize == 2:
        return None
    limits = np.iinfo(wanted)
    start, end = given.type(limits.min), given.type(float(limits.max + 1))
    return _looping(formulas.truncate, start, end, wanted.type(limits.max))


def _to_bfloat16(x: Array, *, out: Array) -> None:
    is_wide = x.dtype.kind != "f" and x.itemsize == 8
    loop = formulas.wide_integers_to_bfloat16 if is_wide else formulas.to_bfloat16
    _looping(loop)(x, out=out.view(np.uint16))


def _squared_difference(x: Array, y: Array, *, out: Array) -> None:
    np.square(np.subtract(x, y, out=out), out=out)


def _exp_bp(x: Array, y: Array, gradient: Array, *, out: Array) -> None:
    if formulas.are_normal(readable(y), np.finfo(y.dtype).tiny):
        np.multiply(gradient, y, out=out)
    else:
        out[...] = PORTABLE["exp_bp"].run(np, x, y, gradient)


def _clip(real: Any, low: float, high: float) -> Writer | None:
    return _looping(formulas.clip, real(low), real(high)) if low <= high else None


def _shift(sign: int, _: Any, num: float) -> Writer | None:
    return None if past_float64(num) else _looping(formulas.shift, sign * float(num))


def _gate(real: Any, above: float, below: float | None = None) -> Writer | None:
    """Open between two limits, but not at them."""
    low = np.nextafter(real(above), real(math.inf))
    high = real(math.inf) if below is None else np.nextafter(real(below), real(-math.inf))
    return _looping(formulas.gate, low, high) if low > real(above) else None


_BY_NAME: dict[str, Callable[..., Writer | None]] = {
    "add_scalar": partial(_shift, 1),
    "sub_scalar": partial(_shift, -1),
    "clipbyvalue": lambda real, clip_value_min, clip_value_max: _clip(
        real, clip_value_min, clip_value_max
    ),
    "hardtanh": lambda real: _clip(real, -1, 1),
    "hardtanh_bp": lambda real: _looping(formulas.gate, real(-1), real(1)),
    "relu": lambda real, cutoff: _clip(real, cutoff, math.inf),
    "relu_bp": lambda real, scalar: _gate(real, above=scalar),
    "relu6": lambda real, cutoff: _clip(real, cutoff, 6),
    "relu6_bp": lambda real, cutoff: _gate(real, above=cutoff, below=6),
    "thresholdedrelu_bp": lambda real, cutoff: _gate(real, above=cutoff),
    "exp_bp": lambda real: _exp_bp,
    "squaredsubtract": lambda real: _squared_difference,
    "reversedivide": lambda real: lambda x, y, out: np.divide(y, x, out=out),
}
_OF_FLOATS = {PORTABLE[name]: make for name, make in _BY_NAME.items()}
