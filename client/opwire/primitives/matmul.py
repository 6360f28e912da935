"""Products of matrices, tensors and vectors. All but the cross product share one kernel."""

import math
from collections.abc import Sequence

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import is_complex
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.symint import maximum
from opwire.ir import (
    COMPLEX,
    KernelCall,
    Shape,
    Spec,
    Value,
    by_name,
    composite,
    primitive,
    spec_of,
)
from opwire.ir.params import Axes, Flag, Floats, Numbers, Scalar
from opwire.ir.rules import (
    agree,
    broadcast,
    broadcast_shapes,
    check_axes,
    check_ndim,
    check_scalar,
    is_known,
    match_shape,
)
from opwire.primitives.shape import permuted, reshaped

_READS_PER_ELEMENT = 16
"""How many elements BLAS reads in the time that a plain kernel takes over one."""


@primitive(**COMPLEX, example={"tensors": [[[1, 2], [3, 4]], [10, 1]]})
def matmul(
    x: Numbers,
    y: Numbers,
    *,
    transpose_x: Flag = False,
    transpose_y: Flag = False,
    transpose_z: Flag = False,
    alpha: Scalar = 1,
) -> KernelCall:
    """The matrix product, times alpha. Leading axes broadcast, and a vector is never transposed."""
    check_scalar("alpha", alpha, x.dtype)
    transposes = _of_matrices(x, y, transpose_x, transpose_y, transpose_z)
    left, right = _transposed(x.shape, transposes[0]), _transposed(y.shape, transposes[1])
    if not (left and right and agree(left[-1:], right[-2:][:1])):
        raise InvalidArgumentError(
            f"expected as many columns in x as rows in y, got {list(left)} and {list(right)}"
            + " after transposing" * any(transposes[:2])
        )
    with Naming("leading axes"):
        batch = broadcast_shapes(x=left[:-2], y=right[:-2])
    spec = spec_of(_transposed((*batch, *left[-2:-1], *right[1:][-1:]), transposes[2]), x.dtype)
    # A matrix that is broadcast is read again for each product, unless they are done as one.
    is_one_product = y.ndim == 2 and not any(transposes[::2])
    read = [math.prod(n or 0 for n in (*batch, *shape[-2:])) for shape in (left, right)]
    extent = 0 if is_one_product or not spec.size else maximum(*read) // _READS_PER_ELEMENT
    return KernelCall(spec, extent=extent, transposes=transposes, alpha=alpha)


@matmul.defvjp
def _(g: Value, out: Value, x: Value, y: Value, *, alpha: float, **flags: bool) -> Grads:
    of_x, of_y, of_z = _of_matrices(x, y, **flags)
    x, y = _conj(x), _conj(y)
    left, right, g = x, y, g.mT if of_z else g
    if y.ndim == 1:
        right, g = y[:, None], g[..., None]
    if x.ndim == 1:
        left, g = x[None], g[..., None, :]
    dx = matmul(g, right, transpose_y=not of_y, transpose_z=of_x, alpha=alpha)
    inner, last = left.shape[-1], g.shape[-1]
    if left.ndim > right.ndim == 2 and not of_x and inner and last:
        # One product over all the rows, in place of a matrix for each batch to be summed.
        left, g = left.reshape(-1, inner), g.reshape(-1, last)
    dy = matmul(left, g, transpose_x=not of_x, transpose_z=of_y, alpha=alpha)
    return [dx[..., 0, :] if x.ndim == 1 else dx, dy[..., 0] if y.ndim == 1 else dy]


def _of_matrices(
    x: Value, y: Value, transpose_x: bool, transpose_y: bool, transpose_z: bool
) -> tuple[bool, bool, bool]:
    """The flags, but false for an operand that is a vector, and for a product with one."""
    has_x, has_y = x.ndim > 1, y.ndim > 1
    return transpose_x and has_x, transpose_y and has_y, transpose_z and has_x and has_y


def _transposed(shape: Shape, transpose: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if transpose else shape


@primitive(kernel="matmul", internal=True)
def scaled_matmul(
    x: Floats, y: Floats, alpha: Floats, *, transpose_x: bool, transpose_y: bool
) -> KernelCall:
    """`matmul` of two matrices, with an alpha that is a tensor of one element."""
    spec = matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y).spec
    return KernelCall(spec, transposes=(transpose_x, transpose_y, False), alpha=None)


