"""The args that ND4J's convolutions and pools share. Each is a number for one axis, as in `s_h`."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Literal, NamedTuple

from opwire.ir import Definition, Value, composite
from opwire.ir.params import Flag, Int
from opwire.ir.rules import check_ndim
from opwire.ops.api import declare
from opwire.primitives.windows import channels_first, channels_last

_DATA_FORMATS: dict[str, Any] = {
    "w": Literal["ncw", "nwc"],
    "hw": Literal["nchw", "nhwc"],
    "dhw": Literal["ncdhw", "ndhwc"],
}
_OTHER_NAMES = {
    "weights_format": "w_format",
    "is_same_mode": "padding_mode",
    **dict.fromkeys(["extra", "divisor", "pnorm"], "extra_param0"),
}


class Config(NamedTuple):
    window: tuple[int, ...]
    args: dict[str, Any]
    """The strides, dilations and padding, as the primitives take them."""
    has_channels_first: bool

    def inward(self, x: Value, name: str = "x") -> Value:
        """An image in the primitives' layout."""
        check_ndim(name, x, *[len(self.window) + 2] * 2)
        return channels_last(x) if self.has_channels_first else x

    def outward(self, y: Value) -> Value:
        return channels_first(y) if self.has_channels_first else y


def configured(
    name: str, formula: Callable[..., Any], axes: str, doc: str, example: Any, **traits: Any
) -> Definition:
    """An op whose formula takes a `config`, in whose place the op has those args for its axes.

    If the formula has no weights to tell the window's sizes, they are required. A `data_format`
    of the formula's gets the choices for so many axes.
    """
    own = inspect.signature(formula).parameters
    parameters = []
    for parameter in own.values():
        if parameter.name == "config":
            parameters += _window_parameters(axes, needs_sizes="weights" not in own)
        elif parameter.name == "data_format":
            parameters.append(_named("data_format", _DATA_FORMATS[axes], f"nc{axes}"))
        else:
            parameters.append(parameter)

    def function(**fields: Any) -> Any:
        window, strides, margins, dilations = (
            tuple([fields.pop(f"{letter}_{axis}") for axis in axes]) for letter in "kspd"
        )
        mode = fields.pop("padding_mode", "same" if fields.pop("is_same_mode", False) else "valid")
        args = {
            "strides": strides,
            "dilations": dilations,
            "padding": tuple([n for n in margins for _ in range(2)]),
            "padding_mode": "explicit" if mode == "valid" else mode,
        }
        is_first = fields.get("data_format", "nc").startswith("nc")
        return formula(config=Config(window, args, is_first), **fields)

    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return composite(function, name=name, doc=doc, example=example, **traits)


def _window_parameters(axes: str, needs_sizes: bool) -> list[Parameter]:
    sizes = [
        Parameter(f"k_{axis}", Parameter.POSITIONAL_OR_KEYWORD, annotation=Int)
        if needs_sizes
        else _named(f"k_{axis}", Int, -1)
        for axis in axes
    ]
    defaults = {"s": 1, "p": 0, "d": 1}
    steps = [_named(f"{letter}_{axis}", Int, n) for letter, n in defaults.items() for axis in axes]
    if axes == "w":
        return [*sizes, *steps, _named("padding_mode", Literal["valid", "same", "causal"], "valid")]
    return [*sizes, *steps, _named("is_same_mode", Flag, False)]


def _named(name: str, annotation: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def declare_configured(class_name: str, definition: Definition, family: str, **others: Any) -> None:
    """Its flags go in iArgs too, in the order of the signature."""
    parameters = inspect.signature(definition.function).parameters
    start = next(k for k, name in enumerate(parameters) if name.startswith("k_"))
    whole = [name for name in [*parameters][start:] if name not in ("eps", "dtype", "zero_pad_val")]
    also_named = {name: other for name, other in _OTHER_NAMES.items() if name in parameters}
    declare(
        class_name,
        definition,
        family=family,
        i_args=" ".join(whole),
        also_named=also_named,
        **others,
    )
