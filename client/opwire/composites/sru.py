"""The simple recurrent unit (SRU). Its recurrence is linear, so it needs no loop."""

from collections.abc import Sequence
from typing import NamedTuple

from opwire.autodiff.pullback import fitted, pullback, pullback_of_all
from opwire.composites.activation import sigmoid
from opwire.composites.cells import State, check_shapes, pieces, times
from opwire.composites.recurrent import example, swapped
from opwire.core.errors import mismatch
from opwire.ir import Value, composite
from opwire.ir.params import Floats
from opwire.ir.rules import check_ndim
from opwire.primitives.joining import concat
from opwire.primitives.scan import linear_scan
from opwire.primitives.shape import broadcast_as, permute, zeros_like
from opwire.primitives.trigonometry import tanh

_ONE = 1, 1
_LAYER = (1, 1, 2), (3, 1), (2,), _ONE
_BOTH_WAYS = (2, 1, 2), (2, 6), (4,), (1, 2)


class _Gates(NamedTuple):
    """All that does not depend on the cell. A layer's have the time as their first axis."""

    x: Value
    candidate: Value
    forget: Value
    reset: Value
    mask: Value | None = None

    def cell(self, previous: Value) -> Value:
        return self.forget * previous + (1 - self.forget) * self.candidate

    def output(self, cell: Value) -> Value:
        squashed = tanh(cell) if self.mask is None else tanh(cell) * self.mask
        return self.reset * squashed + (1 - self.reset) * self.x

    def outputs_and_cells(self, c0: Value, ways: Sequence[bool]) -> State:
        cells = _running(self.forget, (1 - self.forget) * self.candidate, c0, ways)[1]
        return self.output(cells), cells

    def gradients(
        self, inputs: State, cells: Value, dldc: Value, dldh: Value, ways: Sequence[bool]
    ) -> list[Value]:
        """From the cells as they are given. The last of the inputs is c0."""
        c0, outputs = inputs[-1], self.output(cells)
        (direct,), dldc = pullback(outputs, [cells], dldh=dldh), fitted("dldc", dldc, c0)
        later = _running(self.forget, self.forget * direct, dldc, [not way for way in ways])[0]
        parts = zip(pieces(c0, len(ways)), pieces(cells, len(ways)), ways, strict=True)
        previous, _, last = _joined([_around(_with_start(*part), part[-1]) for part in parts])
        results = outputs, self.cell(previous), last
        return pullback_of_all(results, inputs, dldh=dldh, cells=direct + later, dldc=dldc)


def _gates(x: Value, sums: Sequence[Value], b: Value, mask: Value | None = None) -> _Gates:
    """ND4J also takes the biases as one row."""
    check_shapes(b=(b, (*[1] * (b.ndim == 2), times(2, x.shape[-1]))))
    biases = pieces(b[0] if b.ndim == 2 else b, 2)
    return _Gates(x, sums[0], sigmoid(sums[1] + biases[0]), sigmoid(sums[2] + biases[1]), mask)


def _running(factors: Value, terms: Value, start: Value, ways: Sequence[bool]) -> State:
    """A linear recurrence before each step and after it.

    The features have equal shares in the ways, each of which is true if it runs backwards.
    """
    shares = zip(*[pieces(y, len(ways)) for y in (factors, terms, start)], ways, strict=True)
    parts = []
    for factors, terms, start, reverse in shares:
        pair = _with_start(zeros_like(start), factors, reverse), _with_start(start, terms, reverse)
        parts.append(_around(linear_scan(*pair, reverse=reverse, axis=0), reverse)[:2])
    return _joined(parts)


def _with_start(start: Value, steps: Value, reverse: bool) -> Value:
    return concat([steps, start[None]] if reverse else [start[None], steps], axis=0)


def _around(states: Value, reverse: bool) -> State:
    """Of states that include the start: those before each step, those after, and the last."""
    return (
        (states[1:], states[:-1], states[0]) if reverse else (states[:-1], states[1:], states[-1])
    )


def _joined(parts: Sequence[State]) -> State:
    return tuple([concat(shares, axis=-1) for shares in zip(*parts, strict=True)])


@composite(name="sruCell", example=example(_ONE, _ONE, (1, 3), (2,)))
def sru_cell(x: Floats, c: Floats, w: Floats, b: Floats) -> State:
    """One step of an SRU: the output and the cell.

    The columns of w are for the candidate, the forget gate and the reset gate. b is for the gates.
    """
    check_ndim("x", x, 2, 2)
    check_shapes(c=(c, x.shape), w=(w, (x.shape[1], times(3, x.shape[1]))))
    gates = _gates(x, pieces(x @ w, 3), b)
    return gates.output(cell := gates.cell(c)), cell


