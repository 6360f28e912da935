"""Rules for TensorFlow's linear algebra."""

import numpy as np

from opwire import ops
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import einsum
from opwire.importers.shapes import require_constant, reshaped, sizes
from opwire.importers.tensorflow.rules.table import RULES, DirectRule, rule

RULES |= {
    "Einsum": einsum,
    "LogMatrixDeterminant": ops.Slogdet,
    "MatMul": DirectRule(ops.Mmul, transpose_a="transpose_x", transpose_b="transpose_y"),
    "Diag": lambda x: reshaped(ops.Diag(x.reshape(-1)).result, 2 * sizes(x)),
    "MatrixSolveLs": lambda a, b, l2, *, fast: ops.Lstsq(
        a, b, l2_regularizer=require_constant("l2_regularizer", l2), fast=fast
    ),
}
RULES |= dict.fromkeys(
    ["BatchMatMul", "BatchMatMulV2"], DirectRule(ops.Mmul, adj_x="transpose_x", adj_y="transpose_y")
)
RULES |= dict.fromkeys(["BatchSvd", "Svd"], DirectRule(ops.Svd, full_matrices="full_uv"))


@rule("BatchMatrixInverse", "MatrixInverse")
def inverse(x: Variable, *, adjoint: bool) -> RuleResult:
    return ops.MatrixInverse(x.mT if adjoint else x)


@rule("BatchCholesky", "Cholesky")
def cholesky(x: Variable) -> RuleResult:
    """TensorFlow reads only the lower triangle, so that is mirrored into the upper one."""
    lower = ops.MatrixBandPart(x, -1, 0).result
    return ops.Cholesky(lower + ops.Triu(lower.mT, diag=1).result)


def _check_main_diagonal(k: Variable, *counts: Variable) -> None:
    if any(np.ravel(require_constant("k", k))) or any(
        require_constant("a size", n) != -1 for n in counts
    ):
        raise UnsupportedError("a diagonal other than the main one, or a given size")


@rule("MatrixDiagV3")
def diagonal(
    x: Variable, k: Variable, rows: Variable, columns: Variable, padding: Variable, *, align: str
) -> RuleResult:
    _check_main_diagonal(k, rows, columns)
    return ops.MatrixSetDiag(ops.BroadcastAs(padding, ops.MatrixDiag(x).result).result, x)


@rule("MatrixDiagPartV3")
def diagonal_part(x: Variable, k: Variable, _padding: Variable, *, align: str) -> RuleResult:
    _check_main_diagonal(k)
    return ops.MatrixDiagPart(x)


@rule("MatrixSetDiagV3")
def set_diagonal(x: Variable, values: Variable, k: Variable, *, align: str) -> RuleResult:
    _check_main_diagonal(k)
    return ops.MatrixSetDiag(x, values)
