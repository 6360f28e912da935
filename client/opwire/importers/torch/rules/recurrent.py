"""The rule for RNN, LSTM and GRU layers. Each direction of each layer is one scan.

PyTorch traces these step by step, which is slow and fixes the number of steps. So a trace records
an op of ours in their place, of which PyTorch knows only the shapes.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from opwire.composites import cells
from opwire.composites.activation import sigmoid
from opwire.composites.cells import Lstm, State, Step, pieces
from opwire.importers.torch.rules.layers import linear
from opwire.importers.torch.rules.random import dropped
from opwire.importers.torch.rules.shape import transposed
from opwire.importers.torch.rules.table import rule
from opwire.ir import Value
from opwire.primitives.casting import widened
from opwire.primitives.joining import concat, stack
from opwire.primitives.trigonometry import tanh

torch.library.define(
    "opwire::recurrent",
    "(str kind, Tensor x, Tensor[] starts, Tensor[] weights, bool has_biases, int layers, "
    "float dropout, bool train, bool bidirectional, bool batch_first) -> Tensor[]",
)


def _shapes(kind: str, x: Any, starts: Sequence[Any], *settings: Any) -> list[Any]:
    width = starts[0].shape[-1] * (2 if settings[-2] else 1)
    return [x.new_empty((*x.shape[:2], width)), *[y.new_empty(y.shape) for y in starts]]


torch.library.register_fake("opwire::recurrent", _shapes)


def _stand_in(kind: str, x: Any, starts: Any, weights: Any, *settings: Any) -> Any:
    if not isinstance(settings[0], bool):  # The other overload, which has one more tensor.
        raise NotImplementedError("opwire does not import a PackedSequence")
    starts = [starts] if torch.is_tensor(starts) else starts
    return tuple(torch.ops.opwire.recurrent(kind, x, starts, weights, *settings))


STAND_INS = {
    getattr(torch, kind): partial(_stand_in, kind)
    for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu")
}


def _step(kind: str, weights: Value, bias: Value | None, projection: Sequence[Value]) -> Step:
    def step(state: State, row: Value) -> tuple[State, State]:
        recalled, cell = linear(state[0], weights, bias), state[1:]
        if kind == "lstm":
            values = Lstm().values(row + recalled, state[1])
            output, cell = values.output, (values.cell,)
            output = linear(output, projection[0], None) if projection else output
        elif kind == "gru":
            of_x, of_last = pieces(row, 3), pieces(recalled, 3)
            reset, update = (sigmoid(of_x[k] + of_last[k]) for k in (0, 1))
            output = cells.gru_output(update, state[0], tanh(of_x[2] + reset * of_last[2]))
        else:
            output = cells.activation(kind.removeprefix("rnn_"))(row + recalled)
        return (output, *cell), (output,)

    return step


@rule("opwire.recurrent")
def recurrent(
    kind: str,
    x: Value,
    starts: Sequence[Value],
    weights: Sequence[Value],
    has_biases: bool,
    layers: int,
    dropout_rate: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> list[Value]:
    ways = [False, True] if is_bidirectional else [False]
    count, lasts = len(weights) // (layers * len(ways)), list[State]()
    x = widened(transposed(x, 0, 1) if is_batch_first else x)
    for layer in range(layers):
        x, sequences = dropped(x, dropout_rate, is_training and layer > 0), list[Value]()
        for is_reversed in ways:
            k = len(lasts)
            of_input, of_state, *others = map(widened, weights[k * count : (k + 1) * count])
            biases: Sequence[Value | None] = others[:2] if has_biases else [None, None]
            step = _step(kind, of_state, biases[1], others[2 * has_biases :])
            state = tuple([widened(y[k]) for y in starts])
            last, outputs = cells.recur(
                step, state, linear(x, of_input, biases[0]), None, is_reversed
            )
            lasts.append(last)
            sequences += outputs
        x = concat(sequences, -1)
    return [transposed(x, 0, 1) if is_batch_first else x, *map(stack, zip(*lasts, strict=True))]
