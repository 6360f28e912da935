"""Ops on tensors as sets of values. NaN equals nothing, not even itself."""

from opwire.autodiff.backward import Grads
from opwire.core.dtypes import INT64
from opwire.ir import COMPLEX, KernelCall, Spec, Value, composite, primitive, spec_of
from opwire.ir.params import Values
from opwire.ir.rules import check_ndim
from opwire.primitives.indexing import gather, gather_bp
from opwire.primitives.shape import reshape_as, size_of

_REPEATS = {"tensors": [[5, 3, 5, 1]]}


@primitive(sized_by_values=True, **COMPLEX, example=_REPEATS)
def unique_with_counts(x: Values) -> KernelCall:
    """The outputs of Unique, and how often each value occurs.

    Equal elements share their value's gradient evenly.
    """

    def outputs(distinct: int | None) -> list[Spec]:
        indices = spec_of((size_of(x.shape),), INT64)
        return [spec_of((distinct,), x.dtype), indices, spec_of((distinct,), INT64)]

    return KernelCall(outputs(None), at_most=outputs(x.size))


@unique_with_counts.defvjp
def _(g: tuple[Value, None, None], out: tuple[Value, Value, Value], x: Value) -> Value:
    _, indices, counts = out
    return reshape_as(gather(g[0] / counts, indices), x)


@composite(widens=False, **COMPLEX, example=_REPEATS)
def unique(x: Values) -> tuple[Value, ...]:
    """The distinct values in order of first appearance, and each element's index among them."""
    return unique_with_counts.outputs(x)[:2]


@primitive(sized_by_values=True, example={"tensors": [[1, 2, 3, 4], [3, 1]]})
def listdiff(x: Values, y: Values) -> KernelCall:
    """The elements of x that are not in y, and their indices in x."""
    check_ndim("x", x, 1, 1)
    check_ndim("y", y, 1, 1)
    outputs = [spec_of((None,), x.dtype), spec_of((None,), INT64)]
    return KernelCall(outputs, at_most=[x.spec, spec_of(x.shape, INT64)])


@listdiff.defvjp
def _(g: tuple[Value, None], out: tuple[Value, Value], x: Value, y: Value) -> Grads:
    return [gather_bp(x, out[1], g[0]), 0]
