"""The step of RMSProp, Adam and their kin in one pass."""

from opwire_kernels.codegen.tracer import Scalar, where
from opwire_kernels.cpu import formula_blocks  # noqa: F401  # Registers the general kernel.
from opwire_kernels.cpu.codegen import direct
from opwire_kernels.cpu.flags import OUT_OF_RANGE
from opwire_kernels.cpu.table import kernel
from opwire_kernels.table import Array, Namespace

_GENERAL = kernel["rms_step"]


@kernel("rms_step", scratch=_GENERAL.scratch, cost=_GENERAL.cost)
def rms_step(xp: Namespace, *arrays: Array, is_under_root: bool) -> Array:
    if direct.is_worthwhile(arrays[0].size):
        outputs, flags = direct.evaluate(_step, arrays, is_under_root=is_under_root)
        if not flags & OUT_OF_RANGE:
            return tuple(outputs)
        del outputs
    return _GENERAL.run(xp, *arrays, is_under_root=is_under_root)


def _step(
    direction: Scalar, x: Scalar, state: Scalar, *rest: Scalar, is_under_root: bool
) -> tuple[Scalar, Scalar]:
    """Rounds as the portable kernel does."""
    decay, weight, size, epsilon, *least = rest
    square = x * x * weight + state * decay
    used = square.apply("maximum", *least) if least else square
    root = (used + epsilon).apply("sqrt") if is_under_root else used.apply("sqrt") + epsilon
    return where((direction == 0) & (root == 0), direction, direction / root) * size, square
