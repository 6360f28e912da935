"""The step that the adaptive optimizers share."""

from opwire.ir import Spec, Value, primitive
from opwire.ir.params import Flag, Floats
from opwire.ir.rules import check_broadcasts, match_shape
from opwire.primitives.arithmetic import maximum
from opwire.primitives.scaling import product, sqrt_fma


@primitive(example={"tensors": [[5, -5], [5, -5], [0, 0], 0.9, 0.1, 0.01, 1e-8]})
def rms_step(
    direction: Floats,
    x: Floats,
    state: Floats,
    decay: Floats,
    weight: Floats,
    size: Floats,
    epsilon: Floats,
    least: Floats | None = None,
    *,
    is_under_root: Flag = False,
) -> list[Spec]:
    """The core of the adaptive updaters, which is right even where a square is out of range.

    With s = decay state + weight x^2, it gives size direction / (sqrt(s) + epsilon), and s. That
    root is of `least` wherever s is less. With `is_under_root`, epsilon is added before the root.
    """
    match_shape("x", x, direction.shape, "direction")
    match_shape("state", state, direction.shape, "direction")
    rates = {"decay": decay, "weight": weight, "size": size, "epsilon": epsilon, "least": least}
    for name, rate in rates.items():
        if rate is not None:
            check_broadcasts(name, rate.shape, direction.shape)
    return [direction.spec] * 2


@rms_step.defformula
def _(
    direction: Value,
    x: Value,
    state: Value,
    least: Value | None,
    is_under_root: bool,
    **rates: Value,
) -> list[Value]:
    kept, weighted = state * rates["decay"], x * rates["weight"]
    inner = rates["epsilon"] if is_under_root else 0
    # Unlike sqrt, this passes on a gradient of 0 at 0, where states start.
    root = sqrt_fma(x, weighted, kept + inner)
    if least is not None:
        root = maximum(sqrt_fma(1, least, inner), root)
    divisor = root if is_under_root else root + rates["epsilon"]
    return [product(direction, rates["size"], over=[divisor]), x * weighted + kept]
