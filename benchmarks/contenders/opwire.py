"""opwire, embedded. Every call builds and validates its op, and gets a fresh output."""

import numpy as np

from benchmarks.contenders import Spellings
from benchmarks.workloads import Array
from opwire import ops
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


def rsub_scalar(x: Array, num: float) -> Spellings:
    return {"ScalarReverseSubtraction": lambda: execute(ops.ScalarReverseSubtraction(x, num))}