@primitive(kernel="matmul", example={"tensors": [[[1, 2]], [[1, 0, 1], [0, 1, 1]], [10, 20, 30]]})
def xw_plus_b(
    x: Floats, weights: Floats, bias: Floats, *, transpose_weights: Flag = False
) -> KernelCall:
    """The matrix product of x and the weights, plus the bias. x may have any leading axes."""
    check_ndim("x", x, 1)
    expected = _transposed((x.shape[-1], None), transpose_weights)
    match_shape("weights", weights, expected, "a matrix for the features of x")
    width = _transposed(weights.shape, transpose_weights)[1:]
    spec = spec_of((*x.shape[:-1], *match_shape("bias", bias, width, "the channels")), x.dtype)
    return KernelCall(spec, transposes=(False, transpose_weights, False), alpha=1)


@xw_plus_b.defformula
def _(x: Value, weights: Value, bias: Value, *, transpose_weights: bool) -> Value:
    return matmul(x, weights, transpose_y=transpose_weights) + bias


@composite(
    name="tensormmul",
    **COMPLEX,
    example={"args": {"axis_x": [0], "axis_y": [0]}, "tensors": [[[1, 2], [3, 4]], [10, 1]]},
)
def tensordot(x: Numbers, y: Numbers, axis_x: Axes, axis_y: Axes) -> Value | Spec:
    """The products of x and y, summed over pairs of axes. The other axes of x come first."""
    (free_x, paired_x), (free_y, paired_y) = _split("x", x, axis_x), _split("y", y, axis_y)
    if not agree(_sizes(x, paired_x), _sizes(y, paired_y)):
        raise InvalidArgumentError(
            "expected axis_x and axis_y to name axes of the same sizes, "
            f"got {_sizes(x, paired_x)} and {_sizes(y, paired_y)}"
        )
    shape = (*_sizes(x, free_x), *_sizes(y, free_y))
    if not is_known(x.shape, y.shape):
        return spec_of(shape, x.dtype)
    return reshaped(_as_matrix(x, free_x, paired_x) @ _as_matrix(y, paired_y, free_y), shape)


def _conj(x: Value) -> Value:
    return by_name("conj")(x) if is_complex(x.dtype) else x


@tensordot.defvjp
def _(g: Value, out: Value, x: Value, y: Value, *, axis_x: Axes, axis_y: Axes) -> Grads:
    (free_x, paired_x), (free_y, paired_y) = _split("x", x, axis_x), _split("y", y, axis_y)
    # Paired axes come out in the order that their partners have in the other operand.
    pairs = list(zip(paired_x, paired_y, strict=True))
    in_dx = [*free_x, *[own for own, _ in sorted(pairs, key=lambda pair: pair[1])]]
    in_dy = [*[own for _, own in sorted(pairs)], *free_y]
    dx = tensordot(g, _conj(y), range(len(free_x), g.ndim), free_y)
    dy = tensordot(_conj(x), g, free_x, range(len(free_x)))
    return [
        permuted(gradient, [axes.index(axis) for axis in range(len(axes))])
        for gradient, axes in [(dx, in_dx), (dy, in_dy)]
    ]


def _split(name: str, x: Value, axes: Axes) -> tuple[list[int], list[int]]:
    """An operand's axes that stay, and those that are summed over."""
    with Naming(f"axis_{name}"):
        check_axes(axes, x.shape)
    paired = [axis % x.ndim for axis in axes]
    return [axis for axis in range(x.ndim) if axis not in paired], paired


def _sizes(x: Value, axes: Sequence[int]) -> list[int | None]:
    return [x.shape[axis] for axis in axes]


def _as_matrix(x: Value, rows: list[int], columns: list[int]) -> Value:
    shape = tuple([math.prod(n or 0 for n in _sizes(x, axes)) for axes in (rows, columns)])
    return reshaped(permuted(x, rows + columns), shape)


@primitive(takes_complex=True, example={"tensors": [[1, 0, 0], [0, 1, 0]]})
def cross(a: Numbers, b: Numbers) -> Spec:
    """The cross product of the vectors of three in the last axis. Leading axes broadcast."""
    for name, vectors in ("a", a), ("b", b):
        if not agree(vectors.shape[-1:], [3]):
            raise mismatch("a last axis of size 3", vectors).within(name)
    return spec_of((*broadcast(a=a, b=b)[:-1], 3), a.dtype)


cross.defvjp(lambda g, out, a, b: [cross(b, g), cross(g, a)])
