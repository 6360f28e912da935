"""Singular values, eigenvalues and square roots of matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opwire.autodiff.backward import Grads, backward
from opwire.core.dtypes import BOOL, float_limits
from opwire.core.errors import InvalidArgumentError, mismatch
from opwire.ir import KernelCall, Shape, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Flag, Floats
from opwire.ir.rules import match_shape
from opwire.primitives.comparison import where
from opwire.primitives.diagonal import matrix_diag_part, matrix_set_diag
from opwire.primitives.matrices import (
    ONE_MATRIX,
    matrix_count,
    per_matrix,
    real_per_matrix,
    sides,
    square_like,
    square_side,
)
from opwire.primitives.norm import abs_max
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import identity, ones_like, zeros_like
from opwire.primitives.solving import matrix_inverse
from opwire.primitives.ties import path_from, rates, unknown_rates


@primitive(takes_complex=True, example=ONE_MATRIX)
def svd(x: Floats, *, full_uv: Flag = False, compute_uv: Flag = True) -> list[Spec]:
    """The singular values s, largest first, and u and v for which x is u @ diag(s) @ v.T.

    A complex v is conjugated there too. Without `compute_uv` it gives only s. With `full_uv`, u
    and v are square; any columns that this adds are arbitrary, so such a u or v has no gradient.
    """
    rows, columns, least = sides("x", x)
    lengths = (rows, columns) if compute_uv else ()
    bases = [per_matrix(x, n, n if full_uv else least) for n in lengths]
    return [real_per_matrix(x, least), *bases]


@svd.defvjp
def _(gs: Any, outs: Any, x: Value, *, full_uv: bool, compute_uv: bool) -> Grads:
    ds, du, dv = gs if compute_uv else (gs, None, None)
    rows, columns, least = sides("x", x)
    for g, length in (du, rows), (dv, columns):
        if full_uv and g is not None and (least is None or least != length):
            return [None]
    s, u, v = outs if compute_uv and not full_uv else svd.outputs(x)
    if du is None and dv is None:
        return [u * ds[..., None, :] @ v.mT]
    ds, du, dv = (zeros_like(y) if g is None else g for g, y in [(ds, s), (du, u), (dv, v)])
    steps = cumsum(ones_like(s), axis=-1)
    found = rates(x, outs[0], [du, dv], steps, lambda: u * steps[..., None, :] @ v.mT)
    if found is None:
        found = [unknown_rates(g, ds[..., None, :], -2) for g in (du, dv)]
    return svd_bp.outputs(s, u, v, ds, du, dv, *found)[:1]


@composite(widens=False, example={"tensors": [[2], [[1], [0]], [[1]], [3], [[0], [4]], [[0]]]})
def svd_bp(
    s: Floats,
    u: Floats,
    v: Floats,
    grad_s: Floats,
    grad_u: Floats,
    grad_v: Floats,
    rates_u: Floats | None = None,
    rates_v: Floats | None = None,
) -> Sequence[Value]:
    """Gradient of Svd, given its thin factors; and the pairs whose gap, and whose sum, is 0.

    The formula divides by those, and takes its limit at 0 over 0. For that it needs the rates, if
    they are not 0: the slopes of `grad_u` and `grad_v` as the kth value grows at the rate k.
    """
    (rows, n, _), (columns, _, _), batch = sides("u", u), sides("v", v), u.shape[:-2]
    if None not in (rows, columns, n) and n != min(rows or 0, columns or 0):
        raise mismatch("as many columns as the fewer rows of u and v", u).within("u")
    if (rates_u is None) != (rates_v is None):
        raise InvalidArgumentError("expected both of rates_u and rates_v, or neither")
    given = s, u, v, grad_s, grad_u, grad_v, rates_u, rates_v
    inputs = {k: x for k, x in zip(svd_bp.signature.inputs, given, strict=True) if x is not None}
    shapes: dict[str, Shape] = {"s": (*batch, n), "u": u.shape, "v": (*batch, columns, n)}
    for name, x in inputs.items():
        match_shape(name, x, shapes[name[-1]], f"the factor {name[-1]}")
    # Ties are judged in the precision that the factors were rounded to, which may be a half's.
    eps = float(float_limits(s.dtype).eps)
    return _svd_gradient.outputs([*inputs.values()], eps=eps)


@primitive(name="svd_gradient", internal=True)
def _svd_gradient(inputs: Sequence[Floats], *, eps: float) -> list[Spec]:
    _, u, v, *_ = inputs
    pairs = spec_of((*u.shape[:-2], u.shape[-1], u.shape[-1]), BOOL)
    return [per_matrix(u, u.shape[-2], v.shape[-2]), pairs, pairs]


@svd_bp.defvjp
def _(gs: Any, outs: Sequence[Value], *inputs: Any) -> Grads:
    """Differentiates the kernel's formula. A limit that came from rates has no known derivative."""
    own = s, u, v, ds, du, dv = [*map(identity, inputs[:6])]
    (_, no_gap, no_sum), at_limit = outs, 0 if inputs[6] is None else math.nan

    def over(x: Value, y: Value, is_limit: Value) -> Value:
        return x / where(is_limit, 1, y) * where(is_limit, at_limit, ones_like(y))

    in_u, in_v, row, column = u.mT @ du, v.mT @ dv, s[..., None, :], s[..., None]
    pairs = (in_u + in_v, row - column, no_gap), (in_u - in_v, row + column, no_sum)
    together, apart = (over(x - x.mT, matrix_set_diag(y, 1), at) for x, y, at in pairs)
    dx = u @ matrix_set_diag(0.5 * (together + apart), ds) @ v.mT
    is_zero = matrix_diag_part(no_sum)[..., None, :]
    if u.shape[-1] is None or u.shape[-1] != u.shape[-2]:
        dx += over(du - u @ in_u, row, is_zero) @ v.mT
    if v.shape[-1] is None or v.shape[-1] != v.shape[-2]:
        dx += u @ over(dv - v @ in_v, row, is_zero).mT
    return [*backward({dx: gs[0]}, own), 0, 0]


