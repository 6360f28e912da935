"""Ops that make a run fail, and that tie those checks to the values that they protect."""

from opwire.ops.api.declare import declare
from opwire.primitives.checks import (
    after,
    check_numerics,
    check_true,
    ensure_shape,
    prevent_gradient,
)

declare("CheckTrue", check_true)
declare("After", after)
declare("PreventGradient", prevent_gradient)
declare("EnsureShape", ensure_shape, tensorflow="EnsureShape")
declare(
    "CheckNumerics",
    check_numerics,
    tensorflow="CheckNumerics",
    differs="It takes no message, since no tensor holds text; in a graph, the error names the "
    "node.",
)
