"""Loops and branches over Python functions, for a graph's variables and for composites.

Each function is called once, on symbolic tensors, and may use others from outside. Wherever they
take or give a tensor, it may be a tuple, list or dict of tensors, or None.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from opwire.core.convert import typed
from opwire.core.dtypes import INT64, DType
from opwire.core.errors import InvalidArgumentError, Naming, mismatch
from opwire.core.spec import Tensor
from opwire.ir import constant
from opwire.ir.operators import Symbolic
from opwire.ir.tracing import Trace, Tracer
from opwire.primitives import control


def while_loop(
    cond: Callable[..., Any], body: Callable[..., Any], carry: Sequence[Any]
) -> tuple[Any, ...]:
    """`while cond(*carry): carry = body(*carry)`, and then the carry."""
    with Naming("while_loop"):
        if not isinstance(carry, tuple | list):
            raise mismatch("a tuple", carry).within("carry")
        carry = tuple(carry)
        tracer = _tracer_for(carry)

        def step(*given: Any) -> list[Any]:
            result = body(*_rebuilt(carry, given))
            return _like(carry, result if isinstance(result, tuple | list) else (result,), given)

        def test(*given: Any) -> list[Any]:
            if (flag := cond(*_rebuilt(carry, given))) is None:
                raise mismatch("it to give a condition", flag).within("cond")
            return [_tensor(flag)]

        start, stepping = _traced_loop(tracer, step, _leaves(carry), [])
        testing = tracer.trace(test, start)
    results = tracer.apply(control.while_loop, start, {"cond": testing, "body": stepping})
    return tuple(_rebuilt(carry, results))


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any, *, reverse: bool = False
) -> tuple[Any, Any]:
    """`for x in xs: carry, y = step(carry, x)`, and then the carry and the ys, stacked.

    With `reverse` it starts from the last x. Each y is still in the place of its x.
    """
    with Naming("scan"):
        tracer, count, y = _tracer_for((carry, xs)), len(_leaves(carry)), None
        stacks = [_tensor(x) for x in _leaves(xs)]
        if not stacks:
            raise mismatch("a tensor to scan over", xs).within("xs")
        control.scan_length(stacks, 0, len(stacks))

        def flat(*given: Any) -> list[Any]:
            nonlocal y
            result = step(_rebuilt(carry, given[:count]), _rebuilt(xs, given[count:]))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise mismatch("the step to give a carry and a y", result)
            y = result[1]
            return [*_like(carry, result[0], given), *map(_tensor, _leaves(y))]

        rows = control.with_rows(stacks, 0, len(stacks))
        start, trace = _traced_loop(tracer, flat, _leaves(carry), rows)
    attrs = {"num_carries": count, "num_xs": len(stacks), "reverse": reverse}
    results = tracer.apply(control.scan, [*start, *stacks], {"body": trace}, **attrs)
    return _rebuilt(carry, results[:count]), _rebuilt(y, results[count:])


def cond(
    flag: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands) if flag else if_false(*operands)`. Only the one branch runs."""
    with Naming("cond"):
        tracer, tensors = _tracer_for((flag, operands)), [*map(_tensor, _leaves(operands))]
        results: list[Any] = []

        def flat(branch: Callable[..., Any], *given: Any) -> list[Any]:
            results.append(branch(*_rebuilt(operands, given)))
            return [*map(_tensor, _matched(results[0], results[-1], "what if_true gives"))]

        first, second = (tracer.trace(partial(flat, f), tensors) for f in (if_true, if_false))
        for trace, result, other in (first, results[0], second), (second, results[1], first):
            for k, leaf in enumerate(_matched(results[0], result, "")):
                if _adapts(leaf, dtype := other.outputs[k].dtype):
                    trace.outputs[k] = constant(typed(leaf, dtype))
    traces = {"if_true": first, "if_false": second}
    return _rebuilt(results[0], tracer.apply(control.cond, [_tensor(flag), *tensors], traces))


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
    for leaf in _leaves(tree):
        if isinstance(leaf, Symbolic):
            return leaf.tracer() if hasattr(leaf, "tracer") else Tracer()
    raise InvalidArgumentError(
        "expected a graph's variable among the tensors; graph.constant(name, value) makes one"
    )


def _tensor(leaf: Any) -> Tensor:
    return typed(leaf, INT64 if type(leaf) is int else None)


def _adapts(leaf: Any, dtype: DType) -> bool:
    """Whether it is a bare number that can have this dtype."""
    kinds = {int: "iufVc", float: "fVc", complex: "c"}
    return dtype.kind in kinds.get(type(leaf), "")


def _like(carry: Any, result: Any, given: Sequence[Tensor]) -> list[Tensor]:
    """A step's new carries, flat."""
    leaves = zip(_matched(carry, result, "the carry"), given, strict=False)
    return [typed(y, x.dtype) if _adapts(y, x.dtype) else _tensor(y) for y, x in leaves]


def _leaves(tree: Any) -> list[Any]:
    return _matched(tree, tree, "")


def _matched(like: Any, tree: Any, whose: str) -> list[Any]:
    """The tensors in a tree, which must be nested as another is."""
    if _outline(like) != _outline(tree):
        expected, got = (_rebuilt(t, ["tensor"] * len(_leaves(t))) for t in (like, tree))
        raise InvalidArgumentError(f"expected a result like {whose}, {expected}, got {got}")
    if (keys := _outline(like)) is None:
        return [tree]
    return [leaf for key in keys for leaf in _matched(like[key], tree[key], whose)]


def _outline(tree: Any) -> Sequence[Any] | None:
    """The keys of a container, or None for a tensor."""
    if isinstance(tree, dict):
        return sorted(tree, key=repr)
    return range(len(tree or ())) if tree is None or isinstance(tree, tuple | list) else None


def _rebuilt(like: Any, leaves: Sequence[Any] | Iterator[Any]) -> Any:
    leaves = iter(leaves)
    if like is None or (keys := _outline(like)) is None:
        return like if like is None else next(leaves)
    parts = {key: _rebuilt(like[key], leaves) for key in keys}
    if isinstance(like, dict):
        return {key: parts[key] for key in like}
    return getattr(like, "_make", type(like))(parts.values())
