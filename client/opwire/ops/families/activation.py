"""A neural network's nonlinearities, with their gradients. Tanh is under trigonometry."""

from opwire.composites import activation as sigmoids
from opwire.composites import rectifier as rectifiers
from opwire.composites import smooth_rectifier as smooth
from opwire.ir import Definition, Value, composite, elementwise
from opwire.ir.params import Floats, Scalar
from opwire.ir.rules import check_ndim
from opwire.ops.api import OpType, declare, gradient_op
from opwire.primitives.matmul import xw_plus_b

_STRICT = OpType.TRANSFORM_STRICT
_HEEDS_CUTOFF = "It heeds its cutoff, as the gradient must, where ND4J always uses 0."


def _declare_derivative(of: str, name: str, slope: Definition, op_num: int) -> None:
    declare(f"{of}Derivative", _derivative(of, name, slope), _STRICT, op_num)


def _derivative(of: str, name: str, slope: Definition) -> Definition:
    def formula(x: Floats) -> Value:
        return slope(x, 1)

    doc, example = f"The derivative of {of}.", {"tensors": [[-2, 0.5, 3]]}
    return elementwise(formula, name=name, doc=doc, example=example)


def _declare_synonym(class_name: str, of: str, op: Definition) -> None:
    declare(class_name, op.renamed(class_name.lower(), f"Another name for {of}."))


@elementwise
def leakyreluderivative(x: Floats, *, alpha: Scalar = 0.01) -> Value:
    """The derivative of LeakyReLU."""
    return rectifiers.lrelu_bp(x, 1, alpha=alpha)


prelu_bp = gradient_op(
    rectifiers.prelu,
    "x alpha gradient",
    "Gradients of PRelu with respect to x and alpha. The slope at 0 is 1.",
    example={"tensors": [[[-1, -2], [3, -4]], [0.1, 0.5], [[1, 1], [1, 1]]]},
)

crelu_bp = gradient_op(
    rectifiers.crelu,
    "x gradient",
    "Gradient of CReLU.",
    example={"tensors": [[-2, 3], [1, 2, 3, 4]]},
)


@composite(example={"tensors": [[[1, 2]], [[1, -1], [3, -2]], [0.5, 0.5]]})
def relu_layer(x: Floats, weights: Floats, bias: Floats, *, cutoff: Scalar = 0) -> Value:
    """relu(x @ weights + bias), for two matrices and a vector."""
    check_ndim("x", x, 2, 2)
    row = bias.reshape(-1) if bias.ndim == 2 and {1, None} & set(bias.shape) else bias
    return rectifiers.relu(xw_plus_b(x, weights, row), cutoff=cutoff)


declare("Sigmoid", sigmoids.sigmoid, _STRICT, 26, tensorflow="Sigmoid", onnx="Sigmoid")
declare("SigmoidBp", sigmoids.sigmoid_bp, shared_name="SigmoidDerivative")
declare(
    "Sigmoidderivative",
    _derivative("Sigmoid", "_sigmoidderivative", sigmoids.sigmoid_bp),
    _STRICT,
    6,
    shared_name="SigmoidDerivative",
)
declare("HardSigmoid", sigmoids.hard_sigmoid, _STRICT, 36, onnx="HardSigmoid")
declare("HardSigmoidBp", sigmoids.hardsigmoid_bp)
declare("HardTanh", sigmoids.hardtanh, _STRICT, 33)
declare("HardTanhBp", sigmoids.hardtanh_bp)
declare("RationalTanh", sigmoids.rational_tanh, _STRICT, 37)
declare("RationalTanhBp", sigmoids.rationaltanh_bp)
declare("RectifiedTanh", sigmoids.rectified_tanh, _STRICT, 38)
declare("RectifiedTanhBp", sigmoids.rectifiedtanh_bp)
declare("SoftSign", sigmoids.softsign, _STRICT, 34, tensorflow="Softsign", onnx="Softsign")
declare("SoftSignBp", sigmoids.softsign_bp, aliases="SoftsignGrad")

