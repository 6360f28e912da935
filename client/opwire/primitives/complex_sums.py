"""Sums and products of complex tensors. Sums are taken a part at a time, by the real kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import describe
from opwire.ir import Definition, Value
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.complex_parts import by_parts, from_parts, imag, real
from opwire.primitives.indexing import scatter
from opwire.primitives.matmul import cross, matmul
from opwire.primitives.merging import mergeadd
from opwire.primitives.padding import pad_bp
from opwire.primitives.reduction import reduce_mean, reduce_prod_bp, reduce_sum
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


def _product(op: Callable[..., Value], x: Value, y: Value) -> Value:
    """An op that is linear in each of two operands, as four real ones."""
    (a, b), (c, d) = (real(x), imag(x)), (real(y), imag(y))
    return from_parts(op(a, c) - op(b, d), op(a, d) + op(b, c))


matmul.defcomplex(lambda x, y, **attrs: _product(partial(matmul, **attrs), x, y))
cross.defcomplex(lambda a, b: _product(cross, a, b))


@reduce_prod_bp.defcomplex
def _(orig_input: Value, grad_at_output: Value, **attrs: Any) -> Value:
    others: Value = reduce_prod_bp.rules["formula"](conj(orig_input), grad_at_output, **attrs)
    return others.astype(orig_input.dtype)
