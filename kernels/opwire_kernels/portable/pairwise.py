from opwire_kernels.layout import laid_out
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


def magnitude(xp: Namespace, x: Array) -> Array:
    """|x|, which for the lowest integer only an unsigned dtype can hold."""
    return xp.abs(x).astype(f"u{x.dtype.itemsize}") if x.dtype.kind == "i" else xp.abs(x)


@kernel("amax_pairwise", elementwise=True, scratch=28)
def amax_pairwise(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where((magnitude(xp, x) > magnitude(xp, y)) | xp.isnan(x), x, y)


@kernel("amin_pairwise", elementwise=True, scratch=28)
def amin_pairwise(xp: Namespace, x: Array, y: Array) -> Array:
    return xp.where((magnitude(xp, x) < magnitude(xp, y)) | xp.isnan(x), x, y)


@kernel("tf_atan2", elementwise=True, scratch=16)
def atan2(xp: Namespace, y: Array, x: Array) -> Array:
    return xp.arctan2(laid_out(xp, y), laid_out(xp, x))


@kernel("RelativeError", elementwise=True, scratch=56)
def relative_error(xp: Namespace, x: Array, y: Array) -> Array:
    total = xp.abs(x) + xp.abs(y)
    if (overflows := xp.isinf(total)).any():
        x, y = xp.where(overflows, x / 2, x), xp.where(overflows, y / 2, y)
        total = xp.abs(x) + xp.abs(y)
    return xp.abs(x - y) / (total + (total == 0))
