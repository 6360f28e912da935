"""Loops and branches: the ops whose attributes are bodies. `composites/control.py` traces them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from opwire.core.errors import InvalidArgumentError, Naming, OpwireError, mismatch
from opwire.core.spec import Shape, Tensor, describe, spec_like
from opwire.ir import Spec, spec_of
from opwire.ir.body import Body
from opwire.ir.definition import control
from opwire.ir.node import parameter
from opwire.ir.params import Anything, Count, Flag, Subgraph
from opwire.ir.rules import check_like, match_shape
from opwire.ir.signature import check_count


def _body(inputs: str, name: str, *tensors: Any, outputs: int = 1) -> dict[str, Any]:
    """The JSON of a body with one op, for the catalogue's examples."""
    op = {"name": name, "tensors": list(tensors), "outputs": ["y"]}
    return {"inputs": inputs.split(), "ops": [op], "outputs": ["y"] * outputs}


@control(
    example={
        "args": {"cond": _body("n", "less", "n", 10), "body": _body("n", "multiply", "n", 2)},
        "tensors": [1],
    }
)
def while_loop(
    operands: Sequence[Anything],
    *,
    cond: Subgraph,
    body: Subgraph,
    num_carries: Count | None = None,
) -> list[Spec]:
    """The first operands, after `body` has replaced them for as long as `cond` gives true.

    Both are given every operand. Outputs of `body` beyond the first `num_carries` are stacked.
    """
    carries = len(body.outputs) if num_carries is None else num_carries
    if not carries:
        raise InvalidArgumentError("body: expected it to give at least one carry, got none")
    with Naming("cond"):
        _fitted(cond, operands)
        if len(cond.outputs) != 1:
            raise InvalidArgumentError(f"expected one output, got {len(cond.outputs)}")
        check_flag(cond.outputs[0])
    return _loop_outputs(body, operands, carries, None)


@control(
    example={
        "args": {"body": _body("total x", "add", "total", "x", outputs=2)},
        "tensors": [0, [1, 2, 3]],
    }
)
def scan(
    operands: Sequence[Anything],
    *,
    body: Subgraph,
    num_carries: Count = 1,
    num_xs: Count = 1,
    reverse: Flag = False,
) -> list[Spec]:
    """The carries after a step of `body` for each row of the xs, and its other outputs, stacked.

    The operands are the carries, the xs, and then any that every step is given whole.
    """
    length = scan_length(operands, num_carries, num_xs)
    return _loop_outputs(body, with_rows(operands, num_carries, num_xs), num_carries, length)


@control(
    example={
        "args": {"if_true": _body("x", "square", "x"), "if_false": _body("x", "neg", "x")},
        "tensors": [True, [1, 2, 3]],
    }
)
def cond(operands: Sequence[Anything], *, if_true: Subgraph, if_false: Subgraph) -> list[Spec]:
    """One branch's outputs. The first operand chooses it, and the others are given to it."""
    flag, *rest = operands
    with Naming("operands[0]"):
        check_flag(flag)
    with Naming("if_true"):
        firsts = _outputs(if_true, _fitted(if_true, rest))
    with Naming("if_false"):
        seconds = _outputs(if_false, _fitted(if_false, rest))
        if len(firsts) != len(seconds):
            raise mismatch(f"the {len(firsts)} output(s) that if_true gives", len(seconds))
        for k, (x, y) in enumerate(zip(firsts, seconds, strict=True)):
            if (x.dtype, x.ndim) != (y.dtype, y.ndim):
                raise InvalidArgumentError(
                    f"output {k}: expected the dtype and rank that if_true gives, "
                    f"{describe(x)}, got {describe(y)}"
                )
    check_count("outputs", len(firsts))
    return [
        spec_of(either(x.shape, y.shape), x.dtype) for x, y in zip(firsts, seconds, strict=True)
    ]


def either(first: Shape, second: Shape) -> Shape:
    """What is known of a shape that is one of these two."""
    return tuple([m if m == n else None for m, n in zip(first, second, strict=True)])


def check_flag(flag: Tensor) -> None:
    if not set(flag.shape) <= {1, None}:
        raise InvalidArgumentError(f"expected a condition of one element, got {describe(flag)}")


def scan_length(operands: Sequence[Tensor], carries: int, count: int) -> int | None:
    """How many rows the xs have."""
    if not 0 < count <= len(operands) - carries:
        expected = f"from 1 to the {max(len(operands) - carries, 0)} operands after the carries"
        raise mismatch(expected, count).within("num_xs")
    xs = operands[carries : carries + count]
    lengths = {x.shape[:1] for x in xs} - {(None,)}
    if len(lengths) > 1 or () in lengths:
        got = ", ".join(map(describe, xs))
        raise InvalidArgumentError(f"expected xs with the same number of rows, got {got}")
    return lengths.pop()[0] if lengths else None


def with_rows(operands: Sequence[Tensor], carries: int, count: int) -> list[Spec]:
    """The specs of what one step of a scan is given."""
    is_xs = range(carries, carries + count)
    return [spec_of(x.shape[k in is_xs :], x.dtype) for k, x in enumerate(operands)]


def _loop_outputs(
    body: Body, arguments: Sequence[Tensor], carries: int, length: int | None
) -> list[Spec]:
    """A carry keeps its shape, except along dimensions that the body's parameter leaves unknown."""
    with Naming("body"):
        specs = _fitted(body, arguments)
        check_count("outputs", len(body.outputs))
        if carries > min(len(specs), len(body.outputs)):
            raise InvalidArgumentError(
                f"expected an input and an output for each of {carries} carries, "
                f"got {len(specs)} and {len(body.outputs)}"
            )
        for k, (y, x) in enumerate(zip(body.outputs[:carries], body.parameters, strict=False)):
            with Naming(f"carry {k}"):
                check_like(y, x)
    outputs = _outputs(body, specs)
    if any(either(specs[k].shape, outputs[k].shape) != specs[k].shape for k in range(carries)):
        specs, outputs = [x.spec for x in body.parameters], [y.spec for y in body.outputs]
    return [*specs[:carries], *[spec_of((length, *y.shape), y.dtype) for y in outputs[carries:]]]


def _fitted(body: Body, arguments: Sequence[Tensor]) -> list[Spec]:
    """Check the arguments against the parameters, and give all that either knows of each."""
    if len(arguments) != len(body.parameters):
        raise InvalidArgumentError(f"expected {len(arguments)} inputs, got {len(body.parameters)}")
    specs = []
    for k, (x, own) in enumerate(zip(arguments, body.parameters, strict=True)):
        with Naming(f"input {k}"):
            check_like(x, own)
        specs.append(spec_of(match_shape("", x, own.shape, ""), x.dtype))
    return specs


def _outputs(body: Body, specs: Sequence[Spec]) -> list[Spec]:
    """A body that cannot take these shapes may never run, so only the run refuses it."""
    outputs: Sequence[Tensor] = body.outputs
    if any(spec.shape != x.shape for spec, x in zip(specs, body.parameters, strict=True)):
        with suppress(OpwireError):
            outputs = body.apply(map(parameter, specs))
    return [*map(spec_like, outputs)]
