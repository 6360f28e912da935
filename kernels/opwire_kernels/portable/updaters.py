"""The step of the optimizers that divide by the root of a running mean square."""

from opwire_kernels.extended import Number, sqrt
from opwire_kernels.formula import Evaluate, formula_kernel, larger, ratio
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@formula_kernel(kernel, "rms_step")
def rms_step(run: Evaluate, xp: Namespace, *arrays: Array, is_under_root: bool) -> Array:
    def formula(direction: Number, x: Number, state: Number, *rest: Number) -> tuple[Number, ...]:
        decay, weight, size, epsilon, *least = rest
        square = x * x
        square *= weight
        square += state * decay
        used = larger(xp, square, *least) if least else square
        root = sqrt(xp, used + epsilon if is_under_root else used)
        if not is_under_root:
            root += epsilon
        update = ratio(xp, direction, root)
        update *= size
        return update, square

    return run(xp, formula, (), *arrays)
