from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x, y = draw.floats(), draw.floats(draw.side)
    plain = {
        ops.BroadcastAddOp: np.add,
        ops.BroadcastSubOp: np.subtract,
        ops.BroadcastRSubOp: lambda x, y: y - x,
        ops.BroadcastMulOp: np.multiply,
        ops.BroadcastDivOp: np.divide,
        ops.BroadcastRDivOp: lambda x, y: y / x,
        ops.BroadcastCopyOp: lambda x, y: np.broadcast_to(y, x.shape),
        ops.BroadcastMin: np.minimum,
        ops.BroadcastMax: np.maximum,
        ops.BroadcastAMin: lambda x, y: np.where(abs(x) < abs(y), x, y),
        ops.BroadcastAMax: lambda x, y: np.where(abs(x) > abs(y), x, y),
        ops.BroadcastEqualTo: np.equal,
        ops.BroadcastNotEqual: np.not_equal,
        ops.BroadcastGreaterThan: np.greater,
        ops.BroadcastGreaterThanOrEqual: np.greater_equal,
        ops.BroadcastLessThan: np.less,
        ops.BroadcastLessThanOrEqual: np.less_equal,
    }
    for op, function in plain.items():
        yield Pair(op(x, y, axis=0), lambda x, y, function=function: function(x, y[:, None]))
