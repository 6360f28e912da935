"""Shapes and args that do not fit are refused as the op is built, and the error says why."""

import pytest

import opwire
from opwire import InvalidArgumentError, Spec
from opwire.declare import registry
from tests.ops import cases
from tests.support.case import label

SCALAR, ROW, GRID, CUBE = (Spec(shape, "float32") for shape in [(), (3,), (2, 3), (4, 3, 2)])
BYTES, MASK, EMPTY = Spec((3,), "uint8"), Spec((3,), "bool"), Spec((2, 0), "float32")
ANY_LENGTH = Spec((None,), "int64")


def strided(*lists, **masks):
    return dict(zip(("begin", "end", "strides"), lists, strict=True)) | masks


MISTAKES = [
    ("add", [GRID, CUBE], {}, "broadcast together"),
    ("add", [MASK, MASK], {}, "expected numbers"),
    ("add", [BYTES, 256], {}, "0 to 255"),
    ("less", [Spec((), "uint64"), Spec((), "int8")], {}, "no integer dtype holds both"),
    ("select", [[True, False], ROW, ROW], {}, "broadcast together"),
    ("cast", [ROW], {"dst": "complex64"}, "dst: expected a dtype"),
    ("cast", [ROW], {"iArgs": [2]}, "dst: expected a dtype"),
    ("relu", [BYTES], {"cutoff": -1}, "cutoff: .* uint8 holds"),
    ("softmax", [GRID], {"axis": 2}, "axes from -2 to 1"),
    ("log_softmax", [SCALAR], {"axis": 1}, "axis: expected"),
    ("gather", [SCALAR, 0], {}, "x: expected a tensor with an axis"),
    ("gather", [GRID, 0], {"axis": -(2**70)}, "axes from -2 to 1"),
    ("gather", [GRID, MASK], {}, "indices: expected indices"),
    ("gather", [GRID, 0, [0, 1]], {}, "axis: expected one value"),
    ("gather_bp", [GRID, [0], ROW], {}, "gradient: expected the shape"),
    ("matmul", [GRID, GRID], {}, "as many columns"),
    ("matmul", [SCALAR, SCALAR], {"transpose_x": True}, "as many columns"),
    ("matmul", [ROW, SCALAR], {}, "as many columns"),
    ("matmul", [CUBE, Spec((3, 2, 2), "float32")], {}, "leading axes"),
    ("matmul", [BYTES, BYTES], {"alpha": 0.5}, "alpha: .* uint8 holds"),
    ("reduce_sum", [GRID], {"axis": [1, -1]}, "each axis once"),
    ("reduce_sum", [SCALAR], {"axis": 0}, "no axis"),
    ("reduce_mean", [GRID], {"axis": [0.5]}, "axis: expected"),
    ("reduce_max", [GRID, Spec((3,), "int64")], {}, "at most 2 axes"),
    ("reduce_min", [GRID, ANY_LENGTH], {}, "known length"),
    ("argmax", [EMPTY], {"axis": 1}, "not empty"),
    ("reduce_sum_bp", [GRID, ROW], {"axis": 1}, "grad_at_output: expected the shape"),
    ("reduce_max_bp", [GRID, CUBE], {}, "grad_at_output: expected the shape"),
    ("unsorted_segment_sum", [GRID, [0, 0, 0], 1], {}, "segment_ids: expected the shape"),
    ("unsorted_segment_sum", [ROW, [0, 0, 0], -1], {}, "num_segments: expected"),
    ("unsorted_segment_sum_bp", [ROW, [0, 0, 0], ROW, 2], {}, "gradient: expected the shape"),
    ("unsorted_segment_prod_hvp", [ROW, [0, 0, 0], GRID, 1], {}, "direction: expected the shape"),
    ("reshape", [GRID], {"shape": [4, -1]}, "holds the 6 elements"),
    ("reshape", [GRID], {"shape": [0, -1]}, "holds the 6 elements"),
    ("reshape", [GRID], {"shape": [-1, -1]}, "but for one -1"),
    ("reshape", [GRID], {"shape": [-2, -3]}, "not negative"),
    ("reshape", [GRID], {"shape": [6], "order": "k"}, "order: expected"),
    ("reshape", [GRID], {"iArgs": [[6]]}, "shape: expected"),
    ("reshape", [GRID, ANY_LENGTH], {}, "known length"),
    ("reshapeas", [GRID, ROW], {}, "holds the 6 elements"),
    ("permute", [GRID, [0]], {}, "each of 2 axes"),
    ("permute", [GRID, [0, -2]], {}, "each axis once"),
    ("permute", [GRID, [0, 2]], {}, "axes from -2 to 1"),
    ("broadcast_to", [GRID, [3]], {}, "broadcasts to"),
    ("broadcast_to", [ROW, [-1, 3]], {}, "not negative"),
    ("broadcast_as", [ROW, CUBE], {}, "broadcasts to"),
    ("sum_as", [ROW, GRID], {}, "broadcasts to"),
    ("slice", [GRID, [0], [1]], {}, "each of 2 axes"),
    ("slice", [GRID, [0, 0], [1]], {}, "lists of one length"),
    ("slice", [ROW, 2, 2], {}, "a slice inside"),
    ("slice", [ROW, -1, 1], {}, "a slice inside"),
    ("slice", [ROW, 4, -1], {}, "a slice inside"),
    ("slice", [ROW], {"iArgs": [0, 1, 2]}, "as many entries"),
    ("slice_bp", [ROW, 0, 2, ROW], {}, "gradient: expected the shape"),
    ("strided_slice", [ROW], strided(0, 1, 0), "no stride of 0"),
    ("strided_slice", [ROW], strided(0, 2**63, 1), "end: expected"),
    ("strided_slice", [ROW], strided([0, 0], [1, 1], [1, 1]), "at most 1 indices"),
    ("strided_slice", [ROW], strided(3, 4, 1, shrink_axis_mask=1), "3 is outside"),
    ("strided_slice", [GRID], strided([0, 0], [1, 1], [1, 1], ellipsis_mask=3), "one ellipsis"),
    ("strided_slice", [ROW], strided(0, 1, 1, begin_mask=-1), "begin_mask: expected"),
    ("strided_slice", [ROW], {"iArgs": [0, 0]}, "begin: expected this arg"),
    ("strided_slice_bp", [ROW, ROW], strided(0, 3, 2), "gradient: expected the shape"),
]


@pytest.mark.parametrize(
    "mistake", MISTAKES + cases.MISTAKES, ids=lambda row: label(registry.lookup(row[0]))
)
def test_is_an_invalid_argument(mistake):
    name, tensors, args, reason = mistake
    with pytest.raises(InvalidArgumentError, match=f"^{name}: .*{reason}"):
        opwire.op(name, *tensors, **args)
