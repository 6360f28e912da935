"""Factorizations of matrices, with their singular values, eigenvalues and square roots."""

from opwire.ir import Value, composite
from opwire.ir.params import Floats
from opwire.ops.api import declare
from opwire.primitives.diagonal import matrix_diag_part
from opwire.primitives.exponential import log
from opwire.primitives.factorization import cholesky, lu, qr
from opwire.primitives.matrices import ONE_MATRIX, square_side
from opwire.primitives.spectral import eig, eig_bp, eigh, sqrtm, sqrtm_bp, svd, svd_bp

_SYMMETRIZED = (
    "It factors (x + x.T) / 2, since rounding leaves many matrices a little asymmetric, and "
    "gives NaN where ND4J refuses the whole batch."
)


@composite(example=ONE_MATRIX)
def logdet(x: Floats) -> Value:
    """The logarithm of the determinant of each positive definite matrix, and NaN for others."""
    square_side("x", x)
    return 2 * log(matrix_diag_part(cholesky(x))).sum(-1)


declare("Cholesky", cholesky, tensorflow="Cholesky BatchCholesky", differs=_SYMMETRIZED)
declare("Logdet", logdet, differs=_SYMMETRIZED)
declare(
    "Lu",
    lu,
    tensorflow="Lu",
    differs="A singular matrix has factors too, so it is not refused.",
    i_args="index_type",
    also_named={"index_type": "dtype"},
)
declare(
    "Qr",
    qr,
    tensorflow="Qr",
    differs="The diagonal of R is never negative, which makes the factors unique.",
)
declare(
    "Svd",
    svd,
    tensorflow="Svd BatchSvd",
    differs="The largest entry in each column of u is positive, so that signs are the same on "
    "every device, and `switchNum` is ignored.",
    i_args="full_uv compute_uv",
)
declare("SvdBp", svd_bp)
declare(
    "Eig",
    eig,
    differs="An eigenvector's largest entry is positive, or for a complex eigenvalue is imaginary "
    "and on its side; ND4J's signs follow from the steps of its algorithm.",
)
declare("EigBp", eig_bp)
declare("Eigh", eigh)
declare("Sqrtm", sqrtm, tensorflow="MatrixSquareRoot")
declare("SqrtmBp", sqrtm_bp)
