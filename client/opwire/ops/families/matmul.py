"""Products of matrices, tensors and vectors."""

from collections.abc import Sequence
from typing import Any

from opwire.autodiff.backward import Grads, backward
from opwire.autodiff.pullback import pullback
from opwire.core.errors import Naming, mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Dynamic, Flag, Floats, Numbers, Scalar, Shaped
from opwire.ir.rules import broadcast, check_ndim
from opwire.ops.api import I_ARGS, Convention, Fields, Lists, OpType, declare, gradient_op
from opwire.primitives.casting import widened
from opwire.primitives.matmul import cross, matmul, scaled_matmul, tensordot
from opwire.primitives.scaling import fma
from opwire.primitives.shape import broadcast_to, identity, is_one_value

_CBLAS_TRANSPOSES = {111: False, 112: True}


@composite(example={"tensors": [[[1, 2], [3, 4]], [10, 1], [1, 1]]})
def matmul_bp(
    x: Numbers,
    y: Numbers,
    eps: Floats,
    *,
    transpose_x: Flag = False,
    transpose_y: Flag = False,
    transpose_z: Flag = False,
    alpha: Scalar = 1,
) -> list[Value]:
    """Gradients of Mmul with respect to x and y."""
    z = matmul(
        x, y, transpose_x=transpose_x, transpose_y=transpose_y, transpose_z=transpose_z, alpha=alpha
    )
    return pullback(z, [x, y], eps=eps)


tensormmul_bp = gradient_op(
    tensordot,
    "x y grad_at_output",
    "Gradients of TensorMmul with respect to x and y.",
    example={"args": {"axis_x": [0], "axis_y": [0]}, "tensors": [[1, 2], [3, 4], 10]},
)


@composite(example={"tensors": [1, 0, [[1, 2]], [[3, 4]], [[10], [1]], [[1], [-1]]]})
def batched_gemm(
    alpha: Floats,
    beta: Shaped,
    matrices_a: Sequence[Floats],
    matrices_b: Sequence[Floats],
    *,
    transpose_a: Flag = False,
    transpose_b: Flag = False,
) -> list[Value]:
    """The product of each matrix in one list with the matching one in another, times alpha.

    `alpha` is one number, or one for each product. `beta` has no effect, since an output has no
    earlier contents to scale.
    """
    count, products = len(matrices_a), []
    if len(matrices_b) != count:
        raise mismatch(f"{count} matrices, as in matrices_a", len(matrices_b)).within("matrices_b")
    if alpha.size not in (1, count):
        raise mismatch(f"one number, or {count}", alpha).within("alpha")
    for k, (a, b, scale) in enumerate(_each_product(alpha, matrices_a, matrices_b)):
        check_ndim(f"matrices_a[{k}]", a, 2, 2)
        check_ndim(f"matrices_b[{k}]", b, 2, 2)
        with Naming(f"matrices_a[{k}] and matrices_b[{k}]"):
            products += [
                scaled_matmul(a, b, scale, transpose_x=transpose_a, transpose_y=transpose_b)
            ]
    return products


@batched_gemm.defvjp
def _(
    g: Any,
    out: Any,
    alpha: Value,
    beta: Value,
    *lists: Sequence[Value],
    transpose_a: bool,
    transpose_b: bool,
) -> Grads:
    dtype, count = widened(alpha).dtype, len(lists[0])
    # Each input gets a node of its own, so that one that is given twice has two gradients.
    inputs = [identity(x).astype(dtype) for x in (alpha, *lists[0], *lists[1])]
    products = [
        matmul(a, b, transpose_x=transpose_a, transpose_y=transpose_b) * scale.reshape(())
        for a, b, scale in _each_product(inputs[0], inputs[1:-count], inputs[-count:])
    ]
    pairs = zip(products, g if count > 1 else [g], strict=True)
    by_alpha, *others = backward({y: dy.astype(dtype) for y, dy in pairs if dy is not None}, inputs)
    return [by_alpha, 0, *others]


def _each_product(
    alpha: Value, matrices_a: Sequence[Value], matrices_b: Sequence[Value]
) -> list[tuple[Value, Value, Value]]:
    """The two matrices of each product, and its alpha."""
    alphas = alpha if alpha.ndim == 1 else alpha.reshape(-1)
    if None in alphas.shape:
        alphas = broadcast_to(alphas, len(matrices_a))
    pairs = enumerate(zip(matrices_a, matrices_b, strict=True))
    return [(a, b, alpha if is_one_value(alpha) else alphas[k]) for k, (a, b) in pairs]


@composite(example={"args": {"p": 10}, "tensors": [[1, 2, 3], [4, 5, 6]]})
def axpy(x: Floats, y: Floats, *, p: Dynamic[Scalar] = 1) -> Value:
    """p * x + y."""
    broadcast(x=x, y=y)
    return fma(x, p.reshape(()).astype(x.dtype) if isinstance(p, Value) else p, y)


def _read_axes(convention: Convention, lists: Lists, count: int) -> Fields:
    """Each list of axes follows its own length."""
    rest, named = list(lists.get(I_ARGS, ())), {}
    for name in ("axis_x", "axis_y") if rest else ():
        if not rest or rest[0] not in tuple(range(min(len(rest), 256))):
            raise mismatch("a count and then that many axes", rest).within(name)
        end = 1 + int(rest[0])
        named[name], rest = rest[1:end], rest[end:]
    return named


def _write_axes(convention: Convention, args: Fields) -> Lists:
    entries = [n for axes in (args["axis_x"], args["axis_y"]) for n in (len(axes), *axes)]
    return convention.write_regular(args) | {I_ARGS: entries}


def _read_transposes(convention: Convention, lists: Lists, count: int) -> Fields:
    return {
        name: _CBLAS_TRANSPOSES[code] if code in tuple(_CBLAS_TRANSPOSES) else code
        for name, code in convention.read_regular(lists).items()
    }


_TRANSPOSES = "transpose_x transpose_y transpose_z"
_PAIRED_AXES: dict[str, Any] = {
    "also_named": {"axis_x": "dimensions_x", "axis_y": "dimensions_y"},
    "read_lists": _read_axes,
    "write_lists": _write_axes,
}

declare(
    "Mmul",
    matmul,
    aliases="gemm gemv mMul mmul",
    tensorflow="MatMul BatchMatMul BatchMatMulV2",
    onnx="MatMul",
    differs="ND4J's `beta` is ignored, since an output has no earlier contents to scale.",
    i_args=_TRANSPOSES,
)
declare("MmulBp", matmul_bp, i_args=_TRANSPOSES)
declare("TensorMmul", tensordot, aliases="tensordot", **_PAIRED_AXES)
declare(
    "TensorMmulBp",
    tensormmul_bp,
    differs="It pairs the axes as the product does. Given one value, ND4J multiplies it by the "
    "other operand element by element, whatever the axes.",
    **_PAIRED_AXES,
)
declare(
    "BatchMmul",
    batched_gemm,
    differs="Sizes come from the shapes and a flag transposes the matrix as it is sent, since "
    "tensors have no memory order for ND4J's sizes and strides to describe.",
    i_args="transpose_a transpose_b",
    read_lists=_read_transposes,
)
declare("Cross", cross, tensorflow="Cross")
declare(
    "Axpy",
    axpy,
    OpType.TRANSFORM_SAME,
    10,
    differs="It scales x, as BLAS and ND4J's Java class do, and reads a third input; ND4J's custom "
    "op scales y and ignores that input.",
    also_named={"p": "alpha"},
)
