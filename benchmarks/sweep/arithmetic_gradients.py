from collections.abc import Iterator

import numpy as np

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    inputs = draw.floats(), draw.floats(draw.side), draw.floats()
    plain = {
        ops.AddBpOp: lambda x, y, g: (g.copy(), g.sum(0)),
        ops.SubBpOp: lambda x, y, g: (g.copy(), -g.sum(0)),
        ops.RSubBpOp: lambda x, y, g: (-g, g.sum(0)),
        ops.SquaredDifferenceBpOp: lambda x, y, g: (dx := 2 * g * (x - y), -dx.sum(0)),
        ops.MulBpOp: lambda x, y, g: (g * y, (g * x).sum(0)),
        ops.DivBpOp: lambda x, y, g: (g / y, (-g * x / y**2).sum(0)),
        ops.RealDivBp: lambda x, y, g: (g / y, (-g * x / y**2).sum(0)),
        ops.RDivBpOp: lambda x, y, g: (-g * y / x**2, (g / x).sum(0)),
        ops.FloorDivBpOp: lambda x, y, g: (np.zeros_like(x), np.zeros_like(y)),
        ops.FloorModBpOp: lambda x, y, g: (g.copy(), -(g * (x // y)).sum(0)),
        ops.ModBpOp: lambda x, y, g: (g.copy(), -(g * (x // y)).sum(0)),
        ops.ReverseModBp: lambda x, y, g: (-g * np.rint((y - np.fmod(y, x)) / x), g.sum(0)),
        ops.MaximumBp: lambda x, y, g: (np.where(x >= y, g, 0), np.where(x < y, g, 0).sum(0)),
        ops.MinimumBp: lambda x, y, g: (np.where(x <= y, g, 0), np.where(x > y, g, 0).sum(0)),
        ops.AssignBp: lambda x, y, g: (np.zeros_like(x), g.sum(0)),
    }
    for op, spelling in plain.items():
        yield Pair(op(*inputs), spelling)
