"""Taking complex numbers apart, and putting them together."""

from collections.abc import Callable

from opwire.core.dtypes import DType, complex_dtype, is_complex, real_dtype
from opwire.ir import COMPLEX, Spec, Value, elementwise, primitive, spec_of
from opwire.ir.params import Floats, Numbers
from opwire.primitives.shape import zeros_like

EXAMPLE = {"tensors": [{"dtype": "complex128", "real": [3, 0], "imag": [4, -1]}]}


@primitive(
    name="complex", elementwise=True, complex_vjp=True, example={"tensors": [[3, 0], [4, -1]]}
)
def from_parts(real: Floats, imag: Floats) -> DType:
    """real + i imag. It is complex64 for parts of float32 or narrower, and otherwise complex128."""
    return complex_dtype(real.dtype)


@primitive(internal=True, takes_complex=True)
def complex_part(x: Floats, *, name: str) -> Spec:
    """A view of the part that is named "real" or "imag"."""
    return spec_of(x.shape, real_dtype(x.dtype))


@elementwise(widens=False, **COMPLEX, example=EXAMPLE)
def real(x: Numbers) -> Value:
    """The real part."""
    return complex_part(x, name="real") if is_complex(x.dtype) else x


@elementwise(widens=False, **COMPLEX, example=EXAMPLE)
def imag(x: Numbers) -> Value:
    """The imaginary part, which is 0 for a real dtype."""
    return complex_part(x, name="imag") if is_complex(x.dtype) else zeros_like(x)


from_parts.defvjp(lambda g, out, *parts: [real(g), imag(g)])
real.defvjp(lambda g, out, x: g)
imag.defvjp(lambda g, out, x: from_parts(0, g) if is_complex(x.dtype) else 0)


def by_parts(function: Callable[..., Value], *operands: Value) -> Value:
    """A function that is linear in its operands, applied to each of their parts."""
    return from_parts(function(*map(real, operands)), function(*map(imag, operands)))
