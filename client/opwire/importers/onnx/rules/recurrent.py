"""Rules for ONNX's recurrent layers. Each direction is one scan."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from opwire import ops
from opwire.composites import cells
from opwire.composites.cells import Activation, Lstm, State, Step, check_shapes, pieces, times
from opwire.importers.base import RuleResult, UnsupportedError
from opwire.importers.numerics import widened
from opwire.importers.onnx.rules.table import choice, rule
from opwire.ir import Value
from opwire.ir.rules import check_ndim
from opwire.primitives.arithmetic import clamp

_ACTIVATIONS: dict[str, tuple[Any, ...]] = {
    **{name: (name,) for name in ("relu", "tanh", "sigmoid", "softsign", "softplus")},
    "affine": ("affine", 1.0, 0.0),
    "leakyrelu": ("leaky_relu", 0.01),
    "thresholdedrelu": ("thresholded_relu", 1.0),
    "scaledtanh": ("scaled_tanh", 1.0, 1.0),
    "hardsigmoid": ("hard_sigmoid", 0.2, 0.5),
    "elu": ("elu", 1.0),
}
"""opwire's name for each, and the defaults of the alpha and beta that it takes."""


def _activation(name: str, alphas: Iterator[float], betas: Iterator[float]) -> Activation:
    own, *defaults = choice("the activation", name.lower(), **_ACTIVATIONS)
    numbers = [next(given, n) for given, n in zip((alphas, betas), defaults, strict=False)]
    if own == "hard_sigmoid":
        return lambda x: clamp(numbers[0] * x + numbers[1], 0, 1)
    return cells.activation(own, *numbers)


class _Direction(NamedTuple):
    number: int
    weights: Any
    """The recurrent ones, as [units, gates * units]."""
    biases: Sequence[Any]
    """The input's and the recurrent ones, or nothing."""
    activations: Sequence[Activation]
    clip: float | None

    def clipping(self, place: int) -> Activation:
        function, bound = self.activations[place], self.clip
        return function if bound is None else lambda x: function(clamp(x, -bound, bound))

    @property
    def bias(self) -> Any:
        return self.biases[0] + self.biases[1] if self.biases else None


def _layer(
    tensors: Sequence[Any],
    gates: int,
    usual: Sequence[str],
    make_step: Callable[[_Direction], tuple[Step, Any]],
    *,
    direction: str,
    layout: int = 0,
    hidden_size: int | None = None,
    clip: float | None = None,
    activations: Sequence[bytes] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
) -> RuleResult:
    """`make_step` also gives the bias that goes into the input's projection."""
    dtype = tensors[0].dtype
    x, w, r, b, lengths, *starts = map(_widened, tensors)
    ways = choice("direction", direction, forward=[0], reverse=[1], bidirectional=[0, 1])
    for name, given in ("X", x), ("R", r), *[("an initial state", y) for y in starts]:
        if given is not None:
            check_ndim(name, given, 3, 3)
    if layout:
        x, *starts = (y if y is None else ops.Permute(y, (1, 0, 2)).result for y in (x, *starts))
    count, units = len(ways), hidden_size or r.shape[2]
    rows = times(gates, units)
    check_shapes(W=(w, (count, rows, x.shape[2])), R=(r, (count, rows, units)))
    check_shapes(B=(b, (count, times(2, rows))))
    for start in starts:
        check_shapes(initial_state=(start, (count, x.shape[1], units)))
    if (
        len(names := [x.decode(errors="replace") for x in activations] or [*usual] * count)
        < len(usual) * count
    ):
        raise UnsupportedError(f"it has {len(names)} activations")
    alphas, betas = iter(activation_alpha), iter(activation_beta)
    functions = iter([_activation(name, alphas, betas) for name in names])

    mask = cells.within(lengths, x)
    x, results = cells.masked(x, mask), []
    for k, is_reversed in enumerate(ways):
        biases = () if b is None else pieces(b[k], 2)
        step, bias = make_step(
            _Direction(k, r[k].T, biases, [next(functions) for _ in usual], clip)
        )
        projected = x @ w[k].T if bias is None else x @ w[k].T + bias
        state = tuple([cells.zero_state(projected, gates) if y is None else y[k] for y in starts])
        last, outputs = cells.recur(step, state, projected, mask, bool(is_reversed))
        is_started = None if lengths is None else lengths[:, None] > 0
        results.append([*outputs, *[cells.masked(y, is_started) for y in last]])
    sequences, *lasts = ([*parts] for parts in zip(*results, strict=True))
    whole = ops.Stack(sequences, 1).result
    whole = ops.Permute(whole, (2, 0, 1, 3)).result if layout else whole
    return [y.astype(dtype) for y in (whole, *[ops.Stack(y, layout).result for y in lasts])]


def _widened(x: Any) -> Any:
    return x if x is None else widened(x)


def _padded(tensors: Sequence[Any], count: int) -> list[Any]:
    return [*tensors, *[None] * (count - len(tensors))]


@rule("RNN")
def rnn(*tensors: Any, **attributes: Any) -> RuleResult:
    def make_step(way: _Direction) -> tuple[Step, Any]:
        return cells.elman_step(way.weights, way.clipping(0)), way.bias

    return _layer(_padded(tensors, 6), 1, ["tanh"], make_step, **attributes)


@rule("GRU")
def gru(*tensors: Any, linear_before_reset: int, **attributes: Any) -> RuleResult:
    def make_step(way: _Direction) -> tuple[Step, Any]:
        gate, squash, weights = way.clipping(0), way.clipping(1), pieces(way.weights, 3)

        def step(state: State, row: Value) -> tuple[State, State]:
            (last,), of_x = state, pieces(row, 3)
            if linear_before_reset:
                product = last @ way.weights
                of_last = pieces(product + way.biases[1] if way.biases else product, 3)
            else:
                of_last = last @ weights[0], last @ weights[1]
            update, reset = (gate(of_x[k] + of_last[k]) for k in (0, 1))
            recalled = reset * of_last[2] if linear_before_reset else (reset * last) @ weights[2]
            output = cells.gru_output(update, last, squash(of_x[2] + recalled))
            return (output,), (output,)

        return step, way.biases[0] if way.biases and linear_before_reset else way.bias

    return _layer(_padded(tensors, 6), 3, ["sigmoid", "tanh"], make_step, **attributes)


@rule("LSTM")
def lstm(*tensors: Any, input_forget: int, **attributes: Any) -> RuleResult:
    *others, peepholes = _padded(tensors, 8)

    def make_step(way: _Direction) -> tuple[Step, Any]:
        gates = [] if peepholes is None else pieces(_widened(peepholes)[way.number], 3)
        cell = Lstm(
            "iofc",
            gates and [gates[0], gates[2], gates[1]],
            gate=way.clipping(0),
            candidate=way.clipping(1),
            squash=way.activations[2],
            is_coupled=bool(input_forget),
        )
        return cell.step(way.weights), way.bias

    return _layer(others, 4, ["sigmoid", "tanh", "tanh"], make_step, **attributes)
