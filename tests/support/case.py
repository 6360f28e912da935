"""The row of the op table, and the tensors that rows are written with."""

import inspect
from dataclasses import dataclass, field
from functools import cache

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
    """The outputs' dtype, where it is not the first input's. A list has one for each output."""
    rtol: float = 0
    atol: float = 0
    nd4j: dict = field(default_factory=dict)
    """The args in ND4J's lists."""

    @property
    def outputs(self):
        dtypes = self.dtype or self.op.inputs[0].dtype
        dtypes = dtypes if isinstance(dtypes, list) else [dtypes] * len(self.want)
        return [np.asarray(want, dtype) for want, dtype in zip(self.want, dtypes, strict=True)]

    @property
    def tensors(self):
        return [*self.op.inputs, *self.outputs]

    def check(self, result):
        for got, want, spec in zip(as_tuple(result), self.outputs, self.op.specs, strict=True):
            assert type(got) is np.ndarray
            assert_fits(got, spec)
            assert_close(got, want, self.rtol, self.atol)


@dataclass(frozen=True)
class Refusal:
    """An op that is well formed, but whose values the kernel must refuse."""

    op: Op
    message: str


@dataclass(frozen=True)
class Sample:
    """An op at a float64 point where it is smooth. An array that it takes twice is one variable."""

    op: Op
    order: int = 2
    """As far as its gradients are checked."""
    fixed: tuple = ()
    """Float inputs that do not vary."""
    unused: tuple = ()
    """Outputs that the loss leaves out."""
    needs_sizes: bool = False
    """The op refuses dimensions that are unknown as the graph is built."""
    tolerance: float = 1e-7


def magnitudes(tensors):
    """Of the finite elements, other than zeros, that are float32 or compute as float32 does."""
    narrow = [x.ravel() for x in tensors if x.dtype in (np.float32, ml_dtypes.bfloat16)]
    sizes = abs(np.concatenate([np.zeros(0), *[x.astype(float) for x in narrow]]))
    return sizes[np.isfinite(sizes) & (sizes > 0)]


def hold_a_subnormal(tensors):
    """A GPU would flush it to zero."""
    return (magnitudes(tensors) < np.finfo(np.float32).tiny).any()


def reads_operands(op_class):
    signature = op_class.definition.signature
    return bool(set(signature.operands) - signature.shape_only)


def label(op):
    """A test's id. `-k loss:` picks the ops of one module."""
    op_class = op if isinstance(op, type) else type(op)
    family = op_class.family.rpartition(".")[2]
    return f"{family}:{op.op_name if op is op_class else repr(op)}"


def positive(*shape):
    """The same shape gives other values on each call, but the same ones in each run."""
    caller = inspect.currentframe().f_back
    while caller.f_globals is globals():
        caller = caller.f_back
    return np.asarray(_generator(caller.f_globals["__name__"]).uniform(0.3, 0.9, shape))


def signed(*shape):
    return np.asarray(positive(*shape) * np.sign(positive(*shape) - 0.6))


@cache
def _generator(module):
    """One for each module, so that a new row leaves the other families' values alone."""
    return np.random.default_rng(list(module.encode()))


def assert_fits(got, spec):
    assert got.dtype == spec.dtype
    assert got.ndim == spec.ndim
    assert all(n in (m, None) for m, n in zip(got.shape, spec.shape, strict=True))


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_close(got, want, rtol, atol=0):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    elif got.size:
        wide = complex if got.dtype.kind == "c" else float
        np.testing.assert_allclose(got.astype(wide), want.astype(wide), rtol=rtol, atol=atol)


def _vector_of(dtype):
    return lambda *values: np.array(values, dtype)


f16, bf16, f32, f64 = map(_vector_of, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
i8, i32, i64, u8, u64 = map(_vector_of, (np.int8, np.int32, np.int64, np.uint8, np.uint64))
c64, c128 = map(_vector_of, (np.complex64, np.complex128))
bools = _vector_of(np.bool_)
