"""Gradients, compilation, loops and branches of Python functions.

They load `opwire.array` only once they are used with it, which keeps `import opwire` quick.
Wherever they take or give a tensor, it may be a tuple, named tuple, list or dict of them, or None.
"""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from opwire.composites import control

P = ParamSpec("P")
R = TypeVar("R")


def value_and_grad(
    function: Callable[P, Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[P, tuple[Any, Any]]:
    """A function of arrays that gives both this one's result and what `grad` would."""
    from opwire.array._gradients import differentiated

    @wraps(function, updated=())
    def with_gradients(*args: P.args, **named: P.kwargs) -> tuple[Any, Any]:
        return differentiated(function, args, named, argnums, has_aux)

    return with_gradients


def grad(
    function: Callable[P, Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[P, Any]:
    """The gradient of a function of arrays that gives one real number.

    It is taken by the positional argument that `argnums` names, or by a tuple of them. With
    `has_aux` the function gives `(number, aux)`, and the new one gives `(gradient, aux)`.
    """
    with_gradients = value_and_grad(function, argnums, has_aux=has_aux)

    @wraps(function, updated=())
    def gradient(*args: P.args, **named: P.kwargs) -> Any:
        result, gradients = with_gradients(*args, **named)
        return (gradients, result[1]) if has_aux else gradients

    return gradient


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """The same function of arrays, whose Python code runs once for each set of shapes and dtypes.

    Arguments that are not arrays, Python's numbers among them, are traced once for each value.
    """
    from opwire.array._jit import Traces

    traces = Traces(function)

    @wraps(function, updated=())
    def jitted(*args: P.args, **named: P.kwargs) -> R:
        result: R = traces.call(args, named)
        return result

    return jitted


def while_loop(
    cond: Callable[..., Any], body: Callable[..., Any], carry: Sequence[Any]
) -> tuple[Any, ...]:
    """`while cond(*carry): carry = body(*carry)`, and then the carry."""
    result: tuple[Any, ...] = _run(control.while_loop, cond, body, carry)
    return result


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any, *, reverse: bool = False
) -> tuple[Any, Any]:
    """`for x in xs: carry, y = step(carry, x)`, and then the carry and the ys, stacked.

    With `reverse` it starts from the last x. Each y is still in the place of its x.
    """
    result: tuple[Any, Any] = _run(control.scan, step, carry, xs, reverse=reverse)
    return result


def cond(
    flag: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if flag else if_false(*operands)`. Only the one branch runs."""
    return _run(control.cond, flag, if_true, if_false, *operands)


def _run(loop: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if "opwire.array" not in sys.modules:  # Then there are no arrays, but only a graph's variables.
        return loop(*args, **named)
    from opwire.array._control import run

    return run(loop, args, named)
