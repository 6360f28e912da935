"""Each op undoes another, so each pair of tensors is checked both ways."""

import numpy as np

from opwire.ops import (
    BatchToSpace,
    BatchToSpaceND,
    DepthToSpace,
    SpaceToBatch,
    SpaceToBatchND,
    SpaceToDepth,
)
from tests.support.case import VAST, Case, Sample, bf16, bools, i32, nan, signed

IMAGE = np.arange(16).reshape(1, 2, 4, 2)
DEEP = np.array([[[[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]]])
PLANES, DEEP_PLANES = (np.moveaxis(x, 3, 1) for x in (IMAGE, DEEP))
PIXELS = np.arange(1.0, 7).reshape(1, 2, 3, 1)
BATCH = np.array([[0, 2], [1, 3], [0, 5], [4, 6]], float).reshape(4, 1, 2, 1)
LEFT = [[0, 0], [1, 0]]
ROWS, DEALT = bf16([1, 2, nan], [4, 5, 6]), bf16([1, nan], [4, 6], [2, 0], [5, 0])

CASES = [
    Case(SpaceToDepth(IMAGE, 2), want=[DEEP], nd4j={"iArgs": [2, 1]}),
    Case(DepthToSpace(DEEP, 2), want=[IMAGE]),
    Case(SpaceToDepth(PLANES, 2, data_format="nchw"), want=[DEEP_PLANES]),
    Case(DepthToSpace(DEEP_PLANES, 2, data_format="nchw"), want=[PLANES], nd4j={"iArgs": [2, 0]}),
    Case(SpaceToDepth(bools([[[1]]]), 1), want=[[[[[1]]]]]),
    Case(DepthToSpace(np.zeros((1, 1, 1, 0)), 2**20), want=[np.zeros((1, 2**20, 2**20, 0))]),
    Case(SpaceToBatch(PIXELS, 2, LEFT), want=[BATCH], nd4j={"iArgs": [2, 0, 0, 1, 0]}),
    Case(BatchToSpace(BATCH, 2, LEFT), want=[PIXELS]),
    Case(SpaceToBatchND(ROWS, 2, [0, 1]), want=[DEALT], nd4j={"iArgs": [2, 0, 1]}),
    Case(BatchToSpaceND(DEALT, 2, [0, 1]), want=[ROWS]),
    Case(SpaceToBatchND(PIXELS, (2, 1), [0] * 4), want=[PIXELS.reshape(2, 1, 3, 1)]),
    Case(BatchToSpaceND(PIXELS.reshape(6, 1, 1, 1), (2, 3), [0] * 4), want=[PIXELS]),
    Case(SpaceToBatchND(VAST[:1], 2**40, [0, 0]), want=[VAST]),
    Case(BatchToSpaceND(VAST, 2**40, [0, 0]), want=[VAST[:1]]),
]

MISTAKES = [
    ("space_to_depth", [PIXELS], {"block_size": 2}, "the width to be a multiple of 2, got 3"),
    ("space_to_depth", [ROWS], {"block_size": 1}, "x: expected a rank of 4"),
    ("depth_to_space", [IMAGE], {"block_size": 2}, "the depth to be a multiple of 4, got 2"),
    ("depth_to_space", [IMAGE], {"block_size": 0}, "block_size: expected at least 1"),
    ("space_to_batch", [PIXELS], {"block_size": 2}, "each padded size to be a multiple of 2"),
    ("batch_to_space", [PIXELS], {"block_size": 2}, "the batch to be a multiple of 4"),
    ("space_to_batch_nd", [ROWS, [0], [0, 0]], {}, "blocks: expected sizes of at least 1"),
    ("space_to_batch_nd", [ROWS, [1], [-1, 0]], {}, "padding: expected none that is negative"),
    ("space_to_batch_nd", [ROWS, [1], LEFT], {}, "padding: expected a pair for each of 1"),
    ("space_to_batch_nd", [ROWS, [1, 1], LEFT], {}, "x: expected a rank of at least 3"),
    ("batch_to_space_nd", [ROWS, [2], [4, 3]], {}, "crops: expected at most 6"),
]

FORMS = [
    ("space_to_batch", [PIXELS, i32(*LEFT)], {"iArgs": [2]}, SpaceToBatch(PIXELS, 2, LEFT)),
    ("batch_to_space_nd", [BATCH, i32(2, 2), i32(*LEFT)], {}, BatchToSpaceND(BATCH, (2, 2), LEFT)),
]

GRADIENTS = [
    SpaceToDepth(signed(1, 2, 2, 4), 2, data_format="nchw"),
    Sample(DepthToSpace(signed(1, 2, 1, 8), 2), order=1),
    Sample(SpaceToBatch(signed(2, 2, 3, 1), 2, LEFT), order=1),
    Sample(BatchToSpace(signed(4, 1, 2, 2), 2, LEFT), order=1),
    SpaceToBatchND(signed(2, 4, 2), 3, [1, 1]),
    Sample(BatchToSpaceND(signed(6, 2, 2), (3, 2), LEFT), order=1),
]
