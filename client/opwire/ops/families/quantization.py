"""Floats, rounded to the values that a few bits could stand for."""

from collections.abc import Iterable

from opwire.composites.quantization import fake_quant, fake_quant_by_attrs, fake_quant_per_channel
from opwire.ops.api import T_ARGS, Convention, Fields, Lists, declare

_MOVING = "min and max have gradients, since the levels move with them."


def _read_lists(convention: Convention, lists: Lists, count: int) -> Fields:
    """min and max may come in tArgs."""
    return convention.read_regular(lists) | dict(
        zip(("min", "max"), lists.get(T_ARGS, ()), strict=False)
    )


def _tensor_fields(convention: Convention, count: int, args: Fields) -> Iterable[str]:
    return ["x"] if count == 1 and "max" in args else convention.regular_fields(count)


_VARS: Fields = {"differs": _MOVING, "read_lists": _read_lists, "tensor_fields": _tensor_fields}
_PER_CHANNEL: Fields = {"differs": _MOVING, "aliases": "fake_quant_with_min_max_args_per_channel"}
for name, op, options in [
    ("FakeQuantWithMinMaxVars", fake_quant, _VARS),
    ("FakeQuantWithMinMaxArgs", fake_quant_by_attrs, {}),
    ("FakeQuantWithMinMaxVarsPerChannel", fake_quant_per_channel, _PER_CHANNEL),
]:
    declare(name, op, tensorflow=name, also_named={"narrow": "narrow_range"}, **options)
