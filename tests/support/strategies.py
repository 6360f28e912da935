"""Tensors for property tests."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from tests.support.wire import COMPLEXES, DTYPES

NUMBERS = [dtype for dtype in DTYPES if dtype.kind != "b"]
FLOATS = [dtype for dtype in DTYPES if dtype.kind in "fV"]

shapes = array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
generators = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def any_bits(draw, dtypes=(*DTYPES, *COMPLEXES)):
    """Arrays of random bit patterns, which reach subnormals, NaNs and the ends of each range."""
    dtype, shape = draw(st.sampled_from(dtypes)), draw(shapes)
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8)
    return (raw % 2 if dtype.kind == "b" else raw).view(dtype).reshape(shape)


@st.composite
def laid_out(draw, array):
    """The same values, in one of the ways that they might lie in memory."""
    layout = draw(st.sampled_from(["as is", "columns", "backwards", "strided", "unaligned"]))
    if layout == "columns":
        return np.array(array, order="F")
    if layout == "backwards" and array.ndim:
        return array[::-1].copy()[::-1]
    if layout == "strided":
        return np.stack([array, array], axis=-1)[..., 0]
    if layout == "unaligned":
        return np.ndarray(array.shape, array.dtype, b"?" + array.tobytes(), 1)
    return array
