"""Linear systems and inverses. Leading axes broadcast.

A matrix that holds a NaN or an infinity gives NaN throughout, and spoils no others in its batch.
"""

import math
from typing import Annotated, Any

from pydantic import Field

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import float_limits, is_complex
from opwire.core.errors import InvalidArgumentError, Naming
from opwire.ir import COMPLEX, KernelCall, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Flag, Floats
from opwire.ir.rules import agree, broadcast_shapes, is_known
from opwire.primitives.arithmetic import maximum
from opwire.primitives.complex_elementwise import conj
from opwire.primitives.diagonal import eye, eye_like, tril, triu
from opwire.primitives.matrices import ONE_MATRIX, sides, square_like, square_side
from opwire.primitives.norm import abs_max
from opwire.primitives.shape import stop_gradient

_ONE_SYSTEM = {"tensors": [[[2, 0], [1, 4]], [[2], [9]]]}


def conjugate_transpose(x: Value) -> Value:
    return (conj(x) if is_complex(x.dtype) else x).mT


@primitive(**COMPLEX, example=_ONE_SYSTEM)
def solve(a: Floats, b: Floats, *, adjoint: Flag = False) -> KernelCall:
    """The x for which a @ x is b, or NaN if a is singular.

    With `adjoint`, a is transposed, and conjugated if it is complex.
    """
    square_side("a", a)
    return _systems(a, b, adjoint=adjoint)


@solve.defvjp
def _(g: Value, x: Value, a: Value, b: Value, *, adjoint: bool) -> Grads:
    db = solve(a, g, adjoint=not adjoint)
    return [-x @ conjugate_transpose(db) if adjoint else -db @ conjugate_transpose(x), db]


@primitive(example=_ONE_SYSTEM)
def triangular_solve(
    a: Floats, b: Floats, *, lower: Flag = True, adjoint: Flag = False
) -> KernelCall:
    """Like LinearSolve, but it reads only the lower triangle of a, or only the upper one."""
    square_side("a", a)
    return _systems(a, b, lower=lower, adjoint=adjoint)


@triangular_solve.defvjp
def _(g: Value, x: Value, a: Value, b: Value, *, lower: bool, adjoint: bool) -> Grads:
    db = triangular_solve(a, g, lower=lower, adjoint=not adjoint)
    da = -x @ db.mT if adjoint else -db @ x.mT
    return [tril(da) if lower else triu(da), db]


@primitive(example={"tensors": [[[1, 0], [1, 1], [1, 2]], [[1], [3], [5]]]})
def lstsq(
    a: Floats,
    b: Floats,
    *,
    l2_regularizer: Annotated[float, Field(ge=0, lt=1e300)] = 0.0,
    fast: Flag = True,
) -> KernelCall:
    """The shortest x among those that minimize |a @ x - b|^2 + l2_regularizer * |x|^2.

    Singular values within rounding of zero count as zero. As in ND4J, `fast=False` turns the
    regularizer off; it has no other effect here.
    """
    return _systems(a, b, ridge=l2_regularizer * fast)


@lstsq.defvjp
def _(g: Value, x: Value, a: Value, b: Value, *, l2_regularizer: float, fast: bool) -> Grads:
    ridge = l2_regularizer * fast
    db = lstsq(a.mT, g, l2_regularizer=ridge)
    residual = g - a.mT @ db
    # The terms hold the square of a, so they are computed in units of its largest entry.
    limits = float_limits(a.dtype)
    root = min(math.sqrt(ridge), float(limits.max))
    size = abs_max(stop_gradient(a), axis=(-2, -1), keep_dims=True)
    size = maximum(size, max(root, float(limits.tiny)))
    a, b = a / size, b / size

    def solve_normal_equations(a: Value, b: Value) -> Value:
        gram = a.mT @ a
        return solve(gram + (root / size) ** 2 * eye_like(gram), b)

    if not ridge:
        da = (b - a @ x) @ lstsq(a, db).mT + lstsq(a.mT, x) @ residual.mT / size
    elif (a.shape[-2] or math.inf) < (a.shape[-1] or 0):  # Both are right. Take the smaller system.
        da = solve_normal_equations(a.mT, b) @ residual.mT / size
    else:
        da = (b - a @ x) @ solve_normal_equations(a, g).mT / size
    return [da - db @ x.mT, db]


def _systems(a: Value, b: Value, **attrs: Any) -> KernelCall:
    """The shape rule of `a @ x = b`. Each system is full work, even if others share an operand."""
    (equations, unknowns, _), (rows, columns, _) = sides("a", a), sides("b", b)
    if not agree([equations], [rows]):
        raise InvalidArgumentError(
            f"b: expected as many rows as a has, {equations}, got {list(b.shape)}"
        )
    with Naming("leading axes"):
        batch = broadcast_shapes(a=a.shape[:-2], b=b.shape[:-2])
    spec = spec_of((*batch, unknowns, columns), a.dtype)
    extent = spec.size and max(spec_of((*batch, *x.shape[-2:]), x.dtype).size for x in (a, b))
    return KernelCall(spec, extent=extent, **attrs)


@composite(**COMPLEX, example=ONE_MATRIX)
def matrix_inverse(x: Floats) -> Value | Spec:
    """The inverse of each matrix, or NaN if it is singular."""
    spec = square_like(x)
    if not is_known(x.shape):
        return spec
    return solve(x, eye(x.shape[-1], data_type=x.dtype)) if x.size else x


matrix_inverse.defvjp(lambda g, out, x: -conjugate_transpose(out) @ g @ conjugate_transpose(out))
