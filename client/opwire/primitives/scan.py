"""Running sums and products, and their gradients.

With no axis a scan runs over the flattened tensor, and with several over all that they span.
"""

import math
from typing import Any

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import FLOAT64
from opwire.ir import Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Axes, Dynamic, Flag, Floats, Numbers, ShapeOnly
from opwire.ir.rules import check_axes, is_known, match_shape
from opwire.primitives.comparison import where


def _scan(
    x: Numbers, *, exclusive: Flag = False, reverse: Flag = False, axis: Dynamic[Axes] = ()
) -> Spec:
    check_axes(axis, x.shape)
    return x.spec


def _scan_of_pair(axis: Dynamic[Axes], **pair: Value) -> Spec:
    (first_name, first), (second_name, second) = pair.items()
    shape = match_shape(second_name, second, first.shape, first_name)
    check_axes(axis, shape)
    return spec_of(shape, second.dtype)


_EACH_ROW = {"args": {"axis": [1]}, "tensors": [[[1, 2, 3], [4, 5, 6]]]}
_DOC = "Running {} along the axes, or along the flattened tensor if there are none."
cumsum = primitive(_scan, name="cumsum", doc=_DOC.format("sum"), example=_EACH_ROW)
cumprod = primitive(
    _scan, name="cumprod", doc=_DOC.format("product"), takes_complex=True, example=_EACH_ROW
)


@composite(example={"args": {"exclusive": True, "axis": [0]}, "tensors": [[0, 0, 0], [1, 2, 3]]})
def cumsum_bp(
    orig_input: ShapeOnly[Floats],
    grad_at_output: Floats,
    *,
    exclusive: Flag = False,
    reverse: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Value | Spec:
    """Gradient of CumSum with respect to its input."""
    spec = _scan_of_pair(axis, orig_input=orig_input, grad_at_output=grad_at_output)
    if not is_known(grad_at_output.shape):
        return spec
    return cumsum(grad_at_output, exclusive=exclusive, reverse=not reverse, axis=axis)


cumsum.defvjp(lambda g, out, x, **attrs: cumsum_bp(x, g, **attrs))
cumsum_bp.defvjp(lambda g, out, x, gradient, **attrs: [0, cumsum(g, **attrs)])


@primitive(example={"tensors": [[2, 0, 4], [1, 1, 1]]})
def cumprod_bp(
    orig_input: Floats,
    grad_at_output: Floats,
    *,
    exclusive: Flag = False,
    reverse: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Spec:
    """Gradient of CumProd with respect to its input. It never divides."""
    return _scan_of_pair(axis, orig_input=orig_input, grad_at_output=grad_at_output)


cumprod.defvjp(lambda g, out, x, **attrs: cumprod_bp(x, g, **attrs))


@cumprod_bp.defformula
def _(orig_input: Value, grad_at_output: Value, **attrs: Any) -> Value:
    x, g = orig_input.astype(FLOAT64), grad_at_output.astype(FLOAT64)
    before, after = cumprod(x, **attrs | {"exclusive": True}), _carried_back(x, g, **attrs)
    # A zero outweighs factors that have only overflowed.
    return before * where((before == 0) & (abs(after) == math.inf), 0, after)


@primitive(example={"tensors": [[0.5, 0.5, 0.5], [4, 2, 1]]})
def linear_scan(
    factors: Floats,
    terms: Floats,
    *,
    exclusive: Flag = False,
    reverse: Flag = False,
    axis: Dynamic[Axes] = (),
) -> Spec:
    """The recurrence h[i] = factors[i] * h[i - 1] + terms[i], which starts from 0.

    Zero times infinity counts as zero here, so that a factor of 0 always starts afresh.
    """
    return _scan_of_pair(axis, factors=factors, terms=terms)


@linear_scan.defvjp
def _(g: Value, out: Value, factors: Value, terms: Value, **attrs: Any) -> Grads:
    before = linear_scan(factors, terms, **attrs | {"exclusive": True})
    after = _carried_back(factors, g, **attrs)
    return [before * after, after]


def _carried_back(
    factors: Value, g: Value, *, exclusive: bool, reverse: bool, axis: Dynamic[Axes]
) -> Value:
    """The gradient of each running total, through every later total that it is a factor of."""
    terms = g if exclusive else factors * g
    later = linear_scan(factors, terms, exclusive=True, reverse=not reverse, axis=axis)
    return later if exclusive else later + g
