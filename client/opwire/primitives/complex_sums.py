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
from opwire.primitives.matmul import cross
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


@cross.defcomplex
def _(a: Value, b: Value) -> Value:
    (p, q), (r, s) = (real(a), imag(a)), (real(b), imag(b))
    return from_parts(cross(p, r) - cross(q, s), cross(p, s) + cross(q, r))


@reduce_prod_bp.defcomplex
def _(orig_input: Value, grad_at_output: Value, **attrs: Any) -> Value:
    others: Value = reduce_prod_bp.rules["formula"](conj(orig_input), grad_at_output, **attrs)
    return others.astype(orig_input.dtype)
