"""Rules for special functions, which give TensorFlow's values at the edges of their domains."""

from collections.abc import Callable
from functools import partial
from math import inf, nan

from opwire import ops
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.tensorflow.rules.table import RULES, rule
from opwire.ops.api.op import Op


def _is_pole(x: Variable) -> Variable:
    return (x <= 0) & (x == ops.Floor(x).result)


@rule("Digamma")
def digamma(x: Variable) -> RuleResult:
    return ops.Select(x == 0, -inf, ops.Select(_is_pole(x), nan, ops.Digamma(x).result).result)


@rule("Polygamma")
def polygamma(n: Variable, x: Variable) -> RuleResult:
    return ops.Select((n % 2 == 0) & _is_pole(x), nan, ops.Polygamma(n, x).result)


def _nan_where_a_is_zero(function: Callable[..., Op], a: Variable, x: Variable) -> Variable:
    return ops.Select(a == 0, nan, function(a, x).result).result


def _zero_where_x_is_zero(function: Callable[..., Op], a: Variable, x: Variable) -> RuleResult:
    return ops.Select(x == 0, 0, _nan_where_a_is_zero(function, a, x))


RULES |= {
    "Igamma": partial(_zero_where_x_is_zero, ops.Igamma),
    "IgammaGradA": partial(_zero_where_x_is_zero, ops.IgammaDerivative),
    "Igammac": partial(_nan_where_a_is_zero, ops.Igammac),
}


@rule("Zeta")
def zeta(x: Variable, q: Variable) -> RuleResult:
    """Where q is at a pole, only an even power has the same limit from both sides."""
    return ops.Select(_is_pole(q) & (x % 2 != 0) & (x != 1), nan, ops.Zeta(x, q).result)
