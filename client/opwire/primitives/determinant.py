"""Determinants, and their derivatives, which exist even at a singular matrix."""

from collections.abc import Sequence

from opwire.autodiff.backward import Grads
from opwire.ir import Spec, Value, composite, primitive
from opwire.ir.params import Floats
from opwire.ir.rules import match_shape
from opwire.primitives.matrices import (
    ONE_MATRIX,
    per_matrix,
    real_per_matrix,
    square_like,
    square_side,
)
from opwire.primitives.scaling import product
from opwire.primitives.solving import matrix_inverse


@primitive(takes_complex=True, example=ONE_MATRIX)
def matrix_determinant(x: Floats) -> Spec:
    """The determinant of each matrix."""
    square_side("x", x)
    return per_matrix(x)


@primitive(takes_complex=True, example=ONE_MATRIX)
def slogdet(x: Floats) -> list[Spec]:
    """The sign of each matrix's determinant, and the logarithm of its absolute value."""
    square_side("x", x)
    return [per_matrix(x), real_per_matrix(x)]


@composite(example=ONE_MATRIX)
def log_matrix_determinant(x: Floats) -> Value:
    """The logarithm of the absolute value of each matrix's determinant."""
    square_side("x", x)  # So that an error names only this op.
    return slogdet.outputs(x)[1]


@primitive(example=ONE_MATRIX)
def cofactors(x: Floats) -> Spec:
    """Each matrix's signed minors, which are its determinant's gradient even if it is singular."""
    return square_like(x)


@primitive(example={"tensors": [[[1, 2], [2, 4]], [[1, 0], [0, 3]]]})
def cofactors_bp(x: Floats, gradient: Floats) -> Spec:
    """Gradient of Cofactors, even at a singular matrix."""
    spec = square_like(x)
    match_shape("gradient", gradient, x.shape, "x")
    return spec


matrix_determinant.defvjp(lambda g, out, x: product(g[..., None, None], cofactors(x)))
cofactors.defvjp(lambda g, out, x: cofactors_bp(x, g))


@slogdet.defvjp
def _(gs: Sequence[Value | None], outs: Sequence[Value], x: Value) -> Grads:
    return [0 if gs[1] is None else gs[1][..., None, None] * matrix_inverse(x).mT]


@cofactors_bp.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value) -> Grads:
    """Differentiating `cofactors @ x.T = determinant * I` twice leaves one unknown term."""
    inverse, along_g = matrix_inverse(x).mT, cofactors_bp(x, g)
    crossed = out @ g.mT + along_g @ gradient.mT
    return [(g * out).sum((-2, -1), keep_dims=True) * inverse - crossed @ inverse, along_g]
