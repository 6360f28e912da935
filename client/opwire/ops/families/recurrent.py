"""Recurrent layers and their cells: Elman's, the GRU, the SRU and the LSTM."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from opwire.composites import lstm, lstm_layer, recurrent, sru
from opwire.composites.cells import TAKE_ALPHA, TAKE_BETA
from opwire.core.convert import as_tensor
from opwire.ops.api import T_ARGS, Convention, Fields, Lists, declare
from opwire.ops.api.convention import form_for

_PRESENCE = {
    "b": "has_biases",
    "seq_len": "has_seq_len",
    "h0": "has_init_h",
    "c0": "has_init_c",
    "wp": "has_ph",
    "dldh": "ret_full_seq",
    "dldh_last": "ret_last_h",
    "dldc_last": "ret_last_c",
}
"""For an optional input of the general LSTM: the flag by which a request says that it is there."""


def _note_presence(fields: Fields) -> None:
    for name, flag in _PRESENCE.items():
        if name in fields and flag in fields:
            fields[flag] = fields[name] is not None


def _flagged_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    """Without any flag, the optional inputs come in their order."""
    signature = convention.definition.signature
    if not any(_PRESENCE[name] in args for name in signature.optional):
        return convention.regular_fields(count)
    names = [n for n in signature.inputs if n not in signature.optional or args.get(_PRESENCE[n])]
    return form_for(count, tuple(names))


def _scalars(convention: Convention, args: Fields) -> list[str]:
    """tArgs have an alpha and a beta only for each activation that takes one."""
    names = ["cell_clip"]
    for part in "gate", "cell", "out":
        attr = convention.definition.signature.attrs[f"{part}_act"]
        name = attr.check(args.get(attr.name, attr.default))
        names += [f"{part}_alpha"] * (name in TAKE_ALPHA) + [f"{part}_beta"] * (name in TAKE_BETA)
    return names


def _read_general(convention: Convention, lists: Lists, count: int) -> Fields:
    args = convention.read_regular(lists | {T_ARGS: ()})
    return args | dict(zip(_scalars(convention, args), lists.get(T_ARGS, ()), strict=False))


def _write_general(convention: Convention, args: Fields) -> Lists:
    return convention.write_regular(args) | {T_ARGS: [args[n] for n in _scalars(convention, args)]}


def _tell_h0_from_lengths(fields: Fields) -> None:
    """A lone optional tensor is h0 if it is a matrix."""
    lengths = fields["max_time_step"]
    if fields["h0"] is None and lengths is not None and len(as_tensor(lengths).shape) == 2:
        fields.update(h0=lengths, max_time_step=None)
    fields["has_init_h"] = fields["h0"] is not None


def _elman_tensors(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    least, *_, most = convention.forms
    lone = ("h0",) if args.get("has_init_h") else ("max_time_step",)
    pair = [most[:-1]] * (len(most) - len(least) == 3)
    return form_for(count, least, least + lone, *pair, most)


_elman: dict[str, Any] = {
    "unlisted": "has_init_h",
    "prepare": _tell_h0_from_lengths,
    "tensor_fields": _elman_tensors,
}
declare("DynamicRNN", recurrent.dynamic_rnn, i_args="time_major", **_elman)
declare("StaticRNN", recurrent.static_rnn, **_elman)
declare(
    "DynamicBidirectionalRNN",
    recurrent.dynamic_bidirectional_rnn,
    i_args="time_major",
    tensor_fields=_elman_tensors,
)
declare("StaticBidirectionalRNN", recurrent.static_bidirectional_rnn, tensor_fields=_elman_tensors)

declare("GRUCell", recurrent.gru_cell, tensorflow="GRUBlockCell")
declare(
    "GRUCellBp",
    recurrent.gru_cell_bp,
    differs="dldh also flows through the gates and the candidate, where ND4J expects the caller "
    "to have added that to their gradients.",
)
declare("GRU", recurrent.gru)
declare("GRUBp", recurrent.gru_bp)

declare("SRUCell", sru.sru_cell)
declare("SRU", sru.sru)
declare("SRUBp", sru.sru_bp)
declare("SRUBi", sru.sru_bi)
declare(
    "SRUBiBp",
    sru.sru_bi_bp,
    differs="x's gradient includes the paths through w and the mask, which ND4J leaves out, and "
    "b's keeps the two gates apart, which ND4J mixes for a batch of more than one.",
)

_CLIP = {"cell_clip": "clipping_cell_value"}
_CLIPS = _CLIP | {"projection_clip": "clipping_proj_value"}
declare("LSTMCell", lstm.lstm_cell, i_args="peephole projection", also_named=_CLIPS)
declare("LSTM", lstm.lstm, i_args="peephole projection", also_named=_CLIPS)
declare(
    "LSTMBlockCell",
    lstm.lstm_block_cell,
    tensorflow="LSTMBlockCell",
    i_args="peephole",
    also_named=_CLIP,
)
declare("LSTMBlock", lstm.lstm_block, i_args="peephole data_format", also_named=_CLIP)

_general = partial(
    declare,
    family=__name__,
    prepare=_note_presence,
    tensor_fields=_flagged_tensors,
    read_lists=_read_general,
    write_lists=_write_general,
)
_general("LSTMLayerCell", lstm_layer.lstm_layer_cell)
_general("LSTMLayerCellBp", lstm_layer.lstm_layer_cell_bp)
_general("LSTMLayer", lstm_layer.lstm_layer)
_general("LSTMLayerBp", lstm_layer.lstm_layer_bp)
