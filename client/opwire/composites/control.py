"""Loops and branches over Python functions, for a graph's variables and for the IR's values.

Each function is called once, on symbolic tensors, and may use others from outside. Wherever they
take or give a tensor, it may be a tuple, list or dict of tensors, or None. The `tracer` is by
default that of the tensors.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opwire.core import trees
from opwire.core.convert import typed
from opwire.core.dtypes import INT64, DType
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Tensor
from opwire.ir import constant
from opwire.ir.operators import Symbolic
from opwire.ir.tracing import Trace, Tracer
from opwire.primitives import control


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    carry: Sequence[Any],
    *,
    tracer: Tracer | None = None,
) -> tuple[Any, ...]:
    """`while cond(*carry): carry = body(*carry)`, and then the carry."""
    with Naming("while_loop"):
        if not isinstance(carry, tuple | list):
            raise mismatch("a tuple", carry).within("carry")
        carry = tuple(carry)
        tracer = tracer or _tracer_for(carry)

        def step(*given: Any) -> list[Any]:
            result = body(*trees.rebuilt(carry, given))
            return _like(carry, result if isinstance(result, tuple | list) else (result,), given)

        def test(*given: Any) -> list[Any]:
            if (flag := cond(*trees.rebuilt(carry, given))) is None:
                raise mismatch("it to give a condition", flag).within("cond")
            return [_tensor(flag)]

        start, stepping = _traced_loop(tracer, step, trees.leaves(carry), [])
        testing = tracer.trace(test, start)
    results = tracer.apply(control.while_loop, start, {"cond": testing, "body": stepping})
    return tuple(trees.rebuilt(carry, results))


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any,
    *,
    reverse: bool = False,
    tracer: Tracer | None = None,
) -> tuple[Any, Any]:
    """`for x in xs: carry, y = step(carry, x)`, and then the carry and the ys, stacked.

    With `reverse` it starts from the last x. Each y is still in the place of its x.
    """
    with Naming("scan"):
        tracer, count, y = tracer or _tracer_for((carry, xs)), len(trees.leaves(carry)), None
        stacks = [_tensor(x) for x in trees.leaves(xs)]
        if not stacks:
            raise mismatch("a tensor to scan over", xs).within("xs")
        control.scan_length(stacks, 0, len(stacks))

        def flat(*given: Any) -> list[Any]:
            nonlocal y
            result = step(trees.rebuilt(carry, given[:count]), trees.rebuilt(xs, given[count:]))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise mismatch("the step to give a carry and a y", result)
            y = result[1]
            return [*_like(carry, result[0], given), *map(_tensor, trees.leaves(y))]

        rows = control.with_rows(stacks, 0, len(stacks))
        start, trace = _traced_loop(tracer, flat, trees.leaves(carry), rows)
    attrs = {"num_carries": count, "num_xs": len(stacks), "reverse": reverse}
    results = tracer.apply(control.scan, [*start, *stacks], {"body": trace}, **attrs)
    return trees.rebuilt(carry, results[:count]), trees.rebuilt(y, results[count:])


def cond(
    flag: Any,
    if_true: Callable[..., Any],
    if_false: Callable[..., Any],
    *operands: Any,
    tracer: Tracer | None = None,
) -> Any:
    """`if_true(*operands) if flag else if_false(*operands)`. Only the one branch runs."""
    with Naming("cond"):
        tracer = tracer or _tracer_for((flag, operands))
        tensors = [*map(_tensor, trees.leaves(operands))]
        results: list[Any] = []

        def flat(branch: Callable[..., Any], *given: Any) -> list[Any]:
            results.append(branch(*trees.rebuilt(operands, given)))
            return [*map(_tensor, trees.matched(results[0], results[-1], "what if_true gives"))]

        first, second = (tracer.trace(partial(flat, f), tensors) for f in (if_true, if_false))
        for trace, result, other in (first, results[0], second), (second, results[1], first):
            for k, leaf in enumerate(trees.matched(results[0], result, "")):
                if _adapts(leaf, dtype := other.outputs[k].dtype):
                    trace.outputs[k] = constant(typed(leaf, dtype))
    traces = {"if_true": first, "if_false": second}
    return trees.rebuilt(results[0], tracer.apply(control.cond, [_tensor(flag), *tensors], traces))


def _traced_loop(
    tracer: Tracer, step: Callable[..., list[Any]], leaves: list[Any], rows: Sequence[Tensor]
) -> tuple[list[Tensor], Trace]:
    """The first carries and the body. A bare number takes the dtype that a step gives it."""
    start = [*map(_tensor, leaves)]
    trace = tracer.trace(step, [*start, *rows])
    dtypes = [y.dtype for y in trace.outputs]
    if changed := [
        k for k, x in enumerate(leaves) if dtypes[k] != start[k].dtype and _adapts(x, dtypes[k])
    ]:
        for k in changed:
            start[k] = typed(leaves[k], dtypes[k])
        with Naming("called again, since a bare number in the carry took another dtype"):
            trace = tracer.trace(step, [*start, *rows])
    return start, trace


def _tracer_for(tree: Any) -> Tracer:
    for leaf in trees.leaves(tree):
        if isinstance(leaf, Symbolic):
            return leaf.tracer() if hasattr(leaf, "tracer") else Tracer()
    raise InvalidArgumentError(
        "expected a graph's variable among the tensors, or an opwire.array; "
        "graph.constant(name, value) makes a variable"
    )


def _tensor(leaf: Any) -> Tensor:
    return typed(leaf, INT64 if type(leaf) is int else None)


def _adapts(leaf: Any, dtype: DType) -> bool:
    """Whether it is a bare number that can have this dtype."""
    kinds = {int: "iufVc", float: "fVc", complex: "c"}
    return dtype.kind in kinds.get(type(leaf), "")


def _like(carry: Any, result: Any, given: Sequence[Tensor]) -> list[Tensor]:
    """A step's new carries, flat."""
    leaves = zip(trees.matched(carry, result, "the carry"), given, strict=False)
    return [typed(y, x.dtype) if _adapts(y, x.dtype) else _tensor(y) for y, x in leaves]
