from opwire_kernels.extended import Number
from opwire_kernels.formula import Axes, Evaluate, formula_kernel, larger, total
from opwire_kernels.portable.reduce import reduced_shape
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@formula_kernel(kernel, "jaccard")
def jaccard(
    run: Evaluate, xp: Namespace, x: Array, y: Array, *, axis: Axes, keep_dims: bool
) -> Array:
    def formula(x: Number, y: Number) -> tuple[Number]:
        return (total(xp, abs(x - y), axis) / total(xp, larger(xp, x, y), axis),)

    (distance,) = run(xp, formula, axis, x, y)
    return distance.reshape(reduced_shape(distance.shape, axis, keep_dims))


@kernel("integer_distance", elementwise=True, scratch=24)
def integer_distance(xp: Namespace, x: Array, y: Array) -> Array:
    """The difference may wrap, but is right as an unsigned number."""
    return xp.asarray(xp.maximum(x, y) - xp.minimum(x, y)).view(f"u{x.itemsize}")
