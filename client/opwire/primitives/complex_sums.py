"""Sums and products of complex tensors. Sums are taken a part at a time, by the real kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import describe
from opwire.ir import Definition, Value
from opwire.primitives.complex_parts import by_parts, from_parts, imag, real
from opwire.primitives.indexing import scatter
from opwire.primitives.matmul import matmul
from opwire.primitives.merging import mergeadd
from opwire.primitives.padding import pad_bp
from opwire.primitives.reduction import reduce_mean, reduce_sum
from opwire.primitives.scan import cumsum


def _linear(op: Definition) -> Callable[..., Value]:
    return lambda x, **attrs: by_parts(partial(op, **attrs), x)


for _op in reduce_sum, reduce_mean, cumsum:
    _op.defcomplex(_linear(_op))

mergeadd.defcomplex(lambda arrays: by_parts(lambda *parts: mergeadd(parts), *arrays))
pad_bp.defcomplex(lambda x, gradient, **attrs: by_parts(partial(pad_bp, **attrs), x, gradient))


@scatter.defcomplex
def _(indices: Value, updates: Value, ref: Value | None, **attrs: Any) -> Value:
    if attrs["combine"] not in ("add", "subtract", "assign"):
        raise InvalidArgumentError(f"updates: expected a real dtype, got {describe(updates)}")
    operands = [updates] if ref is None else [updates, ref]
    return by_parts(partial(scatter, indices, **attrs), *operands)


@matmul.defcomplex
def _(x: Value, y: Value, **attrs: Any) -> Value:
    product, (a, b), (c, d) = partial(matmul, **attrs), (real(x), imag(x)), (real(y), imag(y))
    return from_parts(product(a, c) - product(b, d), product(a, d) + product(b, c))
