import numpy as np

from opwire.ops import DynamicPartition, DynamicPartitionBp, DynamicStitch
from tests.support.case import Case, Refusal, Sample, bf16, bools, f32, f64, i8, nan, signed, u8

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(
        DynamicPartition(GRID, [[2, 0, 2], [-7, 0, 2]], 3),
        want=[[2, 5], [], [1, 3, 6]],
        nd4j={"iArgs": [3]},
    ),
    Case(DynamicPartition(GRID, u8(1, 0), 2), want=[[[4, 5, 6]], [[1, 2, 3]]]),
    Case(DynamicPartition(bf16(nan, 1), f32(0, -1e30), 1), want=[[nan]]),
    Case(DynamicPartition(True, 1, 2), want=[[], [1]]),
    Case(DynamicPartition(f64(), [], 1), want=[[]]),
    Case(
        DynamicPartitionBp(GRID, [[1, 0, 1], [-1, 0, 1]], [f64(1, 2), f64(3, 4, nan)], 2),
        want=[[[3, 1, 4], [0, 2, nan]]],
    ),
    Case(
        DynamicStitch([[3, 0], 3, [[-1]]], [i8(1, 2), 5, i8([9])]),
        want=[[2, 0, 0, 5]],
        dtype="int8",
    ),
    Case(DynamicStitch([f32(1, 0)], [GRID]), want=[[[4, 5, 6], [1, 2, 3]]], dtype="float64"),
    Case(DynamicStitch([u8(1)], [bools(1)]), want=[[0, 1]], dtype="bool"),
    Case(DynamicStitch([[]], [GRID[:0]]), want=[np.zeros((0, 3))], dtype="float64"),
]

REFUSALS = [
    Refusal(DynamicPartition(GRID, [0, 2], 2), "partitions: expected numbers below 2, got 2"),
    Refusal(
        DynamicPartitionBp(f64(0, 0), [0, 0], [f64(1)], 1),
        r"gradients\[0\]: expected its partition's 2 rows, got 1",
    ),
    Refusal(DynamicStitch([f64(0.5)], [f64(1)]), "expected whole numbers, got 0.5"),
]

MISTAKES = [
    ("dynamic_partition", [GRID, [0]], {"iArgs": [1]}, "partitions: expected the shape"),
    ("dynamic_partition", [GRID, [0, 0]], {"iArgs": [0]}, "num_partitions: expected at least one"),
    ("dynamic_partition_bp", [GRID, [0, 0], GRID], {"iArgs": [2]}, "one for each of 2 partitions"),
    ("dynamic_partition_bp", [GRID, [0, 0], GRID.T], {"iArgs": [1]}, r"gradients\[0\]: expected"),
    ("dynamic_stitch", [[0], GRID], {}, r"data\[0\]: expected the shape"),
    ("dynamic_stitch", [[0], [1], GRID], {}, "tensors: expected"),
]

GRADIENTS = [
    Sample(DynamicPartition(signed(4, 2), [2, 0, -1, 2], 4), unused=(0,)),
    Sample(DynamicPartitionBp(signed(3), [1, 0, 1], [signed(1), signed(2)], 2), order=1),
    DynamicStitch([[3, 0], [[0, 4]]], [signed(2, 2), signed(1, 2, 2)]),
]
