"""The row of the op table, and the tensors that rows are written with."""

from dataclasses import dataclass, field

import ml_dtypes
import numpy as np

from opwire import Op

nan, inf = float("nan"), float("inf")

VAST = np.zeros((2**40, 0))
"""Empty, but a loop over its rows would never end."""


@dataclass(frozen=True)
class Case:
    """`want` has one entry for each output, from hand arithmetic or an independent library."""

    op: Op
    want: list
    dtype: object = None
    """The outputs' dtype, where it is not the first input's."""
    rtol: float = 0
    nd4j: dict = field(default_factory=dict)
    """The args in ND4J's lists."""

    def check(self, result):
        dtype = np.dtype(self.dtype or self.op.inputs[0].dtype)
        for got, want, spec in zip(as_tuple(result), self.want, self.op.specs, strict=True):
            want = np.asarray(want, dtype)
            assert type(got) is np.ndarray
            assert (got.shape, got.dtype) == (want.shape, dtype) == (spec.shape, spec.dtype)
            assert_close(got, want, self.rtol)


@dataclass(frozen=True)
class Refusal:
    """An op that is well formed, but whose values the kernel must refuse."""

    op: Op
    message: str


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_close(got, want, rtol, atol=0):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    elif got.size:
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=rtol, atol=atol)


def _vector_of(dtype):
    return lambda *values: np.array(values, dtype)


f16, bf16, f32, f64 = map(_vector_of, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
i8, i32, i64, u8, u64 = map(_vector_of, (np.int8, np.int32, np.int64, np.uint8, np.uint64))
bools = _vector_of(np.bool_)