@primitive(takes_complex=True, example=ONE_MATRIX)
def eigh(x: Floats, *, compute_v: Flag = True) -> list[Spec]:
    """The eigenvalues of x's Hermitian part, least first, and its eigenvectors as columns.

    Without `compute_v` it gives only the values. The largest entry of each vector is positive.
    """
    n = square_side("x", x)
    return [real_per_matrix(x, n), *[per_matrix(x, n, n)] * compute_v]


@eigh.defvjp
def _(gs: Any, outs: Any, x: Value, *, compute_v: bool) -> Grads:
    """It is an SVD's gradient, with the vectors as both u and v, and values of either sign."""
    (dw, dv), (w, v) = (gs, outs) if compute_v else ((gs, None), eigh.outputs(x))
    if dv is None:
        return [v * dw[..., None, :] @ v.mT]
    dw, half = zeros_like(w) if dw is None else dw, 0.5 * dv
    steps = cumsum(ones_like(w), axis=-1)
    found = rates(x, w, [half], steps, lambda: v * steps[..., None, :] @ v.mT)
    if found is None:
        found = [unknown_rates(half, dw[..., None, :], -2)]
    return svd_bp.outputs(w, v, v, dw, half, half, *found, *found)[:1]


@primitive(takes_complex=True, on_host=True, example=ONE_MATRIX)
def eig(x: Floats) -> list[Spec]:
    """The eigenvalues of each matrix, and its eigenvectors as columns of length 1.

    Both have a last axis of two, for the real and the imaginary part.
    """
    n = square_side("x", x)
    return [real_per_matrix(x, n, 2), real_per_matrix(x, n, n, 2)]


@eig.defvjp
def _(gs: Sequence[Value | None], outs: Sequence[Value], x: Value) -> Value:
    (d_values, d_vectors), (values, vectors) = gs, outs
    d_values = zeros_like(values) if d_values is None else d_values
    nonlinear = path_from(values.node, [values], [d_values]) != []
    if d_vectors is None:
        return eig_bp(x, d_values, nonlinear=nonlinear)
    steps = cumsum(ones_like(values), axis=-2) * np.array([1, 0], values.dtype)

    def steps_of_x() -> Value:
        basis = vectors.sum(axis=-1)  # A real basis, for a complex pair too.
        return basis * steps[..., None, :, 0] @ matrix_inverse(basis)

    found = rates(x, values, [d_vectors], steps, steps_of_x)
    if found is None:
        sizes = abs_max(d_values, axis=-1, keep_dims=True)[..., None, :, :]
        found = [unknown_rates(d_vectors, sizes, (-3, -1))]
    return eig_bp(x, d_values, d_vectors, *found, nonlinear=nonlinear)


@primitive(on_host=True, example={"tensors": [[[2, 1], [0, 3]], [[1, 0], [0, 0]]]})
def eig_bp(
    x: Floats,
    grad_values: Floats,
    grad_vectors: Floats | None = None,
    rates: Floats | None = None,
    *,
    nonlinear: Flag = False,
) -> Spec:
    """Gradient of Eig.

    `rates` matters only at repeated eigenvalues. It is the slope of `grad_vectors` as the kth
    eigenvalue grows at the rate k, counting from 1. `nonlinear` says that `grad_values` varies with
    the eigenvalues, which gives NaN if the loss uses one that lacks an eigenvector.
    """
    spec = square_like(x)
    match_shape("grad_values", grad_values, (*spec.shape[:-1], 2), "the eigenvalues")
    for name, given in ("grad_vectors", grad_vectors), ("rates", rates):
        if given is not None:
            match_shape(name, given, (*spec.shape, 2), "the eigenvectors")
    return spec


@primitive(on_host=True, example=ONE_MATRIX)
def sqrtm(x: Floats) -> KernelCall:
    """The principal square root of each matrix, or NaN if it has no real one."""
    return KernelCall(square_like(x), extent=4096 * matrix_count(x))


@primitive(on_host=True, example={"tensors": [[[2, 1], [0, 3]], [[1, 0], [0, 1]]]})
def sqrtm_bp(x: Floats, gradient: Floats) -> KernelCall:
    """Gradient of Sqrtm, given its result x: the y for which x.T @ y + y @ x.T is the gradient."""
    spec = square_like(x)
    match_shape("gradient", gradient, x.shape, "x")
    return KernelCall(spec, extent=4096 * matrix_count(x))


sqrtm.defvjp(lambda g, out, x: sqrtm_bp(out, g))


@sqrtm_bp.defvjp
def _(g: Value, y: Value, root: Value, gradient: Value) -> Grads:
    back = sqrtm_bp(root.mT, g)
    return [-(y @ back.mT + back.mT @ y), back]
