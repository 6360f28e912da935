"""Determinants, and their derivatives, which exist even at a singular matrix."""

from opwire.autodiff.backward import Grads
from opwire.ir import Spec, Value, primitive
from opwire.ir.params import Floats
from opwire.ir.rules import match_shape
from opwire.primitives.matrices import ONE_MATRIX, per_matrix, square_like, square_side
from opwire.primitives.scaling import product
from opwire.primitives.solving import matrix_inverse


@primitive(example=ONE_MATRIX)
def matrix_determinant(x: Floats) -> Spec:
    """The determinant of each matrix."""
    square_side("x", x)
    return per_matrix(x)


@primitive(example=ONE_MATRIX)
def log_matrix_determinant(x: Floats) -> Spec:
    """The logarithm of the absolute value of each matrix's determinant."""
    square_side("x", x)
    return per_matrix(x)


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
log_matrix_determinant.defvjp(lambda g, out, x: g[..., None, None] * matrix_inverse(x).mT)
cofactors.defvjp(lambda g, out, x: cofactors_bp(x, g))


@cofactors_bp.defvjp
def _(g: Value, out: Value, x: Value, gradient: Value) -> Grads:
    """Differentiating `cofactors @ x.T = determinant * I` twice leaves one unknown term."""
    inverse, along_g = matrix_inverse(x).mT, cofactors_bp(x, g)
    crossed = out @ g.mT + along_g @ gradient.mT
    return [(g * out).sum((-2, -1), keep_dims=True) * inverse - crossed @ inverse, along_g]
