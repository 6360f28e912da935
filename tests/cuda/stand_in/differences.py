"""Where CuPy's source gives another answer than NumPy, by the NumPy function that it replaces."""

from bisect import bisect_left
from functools import partial

import ml_dtypes
import numpy as np


def _floor_divide(x, y):
    return np.floor(x / y) if np.result_type(x, y).kind == "f" else np.floor_divide(x, y)


def _remainder(x, y):
    return x - _floor_divide(x, y) * y


def _place_of_extreme(find, a, axis):
    """Of several NaNs CuPy names whichever its reduction meets first, so here it is the last."""
    is_nan = np.isnan(a)
    last = a.shape[axis] - 1 - np.argmax(np.flip(is_nan, axis), axis)
    return np.where(is_nan.any(axis), last, find(a, axis))


def _where(condition, x, y):
    chosen = np.where(condition, x, y)
    return chosen.astype(np.float32) if chosen.dtype == ml_dtypes.bfloat16 else chosen


def _isin(element, test_elements, invert=False):
    """A binary search, after a radix sort that puts negative NaNs first."""
    is_first = np.isnan(test_elements) & np.signbit(test_elements)
    if not is_first.any():
        return np.isin(element, test_elements, invert=invert)
    ordered = [*test_elements[is_first], *np.sort(test_elements[~is_first])]
    places = [bisect_left(ordered, x) for x in element]
    found = [k < len(ordered) and ordered[k] == x for k, x in zip(places, element, strict=True)]
    return np.array(found, bool) != invert


DIFFERENCES = {
    np.isin: _isin,
    np.floor_divide: _floor_divide,
    np.ndarray.__floordiv__: _floor_divide,
    np.remainder: _remainder,
    np.ndarray.__mod__: _remainder,
    np.argmax: partial(_place_of_extreme, np.argmax),
    np.argmin: partial(_place_of_extreme, np.argmin),
    np.where: _where,
}
