"""Factorizations into triangular matrices."""

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT32, INT64, NAMES, DType
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Spec, Value, primitive, spec_of
from opwire.ir.params import DTypeName, Flag, Floats
from opwire.primitives.comparison import where
from opwire.primitives.diagonal import eye_like, matrix_set_diag, tril, triu
from opwire.primitives.matrices import ONE_MATRIX, matrix_count, per_matrix, sides, square_like
from opwire.primitives.norm import norm_and_scale
from opwire.primitives.scan import cumsum
from opwire.primitives.shape import ones_like, zeros_like
from opwire.primitives.solving import triangular_solve


@primitive(takes_complex=True, example=ONE_MATRIX)
def cholesky(x: Floats) -> Spec:
    """The lower triangular L for which L @ L.T is x, or NaN if x is not positive definite."""
    return square_like(x)


@cholesky.defvjp
def _(g: Value, factor: Value, x: Value) -> Value:
    mixed = g.mT @ factor
    left = triangular_solve(factor, triu(mixed) + triu(mixed, diag=1).mT, adjoint=True)
    return 0.5 * triangular_solve(factor, left.mT, adjoint=True)


@primitive(on_host=True, example=ONE_MATRIX)
def lu(x: Floats, *, index_type: DTypeName = INT32) -> KernelCall:
    """L and U in one matrix, and the order of rows p for which x[p] is L @ U.

    L lies below the diagonal, and its own diagonal is ones.
    """
    if index_type not in (INT32, INT64):
        raise mismatch("int32 or int64", NAMES[index_type]).within("index_type")
    packed = square_like(x)
    order = spec_of(packed.shape[:-1], index_type)
    return KernelCall([packed, order], extent=1024 * matrix_count(x))


@lu.defvjp
def _(gs: tuple[Value, None], outs: tuple[Value, Value], x: Value, *, index_type: DType) -> Value:
    (g, _), (packed, order) = gs, outs
    places = cumsum(ones_like(order), exclusive=True, axis=-1)
    lower = matrix_set_diag(tril(packed), 1)
    upper, scale = _rescaled(triu(packed))
    # The last pivot cancels out, and may be 0.
    is_last = places == places.max(-1, keep_dims=True)
    upper = where(is_last[..., None] & is_last[..., None, :], 1, upper)
    mixed = tril(lower.mT @ g, -1) / scale + triu(g @ upper.mT)
    in_order = triangular_solve(lower, _over_transposed(mixed, upper), adjoint=True)
    return (places[..., None] == order[..., None, :]) @ in_order


@primitive(takes_complex=True, example=ONE_MATRIX)
def qr(x: Floats, *, full_matrices: Flag = False) -> KernelCall:
    """Q with orthonormal columns and an upper triangular R, for which Q @ R is x.

    With `full_matrices` Q is square. Any columns that this adds are arbitrary, so such a Q has no
    gradient.
    """
    rows, columns, least = sides("x", x)
    inner = rows if full_matrices else least
    specs = per_matrix(x, rows, inner), per_matrix(x, inner, columns)
    return KernelCall(specs, extent=256 * matrix_count(x), full_matrices=full_matrices)


@qr.defvjp
def _(
    gs: tuple[Value | None, ...], outs: tuple[Value, ...], x: Value, *, full_matrices: bool
) -> Grads:
    (dq, dr), (q, r), (rows, columns, least) = gs, outs, sides("x", x)
    dr = zeros_like(r) if dr is None else dr
    if full_matrices and (least is None or least != rows):
        if dq is not None:
            return [None]
        q, r = qr.outputs(x)
        dr = eye_like(q).mT @ dr
    r, scale = _rescaled(r)
    dq = (zeros_like(q) if dq is None else dq) / scale
    inside = q.mT @ dq
    mixed = inside - dr @ r.mT
    rotation = dq + q @ (tril(mixed - mixed.mT, -1) - inside)
    if least is not None and least == columns:
        return [q @ dr + _over_transposed(rotation, r)]
    leading = eye_like(r)  # Only the leading columns of a wide matrix decide Q.
    return [q @ dr + _over_transposed(rotation, r @ leading.mT) @ leading]


def _rescaled(upper: Value) -> tuple[Value, Value]:
    """The matrix over a scale that keeps its product with a gradient in range, and that scale."""
    _, scale = norm_and_scale(upper, (-2, -1))
    return upper / scale, scale


def _over_transposed(x: Value, upper: Value) -> Value:
    """x @ inverse(upper).T."""
    return triangular_solve(upper, x.mT, lower=False).mT
