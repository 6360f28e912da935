"""Running sums and products, and their gradients."""

from functools import partial

from opwire.ops.api import declare
from opwire.primitives.scan import cumprod, cumprod_bp, cumsum, cumsum_bp, linear_scan

_declare = partial(declare, i_args="exclusive reverse")

_declare("CumSum", cumsum, tensorflow="Cumsum", onnx="CumSum")
_declare("CumSumBp", cumsum_bp, tensors="orig_input axis grad_at_output")
_declare("CumProd", cumprod, tensorflow="Cumprod")
_declare(
    "CumProdBp",
    cumprod_bp,
    tensors="orig_input axis grad_at_output",
    differs="ND4J sums the wrong terms, and divides by the input, which gives NaN at zeros.",
)
_declare("LinearScan", linear_scan)