def _check_one_way(x: Value, w: Value, c0: Value, mask: Value | None) -> None:
    check_ndim("x", x, 3, 3)
    check_shapes(w=(w, (times(3, x.shape[1]), x.shape[1])))
    check_shapes(c0=(c0, x.shape[:2]), mask=(mask, x.shape[:2]))


def _one_way(x: Value, w: Value, b: Value, mask: Value | None) -> _Gates:
    """w may have a matrix for each sequence."""
    x = (x if mask is None else x * mask[..., None]).mT
    return _gates(swapped(x), pieces(swapped(x @ w.mT), 3), b)


@composite(example=example(*_LAYER))
def sru(x: Floats, w: Floats, b: Floats, c0: Floats, mask: Floats | None = None) -> list[Value]:
    """An SRU's output and cell at every step of x, which is [batch, features, time].

    w is SRUCell's, transposed. The mask multiplies x at every step.
    """
    _check_one_way(x, w, c0, mask)
    return [permute(y, (1, 2, 0)) for y in _one_way(x, w, b, mask).outputs_and_cells(c0, [False])]


def _repeated(w: Value, x: Value) -> Value:
    """A copy of w for each index of x's first axis. The product is only there for its shape."""
    return broadcast_as(w, x.sum((1, 2), keep_dims=True) * w)


@composite(example=example(*_LAYER, _LAYER[0], _ONE, _LAYER[0]))
def sru_bp(
    x: Floats,
    w: Floats,
    b: Floats,
    c0: Floats,
    c: Floats,
    dldc: Floats,
    dldh: Floats,
    mask: Floats | None = None,
) -> list[Value]:
    """Gradients of SRU's inputs, from its cells and the gradients of the last cell and the outputs.

    That of w has a matrix for each sequence, and that of b is one row.
    """
    _check_one_way(x, w, c0, mask)
    check_shapes(c=(c, x.shape), dldh=(dldh, x.shape))
    w, (c, dldh) = _repeated(w, x), (permute(y, (2, 0, 1)) for y in (c, dldh))
    dx, dw, db, dc0 = _one_way(x, w, b, mask).gradients((x, w, b, c0), c, dldc, dldh, [False])
    return [dx, dw, db if b.ndim == 2 else db[None], dc0]


def _check_both_ways(x: Value, w: Value, c0: Value, mask: Value | None) -> None:
    check_ndim("x", x, 3, 3)
    if (x.shape[2] or 0) % 2:
        raise mismatch("an even number of features", x.shape[2]).within("x")
    check_shapes(w=(w, (x.shape[2], times(3, x.shape[2]))))
    check_shapes(c0=(c0, x.shape[1:]), mask=(mask, x.shape[1:]))


def _both_ways(x: Value, w: Value, b: Value, mask: Value | None) -> _Gates:
    """w may have a matrix for each step."""
    x = x if mask is None else x * mask
    projected = x @ w
    return _gates(x, [projected[..., k::3] for k in range(3)], b, mask)


@composite(example=example(*_BOTH_WAYS))
def sru_bi(x: Floats, w: Floats, b: Floats, c0: Floats, mask: Floats | None = None) -> State:
    """An SRU on x of [time, batch, features], whose second half of the features runs backwards.

    w has three columns in turn for each feature. The mask multiplies x and the squashed cell.
    """
    _check_both_ways(x, w, c0, mask)
    return _both_ways(x, w, b, mask).outputs_and_cells(c0, [False, True])


@composite(example=example(*_BOTH_WAYS, _BOTH_WAYS[0], (1, 2), _BOTH_WAYS[0]))
def sru_bi_bp(
    x: Floats,
    w: Floats,
    b: Floats,
    c0: Floats,
    c: Floats,
    dldc: Floats,
    dldh: Floats,
    mask: Floats | None = None,
) -> list[Value]:
    """SRUBp for SRUBi. The gradient of w has a matrix for each step."""
    _check_both_ways(x, w, c0, mask)
    check_shapes(c=(c, x.shape))
    w = _repeated(w, x)
    return _both_ways(x, w, b, mask).gradients((x, w, b, c0), c, dldc, dldh, [False, True])
