"""Sliding one vector along another."""

from opwire.autodiff.backward import Grads
from opwire.core.errors import mismatch
from opwire.ir import COMPLEX, Spec, Value, primitive, spec_of
from opwire.ir.params import Flag, Numbers
from opwire.ir.rules import check_ndim
from opwire.primitives.complex_elementwise import conj


@primitive(**COMPLEX, example={"tensors": [[1, 2, 3], [1, 10]]})
def sliding_dot(x: Numbers, taps: Numbers, *, full: Flag = False) -> Spec:
    """The sum of the taps times each window of the vector x. Nothing is flipped or conjugated.

    With `full`, there are also the windows that overlap x only in part.
    """
    for name, vector in ("x", x), ("taps", taps):
        check_ndim(name, vector, 1, 1)
        if vector.shape == (0,):
            raise mismatch("a vector that is not empty", vector.spec).within(name)
    (size,), (width,) = x.shape, taps.shape
    if size is None or width is None:
        return spec_of((None,), x.dtype)
    if width > size and not full:
        raise mismatch(f"at most as many as x has, {size}", width).within("taps")
    return spec_of((size + width - 1 if full else size - width + 1,), x.dtype)


@sliding_dot.defvjp
def _(g: Value, out: Value, x: Value, taps: Value, *, full: bool) -> Grads:
    of_taps = sliding_dot(g, conj(x))[::-1] if full else sliding_dot(conj(x), g)
    return [sliding_dot(g, conj(taps)[::-1], full=not full), of_taps]
