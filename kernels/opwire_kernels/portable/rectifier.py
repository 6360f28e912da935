from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def masked(xp: Namespace, values: Array, keep: Array) -> Array:
    """The values where `keep` is true, and elsewhere 0, even in place of an infinity."""
    # On the bits, since a CPU takes three times as long to branch on a mask like this.
    return xp.asarray(values.view(f"i{values.itemsize}") * keep).view(values.dtype)


def gated(xp: Namespace, x: Array, gradient: Array, is_open: Array) -> Array:
    """A masked gradient, which is NaN where x is."""
    return masked(xp, gradient, is_open) + xp.clip(x, 0, 0)


@kernel("relu", elementwise=True)
def relu(xp: Namespace, x: Array, *, cutoff: int | float) -> Array:
    return xp.maximum(x, x.dtype.type(cutoff))


@kernel("relu_bp", elementwise=True, scratch=24)
def relu_bp(xp: Namespace, x: Array, gradient: Array, *, scalar: int | float) -> Array:
    return gated(xp, x, gradient, x > x.dtype.type(scalar))


@kernel("relu6", elementwise=True, scratch=8)
def relu6(xp: Namespace, x: Array, *, cutoff: int | float) -> Array:
    return xp.minimum(relu(xp, x, cutoff=cutoff), 6)


@kernel("relu6_bp", elementwise=True, scratch=24)
def relu6_bp(xp: Namespace, x: Array, gradient: Array, *, cutoff: int | float) -> Array:
    return gated(xp, x, gradient, (x > x.dtype.type(cutoff)) & (x < 6))


@kernel("thresholdedrelu", elementwise=True, scratch=2)
def thresholdedrelu(xp: Namespace, x: Array, *, cutoff: int | float) -> Array:
    return masked(xp, x, ~(x <= x.dtype.type(cutoff)))  # This way round, NaN is kept.


@kernel("thresholdedrelu_bp", elementwise=True, scratch=24)
def thresholdedrelu_bp(xp: Namespace, x: Array, gradient: Array, *, cutoff: int | float) -> Array:
    return gated(xp, x, gradient, x > x.dtype.type(cutoff))


@kernel("leakyrelu", elementwise=True, scratch=16)
def leakyrelu(xp: Namespace, x: Array, *, alpha: int | float) -> Array:
    slope = x.dtype.type(alpha)
    if 0 <= slope <= 1:
        return xp.maximum(x, x * slope if slope else slope)
    return xp.where(x < 0, x * slope, x)


@kernel("lrelu_bp", elementwise=True, scratch=32)
def lrelu_bp(xp: Namespace, x: Array, gradient: Array, *, alpha: int | float) -> Array:
    leak = masked(xp, gradient * float(alpha), x < 0) if alpha else 0
    return gated(xp, x, gradient, x >= 0) + leak


@kernel("elu", elementwise=True, scratch=24)
def elu(xp: Namespace, x: Array, *, alpha: int | float) -> Array:
    return xp.maximum(x, 0) + float(alpha) * xp.expm1(xp.minimum(x, 0))


@kernel("elu_bp", elementwise=True, scratch=32)
def elu_bp(xp: Namespace, x: Array, gradient: Array, *, alpha: int | float) -> Array:
    return gradient * _elu_slope(xp, x, float(alpha), is_straight=x >= 0)


@kernel("selu", elementwise=True, scratch=24)
def selu(xp: Namespace, x: Array) -> Array:
    return _SELU_SCALE * elu(xp, x, alpha=_SELU_ALPHA)


@kernel("selu_bp", elementwise=True, scratch=32)
def selu_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    return gradient * (_SELU_SCALE * _elu_slope(xp, x, _SELU_ALPHA, is_straight=x > 0))


def _elu_slope(xp: Namespace, x: Array, alpha: float, is_straight: Array) -> Array:
    return masked(xp, alpha * xp.exp(xp.minimum(x, 0)), ~is_straight) + is_straight
