"""Scores turned into probabilities, and their gradients."""

from opwire.ops.api import declare, gradient_op
from opwire.primitives.softmax import log_softmax, log_softmax_grad, softmax, softmax_grad

_EXAMPLE = {"tensors": [[-1, 0, 2], [1, 0, 0]]}
_DIMENSION = {"axis": "dimension"}

softmax_bp = gradient_op(softmax, "x gradient", "Gradient of SoftMax.", example=_EXAMPLE)

log_softmax_bp = gradient_op(log_softmax, "x gradient", "Gradient of LogSoftMax.", example=_EXAMPLE)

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
