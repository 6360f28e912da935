"""Products and sums in which a weight of 0 masks its value, even one that is not finite."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from opwire.autodiff.backward import Grads, as_gradient_of
from opwire.core.errors import mismatch
from opwire.ir import KernelCall, Spec, Value, composite, elementwise, primitive, spec_of
from opwire.ir.params import Anything, Flag, Floats, Ints
from opwire.ir.rules import check_broadcasts
from opwire.primitives import scaling
from opwire.primitives.comparison import where
from opwire.primitives.shape import is_one_value

_MASKED = {"tensors": [[1, "NaN", 3], [True, False, False]]}


@elementwise(example={"tensors": [[0, 2], ["Infinity", 3]]})
def weigh(x: Floats, y: Floats) -> Value:
    """x times y, where 0 cancels even an infinity."""
    product = x * y
    return where((product != product) & (x == x) & (y == y), 0, product)


weigh.defvjp(lambda g, out, x, y: [weigh(g, y), weigh(g, x)])


@primitive(example=_MASKED)
def clear_masked(x: Floats, mask: Anything) -> Spec:
    """x, with 0 in place of each NaN or infinity where the mask, which broadcasts, is 0."""
    check_broadcasts("mask", mask.shape, x.shape)
    return x.spec


clear_masked.defvjp(lambda g, out, x, mask: [g, 0])


def weighted(x: Value, weights: Value) -> Value:
    """x times the weights, and 0 wherever a weight is 0."""
    return clear_masked(x * weights, weights)


@composite(widens=False, example=_MASKED)
def mask_gradient(x: Floats, mask: Anything) -> Value:
    """x itself. Its gradient goes through ClearMasked.

    Put it on an input whose masked elements have no effect on the result.
    """
    return x


mask_gradient.defvjp(lambda g, out, x, mask: [clear_masked(g, mask), 0])


@primitive(
    example={"args": {"powers": [1, 2, -1]}, "tensors": [[1, 0, 2], [3e200, "NaN", 1], 9e300]}
)
def weighted_sum(arrays: Sequence[Floats], powers: Ints, *, by_example: Flag = False) -> KernelCall:
    """The sum of the arrays' PowerProduct, even if a term is out of range.

    The first array holds the weights, and a weight of 0 drops its term even if that is NaN. Only
    an array of one element may have a negative power. `by_example` gives a sum for each place
    along the first axis, and keeps the other axes with a size of 1.
    """
    call = scaling.check_product(arrays, powers)
    for x, power in zip(arrays, powers, strict=True):
        if power < 0 and any(n not in (1, None) for n in x.shape):
            raise mismatch("a divisor of one element", list(x.shape)).within("arrays")
    (terms,) = call.outputs
    spec = spec_of(_by_example(terms) if by_example else (), terms.dtype)
    return KernelCall(spec, extent=call.extent, powers=powers, by_example=by_example)


@weighted_sum.defvjp
def _(g: Value, out: Value, arrays: Sequence[Value], *, powers: Ints, by_example: bool) -> Grads:
    terms = scaling.power_product(arrays, powers)  # Only its shape is used.

    def gradient(k: int, x: Value) -> Value:
        factors = scaling.gradient_factors(g, arrays, powers, k)
        # An x that broadcasts has a sum of terms for its gradient, and those need not be stored.
        if is_one_value(x):
            return as_gradient_of(x, weighted_sum(*zip(*factors, strict=True)))
        if x.shape == _by_example(terms.spec) and None not in x.shape:
            sums = weighted_sum(*zip(*factors, strict=True), by_example=True)
            if sums.shape == x.shape != terms.shape:
                return sums
        return as_gradient_of(terms, scaling.product_of_powers(factors))

    return [gradient(k, x) for k, x in enumerate(arrays)]


def _by_example(terms: Spec) -> tuple[int | None, ...]:
    return (*terms.shape[:1], *[1] * (terms.ndim - 1))


def weighted_total(
    weights: Any, *factors: Value, over: Sequence[Any] = (), by_example: bool = False
) -> Value:
    """`weighted_sum` of the weights times the factors, over the divisors."""
    counts = Counter(factors)
    powers = [1, *counts.values(), *[-1] * len(over)]
    return weighted_sum([weights, *counts, *over], powers, by_example=by_example)
