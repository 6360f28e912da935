"""One step of a recurrent layer, and the loop over time. The importers build on these too.

A step is given its row of the inputs' projection, which is one product outside the loop.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from opwire.composites.activation import hard_sigmoid, sigmoid, softsign
from opwire.composites.control import scan
from opwire.composites.rectifier import elu, leaky_relu, relu, thresholded_relu
from opwire.composites.smooth_rectifier import softplus
from opwire.core.dtypes import INT64
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Shape, Value
from opwire.ir.rules import agree, check_not_negative
from opwire.primitives.arithmetic import clamp
from opwire.primitives.comparison import where
from opwire.primitives.creation import arange
from opwire.primitives.joining import split
from opwire.primitives.shape import size_at, zeros_like
from opwire.primitives.trigonometry import tanh

ActivationName: TypeAlias = Literal[
    "tanh",
    "relu",
    "sigmoid",
    "affine",
    "leaky_relu",
    "thresholded_relu",
    "scaled_tanh",
    "hard_sigmoid",
    "elu",
    "softsign",
    "softplus",
]
Activation: TypeAlias = Callable[[Value], Value]
State: TypeAlias = tuple[Value, ...]
Step: TypeAlias = Callable[[State, Value], tuple[State, State]]
"""From the state and a row of the projection, gives the next state and the step's outputs."""

TAKE_ALPHA = ("affine", "leaky_relu", "thresholded_relu", "scaled_tanh", "elu")
TAKE_BETA = ("affine", "scaled_tanh")


def activation(name: str, alpha: float = 0, beta: float = 0) -> Activation:
    functions: dict[str, Activation] = {
        "tanh": tanh,
        "relu": relu,
        "sigmoid": sigmoid,
        "affine": lambda x: alpha * x + beta,
        "leaky_relu": lambda x: leaky_relu(x, alpha=alpha),
        "thresholded_relu": lambda x: thresholded_relu(x, cutoff=alpha),
        "scaled_tanh": lambda x: alpha * tanh(beta * x),
        "hard_sigmoid": hard_sigmoid,
        "elu": lambda x: elu(x, alpha=alpha),
        "softsign": softsign,
        "softplus": softplus,
    }
    return functions[name]


def pieces(x: Value, count: int) -> State:
    return split.outputs(x, count, axis=-1)


def clipped(name: str, x: Value, bound: float) -> Value:
    """A bound of 0 clips nothing."""
    check_not_negative(name, bound)
    return clamp(x, -bound, bound) if bound else x


class LstmValues(NamedTuple):
    """In the order of TensorFlow's outputs."""

    input_gate: Value
    cell: Value
    forget_gate: Value
    output_gate: Value
    candidate: Value
    squashed_cell: Value
    output: Value


class Lstm(NamedTuple):
    order: str = "ifco"
    """Of the input, forget and output gates and the candidate, in the weights' columns."""
    peepholes: Sequence[Value] = ()
    """For the input, forget and output gates."""
    forget_bias: float = 0
    cell_clip: float = 0
    gate: Activation = sigmoid
    candidate: Activation = tanh
    squash: Activation = tanh
    is_coupled: bool = False
    """The forget gate is 1 minus the input gate."""

    def values(self, sums: Value, cell: Value) -> LstmValues:
        """`sums` has the products of the input and the last output with their weights."""
        parts = dict(zip(self.order, pieces(sums, 4), strict=True))

        def gate(name: str, cell: Value, bias: float = 0) -> Value:
            total = parts[name] + bias if bias else parts[name]
            if self.peepholes:
                total += cell * self.peepholes["ifo".index(name)]
            return self.gate(total)

        admitted, candidate = gate("i", cell), self.candidate(parts["c"])
        kept = 1 - admitted if self.is_coupled else gate("f", cell, self.forget_bias)
        cell = clipped("cell_clip", kept * cell + admitted * candidate, self.cell_clip)
        shown, squashed = gate("o", cell), self.squash(cell)
        return LstmValues(admitted, cell, kept, shown, candidate, squashed, shown * squashed)

    def step(self, weights: Value) -> Step:
        """Its state is the output and the cell."""

        def step(state: State, row: Value) -> tuple[State, State]:
            values = self.values(row + state[0] @ weights, state[1])
            return (values.output, values.cell), (values.output,)

        return step


def elman_step(weights: Value, squash: Activation = tanh) -> Step:
    def step(state: State, row: Value) -> tuple[State, State]:
        output = squash(row + state[0] @ weights)
        return (output,), (output,)

    return step


def gru_output(update: Value, last: Value, candidate: Value) -> Value:
    return update * last + (1 - update) * candidate


def zero_state(projected: Value, gates: int) -> Value:
    """Zeros for a batch of states. The sum only gives them their shape, and is never computed."""
    return zeros_like(pieces(projected.sum(0), gates)[0])


def within(lengths: Value | None, x: Value, from_end: bool = False) -> Value | None:
    """For x of [time, batch, features]: which steps are among each sequence's first or last."""
    if lengths is None:
        return None
    check_shapes(lengths=(lengths, x.shape[1:2]))
    count = size_at(x, 0)
    steps = arange(0, count, dtype=INT64)
    return (count - 1 - steps if from_end else steps)[:, None, None] < lengths.astype(INT64)[
        :, None
    ]


def masked(x: Value, mask: Value | None) -> Value:
    return x if mask is None else where(mask, x, 0)


def recur(
    step: Step, state: State, projected: Value, mask: Value | None = None, reverse: bool = False
) -> tuple[State, State]:
    """The last state, and every step's outputs. A masked step keeps the state, and gives 0."""

    def body(state: State, row: tuple[Value, Value | None]) -> tuple[State, State]:
        new, outputs = step(state, row[0])
        if row[1] is not None:
            new = tuple([where(row[1], y, x) for x, y in zip(state, new, strict=True)])
        return new, outputs

    last, outputs = scan(body, state, (projected, mask), reverse=reverse)
    return last, tuple([masked(y, mask) for y in outputs])


def times(count: int, size: int | None) -> int | None:
    return None if size is None else count * size


def check_shapes(**expected: tuple[Any, Shape]) -> None:
    """Each tensor that is there must have its shape."""
    for name, (tensor, shape) in expected.items():
        if tensor is not None and not agree(tensor.shape, shape):
            raise InvalidArgumentError(
                f"{name}: expected the shape {list(shape)}, got {list(tensor.shape)}"
            )
