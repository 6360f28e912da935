# mypy: ignore-errors
# ruff: noqa
"""Gradients that do not quite have their output's shape, which ND4J's `_bp` ops often take."""

from opwire.legacy._adapter import ops
from opwire.core.spec import Shape, Tensor
from opwire.ir.rules import agree_loosely, match_shape
from opwire.ir.node import Value as Variable, constant


def is_one_value(tensor: Tensor) -> bool:
    return set(tensor.shape) <= {1}


def check_loosely(name: str, gradient: Tensor, shape: Shape, whose: str) -> None:
    if not agree_loosely(gradient.shape, shape):
        match_shape(name, gradient, shape, whose)


def shaped_as(x: Variable, gradient: Tensor) -> Variable:
    """From the output's shape back to the gradient's, where one value may have stood for all."""
    return ops.Reshapeas(x.sum() if is_one_value(gradient) else x, gradient).result
