"""ND4J's general LSTM: either direction or both, any activations, and sequences of any lengths."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

from opwire.autodiff.pullback import pullback, pullback_of_all
from opwire.composites.cells import (
    ActivationName,
    Lstm,
    State,
    activation,
    check_shapes,
    masked,
    pieces,
    recur,
    times,
    within,
    zero_state,
)
from opwire.composites.lstm import TO_TIME_MAJOR, from_time_major
from opwire.composites.recurrent import example
from opwire.core.errors import InvalidArgumentError
from opwire.ir import Shape, Value, composite
from opwire.ir.params import Flag, Floats, Indices, Scalar
from opwire.ir.rules import check_ndim
from opwire.primitives.joining import concat, stack
from opwire.primitives.shape import permuted, zeros_like

F = TypeVar("F", bound=Callable[..., Any])

Layout: TypeAlias = Literal["tns", "nts", "nst", "t2ns"]
Direction: TypeAlias = Literal["fwd", "bwd", "bidir_sum", "bidir_concat", "bidir_extra_dim"]

_STEPS, _ONE, _WEIGHTS = (2, 1, 1), (1, 1), (1, 4)


def _cell(
    wp: Value | None,
    *,
    gate_act: ActivationName = "sigmoid",
    cell_act: ActivationName = "tanh",
    out_act: ActivationName = "tanh",
    cell_clip: Scalar = 0,
    gate_alpha: Scalar = 0,
    gate_beta: Scalar = 0,
    cell_alpha: Scalar = 0,
    cell_beta: Scalar = 0,
    out_alpha: Scalar = 0,
    out_beta: Scalar = 0,
) -> Lstm:
    return Lstm(
        peepholes=() if wp is None else pieces(wp, 3),
        cell_clip=cell_clip,
        gate=activation(gate_act, gate_alpha, gate_beta),
        candidate=activation(cell_act, cell_alpha, cell_beta),
        squash=activation(out_act, out_alpha, out_beta),
    )


def _with_cell_args(function: F) -> F:
    """Spells out the function's `**cell_args` in its signature, from which an op's is read."""
    *own, _ = inspect.signature(function).parameters.values()
    _, *shared = inspect.signature(_cell).parameters.values()
    function.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return function


def _check_weights(x: Value, leading: Shape, batch: Shape, **given: Value | None) -> None:
    assert given["wr"] is not None
    check_ndim("wr", given["wr"], len(leading) + 2, len(leading) + 2)
    columns = times(4, units := given["wr"].shape[-2])
    shapes = {"wx": (x.shape[-1], columns), "wr": (units, columns), "b": (columns,)}
    expected = shapes | {"h0": (*batch, units), "c0": (*batch, units), "wp": (times(3, units),)}
    check_shapes(**{name: (y, (*leading, *expected[name])) for name, y in given.items()})


@composite(name="lstmLayerCell", example=example(_ONE, _WEIGHTS, _WEIGHTS, _ONE, _ONE))
@_with_cell_args
def lstm_layer_cell(
    x: Floats,
    wx: Floats,
    wr: Floats,
    b: Floats | None,
    h0: Floats,
    c0: Floats,
    wp: Floats | None = None,
    *,
    has_biases: Flag = False,
    has_ph: Flag = False,
    **cell_args: Any,
) -> State:
    """One step of LSTMLayer: the output and the cell. x is a batch of vectors, or one."""
    check_ndim("x", x, 1, 2)
    _check_weights(x, (), x.shape[:-1], wx=wx, wr=wr, b=b, h0=h0, c0=c0, wp=wp)
    return _cell(wp, **cell_args).step(wr)((h0, c0), x @ wx if b is None else x @ wx + b)[0]


@composite(name="lstmLayerCellBp", example=example(_ONE, _WEIGHTS, _WEIGHTS, _ONE, _ONE, _ONE))
@_with_cell_args
def lstm_layer_cell_bp(
    x: Floats,
    wx: Floats,
    wr: Floats,
    b: Floats | None,
    h0: Floats,
    c0: Floats,
    wp: Floats | None,
    dldh: Floats,
    *,
    has_biases: Flag = False,
    has_ph: Flag = False,
    **cell_args: Any,
) -> list[Value]:
    """Gradients of LSTMLayerCell's inputs, given that of its output."""
    inputs = x, wx, wr, b, h0, c0, wp
    return pullback(lstm_layer_cell.function(*inputs, **cell_args)[0], inputs, dldh=dldh)


