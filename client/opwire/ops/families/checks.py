"""Ops that make a run fail, and that tie those checks to the values that they protect."""

from opwire.ops.api import declare
from opwire.primitives.checks import check_numerics, ensure_shape

declare("EnsureShape", ensure_shape, tensorflow="EnsureShape")
declare(
    "CheckNumerics",
    check_numerics,
    tensorflow="CheckNumerics",
    differs="It takes no message, since no tensor holds text; in a graph, the error "
    "names the node.",
)
