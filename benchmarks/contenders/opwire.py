"""opwire, embedded. Every call builds and validates its op, and gets a fresh output."""

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from benchmarks.contenders import Spellings
from benchmarks.formulas import Library, Results
from benchmarks.workloads import Array
from opwire import Graph, op, ops
from opwire_service import embedded

native = np.asarray
client = embedded("cpu")
execute = client.execute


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


def formula(*tensors: Array, function: Callable[..., Results]) -> Spellings:
    """The graph is built once, as the peers trace theirs once."""
    graph = Graph()
    feeds = {graph.placeholder(f"x{k}", x.shape, x.dtype): x for k, x in enumerate(tensors)}
    unary = [
        lambda x, op=op: op(x).result for op in (ops.Exp, ops.Log, ops.Tanh, ops.Erf, ops.Sqrt)
    ]
    reductions = [methodcaller(name, -1, keep_dims=True) for name in ("sum", "mean", "max")]
    results = list(function(Library(*unary, *reductions), *feeds))
    return {"Graph": partial(client.run, results, feeds)}
