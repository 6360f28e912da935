"""Linear systems, inverses and determinants.

A matrix that holds a NaN or an infinity gives NaN throughout, and spoils no others in its batch.
"""

from opwire.ops.api import declare
from opwire.primitives import determinant
from opwire.primitives.solving import lstsq, matrix_inverse, solve, triangular_solve

_SHORTEST = (
    "Of many solutions it gives the shortest, as TensorFlow and NumPy do, where ND4J gives "
    "another one or fails."
)

declare(
    "LinearSolve",
    solve,
    tensorflow="MatrixSolve BatchMatrixSolve",
    differs="A singular matrix gives NaN, not an error, so that it spoils no others in its batch.",
)
declare(
    "TriangularSolve",
    triangular_solve,
    tensorflow="MatrixTriangularSolve BatchMatrixTriangularSolve",
)
declare("Lstsq", lstsq, aliases="MatrixSolveLs", tensorflow="MatrixSolveLs", differs=_SHORTEST)
declare("SolveLs", lstsq.renamed("solve_ls", "Lstsq under another name."), differs=_SHORTEST)
declare(
    "MatrixInverse",
    matrix_inverse,
    tensorflow="MatrixInverse BatchMatrixInverse",
    differs="Only a pivot of zero makes a matrix singular, and that gives NaN; ND4J refuses any "
    "small determinant, however well conditioned the matrix is.",
)
declare(
    "MatrixDeterminant",
    determinant.matrix_determinant,
    tensorflow="MatrixDeterminant BatchMatrixDeterminant",
    onnx="Det",
)
declare(
    "LogMatrixDeterminant",
    determinant.log_matrix_determinant,
    tensorflow="LogMatrixDeterminant",
    differs="A singular matrix gives -inf, where ND4J leaves the output unwritten.",
)
declare("Slogdet", determinant.slogdet)
declare("Cofactors", determinant.cofactors)
declare("CofactorsBp", determinant.cofactors_bp)