def _layer(
    x: Value,
    lengths: Value | None,
    layout: str,
    direction: str,
    cell_args: dict[str, Any],
    **given: Value | None,
) -> State:
    """Every step's output, and the last output and cell."""
    check_ndim("x", x, 3, 3)
    if direction == "bidir_extra_dim" and layout != "t2ns":
        raise InvalidArgumentError("data_format: expected t2ns for bidir_extra_dim")
    layout = layout.replace("2", "")
    x, is_double = permuted(x, TO_TIME_MAJOR[layout]), direction.startswith("bidir")
    _check_weights(x, (2,) * is_double, x.shape[1:2], **given)
    mask = within(lengths, x, from_end=direction == "bwd")
    x, is_started = masked(x, mask), None if lengths is None else lengths[:, None] >= 1

    def run(reverse: bool, wx: Any, wr: Any, b: Any, h0: Any, c0: Any, wp: Any) -> State:
        projected = x @ wx if b is None else x @ wx + b
        start = tuple([zero_state(projected, 4) if y is None else y for y in (h0, c0)])
        last, outputs = recur(_cell(wp, **cell_args).step(wr), start, projected, mask, reverse)
        return *outputs, *[masked(y, is_started) for y in last]

    if not is_double:
        outputs, *last = run(direction == "bwd", **given)
        return from_time_major(outputs, layout), *last
    sides = [{name: y if y is None else y[k] for name, y in given.items()} for k in (0, 1)]
    both, *pairs = zip(run(False, **sides[0]), run(True, **sides[1]), strict=True)
    if direction == "bidir_extra_dim":
        return stack(both, 1), *map(stack, pairs)
    joined = both[0] + both[1] if direction == "bidir_sum" else concat(both, axis=2)
    return from_time_major(joined, layout), *map(stack, pairs)


@composite(name="lstmLayer", example=example(_STEPS, _WEIGHTS, _WEIGHTS))
@_with_cell_args
def lstm_layer(
    x: Floats,
    wx: Floats,
    wr: Floats,
    b: Floats | None = None,
    seq_len: Indices | None = None,
    h0: Floats | None = None,
    c0: Floats | None = None,
    wp: Floats | None = None,
    *,
    data_format: Layout = "tns",
    direction_mode: Direction = "fwd",
    has_biases: Flag = False,
    has_seq_len: Flag = False,
    has_init_h: Flag = False,
    has_init_c: Flag = False,
    has_ph: Flag = False,
    ret_full_seq: Flag = True,
    ret_last_h: Flag = False,
    ret_last_c: Flag = False,
    **cell_args: Any,
) -> list[Value]:
    """An LSTM's output at every step, its last output and its last cell, as the `ret_` flags ask.

    In `data_format`, t is the time, n the batch and s the features. The columns are for the input
    gate, the forget gate, the candidate and the output gate, and wp has the peepholes. With two
    directions, the weights and states have a first axis of 2. Outputs outside `seq_len` are 0. It
    counts from the start, except that for `bwd` it counts from the end.
    """
    flags = ret_full_seq, ret_last_h, ret_last_c
    if not any(flags):
        raise InvalidArgumentError("expected one of ret_full_seq, ret_last_h and ret_last_c")
    given = {"wx": wx, "wr": wr, "b": b, "h0": h0, "c0": c0, "wp": wp}
    outputs = _layer(x, seq_len, data_format, direction_mode, cell_args, **given)
    return [y for y, is_wanted in zip(outputs, flags, strict=True) if is_wanted]


@composite(
    name="lstmLayer_bp", example=example(_STEPS, _WEIGHTS, _WEIGHTS, _STEPS, ret_full_seq=True)
)
@_with_cell_args
def lstm_layer_bp(
    x: Floats,
    wx: Floats,
    wr: Floats,
    b: Floats | None = None,
    seq_len: Indices | None = None,
    h0: Floats | None = None,
    c0: Floats | None = None,
    wp: Floats | None = None,
    dldh: Floats | None = None,
    dldh_last: Floats | None = None,
    dldc_last: Floats | None = None,
    *,
    data_format: Layout = "tns",
    direction_mode: Direction = "fwd",
    has_biases: Flag = False,
    has_seq_len: Flag = False,
    has_init_h: Flag = False,
    has_init_c: Flag = False,
    has_ph: Flag = False,
    ret_full_seq: Flag = False,
    ret_last_h: Flag = False,
    ret_last_c: Flag = False,
    **cell_args: Any,
) -> list[Value]:
    """Gradients of LSTMLayer's inputs, given those of any of its outputs. `seq_len` gets zeros."""
    if dldh is None and dldh_last is None and dldc_last is None:
        raise InvalidArgumentError("expected one of dldh, dldh_last and dldc_last")
    given = {"wx": wx, "wr": wr, "b": b, "h0": h0, "c0": c0, "wp": wp}
    outputs = _layer(x, seq_len, data_format, direction_mode, cell_args, **given)
    gradients = pullback_of_all(
        outputs, [x, *given.values()], dldh=dldh, dldh_last=dldh_last, dldc_last=dldc_last
    )
    if seq_len is not None:
        gradients.insert(3 + (b is not None), zeros_like(seq_len))
    return gradients