declare("RectifiedLinear", rectifiers.relu, OpType.SCALAR, 39, tensorflow="Relu", onnx="Relu")
declare(
    "RectifiedLinearDerivative",
    rectifiers.relu_bp,
    aliases="ReluGrad",
    tensorflow="ReluGrad",
    differs=_HEEDS_CUTOFF,
    also_named={"scalar": "cutoff"},
)
declare("Relu6", rectifiers.relu6, OpType.SCALAR, 40, tensorflow="Relu6")
declare("Relu6Derivative", rectifiers.relu6_bp, differs=_HEEDS_CUTOFF)
declare("ThresholdRelu", rectifiers.thresholded_relu, onnx="ThresholdedRelu")
declare("ThresholdReluBp", rectifiers.thresholdedrelu_bp)
declare(
    "LeakyReLU", rectifiers.leaky_relu, OpType.SCALAR, 35, tensorflow="LeakyRelu", onnx="LeakyRelu"
)
declare("LeakyReLUBp", rectifiers.lrelu_bp)
declare("LeakyReLUDerivative", leakyreluderivative, OpType.SCALAR, 36)
declare("PRelu", rectifiers.prelu, also_named={"axis": "shared_axes"})
declare("PReluBp", prelu_bp, also_named={"axis": "shared_axes"})
declare("CReLU", rectifiers.crelu)
declare("CReluBp", crelu_bp)
declare("ELU", rectifiers.elu, tensorflow="Elu", onnx="Elu")
declare("EluBp", rectifiers.elu_bp)
declare("SELU", rectifiers.selu, _STRICT, 42, tensorflow="Selu", onnx="Selu")
declare("SeluBp", rectifiers.selu_bp)

declare("SoftPlus", smooth.softplus, _STRICT, 28, tensorflow="Softplus", onnx="Softplus")
declare("SoftPlusBp", smooth.softplus_bp, aliases="SoftplusGrad")
declare("LogSigmoid", smooth.log_sigmoid, _STRICT, 49)
declare("Swish", smooth.swish, _STRICT, 43)
declare("SwishDerivative", smooth.swish_derivative, _STRICT, 13)
declare("GELU", smooth.gelu, _STRICT, 53)
declare("GELUDerivative", smooth.gelu_derivative, _STRICT, 54)
declare(
    "PreciseGELU",
    smooth.precise_gelu,
    _STRICT,
    55,
    differs="ND4J cubes 0.044715 along with x, which puts it up to 0.034 from the true unit.",
)
declare(
    "PreciseGELUDerivative",
    smooth.precise_gelu_derivative,
    _STRICT,
    56,
    differs="ND4J cubes the coefficients along with x, as it does in `precise_gelu`.",
)
declare("Mish", smooth.mish, _STRICT, 57, onnx="Mish")
declare("MishDerivative", smooth.mish_derivative, _STRICT, 58)

_declare_derivative("HardSigmoid", "hard_sigmoidderivative", sigmoids.hardsigmoid_bp, 10)
_declare_derivative("HardTanh", "hardtanhderivative", sigmoids.hardtanh_bp, 5)
_declare_derivative("RationalTanh", "rational_tanh_derivative", sigmoids.rationaltanh_bp, 11)
_declare_derivative("RectifiedTanh", "rectified_tanh_derivative", sigmoids.rectifiedtanh_bp, 12)
_declare_derivative("SoftSign", "softsignderivative", sigmoids.softsign_bp, 7)
_declare_derivative("SELU", "seluderivative", rectifiers.selu_bp, 9)

_declare_synonym("Hardsigmoid", "HardSigmoid", sigmoids.hard_sigmoid)
_declare_synonym("Rationaltanh", "RationalTanh", sigmoids.rational_tanh)
_declare_synonym("Rectifiedtanh", "RectifiedTanh", sigmoids.rectified_tanh)
_declare_synonym("Lrelu", "LeakyReLU", rectifiers.leaky_relu)
