"""opwire, embedded. Every call builds and validates its op, and gets a fresh output."""

from typing import Any

import numpy as np

from benchmarks.contenders import Spellings
from benchmarks.workloads import Array
from opwire import op, ops
from opwire_service import embedded

native = np.asarray
execute = embedded("cpu").execute


def betainc(a: Array, b: Array, x: Array) -> Spellings:
    return {"BetaInc": lambda: execute(ops.BetaInc(a, b, x))}


def pow_bp(x: Array, y: Array, g: Array) -> Spellings:
    return {"PowBp": lambda: execute(ops.PowBp(x, y, g))}


def cumsum_bp(g: Array, axis: int) -> Spellings:
    return {"CumSumBp": lambda: execute(ops.CumSumBp(g, g, axis=(axis,)))}


def segment_prod(data: Array, ids: Array, segments: int) -> Spellings:
    return {"UnsortedSegmentProd": lambda: execute(ops.UnsortedSegmentProd(data, ids, segments))}


def segment(data: Array, ids: Array, reduction: str, segments: int, is_sorted: bool) -> Spellings:
    if is_sorted:
        return _spelled(f"segment_{reduction}", data, ids)
    return _spelled(f"unsorted_segment_{reduction}", data, ids, num_segments=segments)


def scatter(ref: Array, ids: Array, updates: Array, name: str) -> Spellings:
    if name == "scatter_nd":
        return _spelled(name, ids, updates, shape=ref.shape)
    return _spelled(name, ref, ids, updates)


def scan(x: Array, name: str, axis: int) -> Spellings:
    return _spelled(name, x, axis=axis)


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"ScalarReverseSubtraction": lambda: execute(ops.ScalarReverseSubtraction(x, num))}


def _spelled(name: str, *tensors: Array, **args: Any) -> Spellings:
    return {name: lambda: execute(op(name, *tensors, **args))}
