"""Scores turned into probabilities, and their gradients."""

from opwire.autodiff.pullback import pullback
from opwire.ir.definition import composite
from opwire.ir.node import Value
from opwire.ir.params import Axis, Floats
from opwire.ops.api.declare import declare
from opwire.primitives.softmax import log_softmax, log_softmax_grad, softmax, softmax_grad

_EXAMPLE = {"tensors": [[-1, 0, 2], [1, 0, 0]]}
_DIMENSION = {"axis": "dimension"}


@composite(example=_EXAMPLE)
def softmax_bp(x: Floats, gradient: Floats, *, axis: Axis = -1) -> list[Value]:
    """Gradient of SoftMax."""
    return pullback(softmax(x, axis=axis), [x], gradient=gradient)


@composite(example=_EXAMPLE)
def log_softmax_bp(x: Floats, gradient: Floats, *, axis: Axis = -1) -> list[Value]:
    """Gradient of LogSoftMax."""
    return pullback(log_softmax(x, axis=axis), [x], gradient=gradient)


declare("SoftMax", softmax, tensorflow="Softmax", onnx="Softmax", also_named=_DIMENSION)
declare(
    "LogSoftMax", log_softmax, tensorflow="LogSoftmax", onnx="LogSoftmax", also_named=_DIMENSION
)
declare("SoftmaxGrad", softmax_grad, also_named=_DIMENSION)
declare("LogSoftmaxGrad", log_softmax_grad, also_named=_DIMENSION)
declare("SoftmaxBp", softmax_bp, also_named=_DIMENSION)
declare(
    "LogSoftMaxDerivative",
    log_softmax_bp,
    differs="It is g - softmax(x) sum(g), since ND4J's g - sum(softmax(x) g) is not the gradient.",
    also_named=_DIMENSION,
)
