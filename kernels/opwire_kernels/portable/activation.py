from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("identity", "stop_gradient", views=True, moves=True)
def identity(xp: Namespace, x: Array) -> Array:
    return x


@kernel("sigmoid", elementwise=True, scratch=16)
def sigmoid(xp: Namespace, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


@kernel("sigmoid_bp", elementwise=True, scratch=32)
def sigmoid_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    small = xp.exp(-xp.abs(x))
    return gradient * (small / xp.square(1 + small))


@kernel("tanh_bp", elementwise=True, scratch=32)
def tanh_bp(xp: Namespace, x: Array, gradient: Array) -> Array:
    small = xp.exp(-2 * xp.abs(x))
    return gradient * (4 * small / xp.square(1 + small))


@kernel("relu", elementwise=True)
def relu(xp: Namespace, x: Array, *, cutoff: int | float) -> Array:
    return xp.maximum(x, x.dtype.type(cutoff))


@kernel("relu_bp", elementwise=True, scratch=1)
def relu_bp(xp: Namespace, x: Array, gradient: Array, *, scalar: int | float) -> Array:
    # On the bits, since a CPU takes three times as long to branch on a mask like this.
    bits = gradient.view(f"i{gradient.itemsize}")
    return xp.asarray(bits * (x > x.dtype.type(scalar))).view(gradient.dtype)


@kernel("softmax", scratch=32)
def softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    powers = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    powers /= xp.sum(powers, axis=axis, dtype=xp.float64, keepdims=True).astype(x.dtype)
    return powers


@kernel("log_softmax", scratch=40)
def log_softmax(xp: Namespace, x: Array, *, axis: tuple[int, ...]) -> Array:
    if not x.size:
        return x.copy()
    shifted = x - xp.max(x, axis=axis, keepdims=True)
    total = xp.sum(xp.exp(shifted), axis=axis, dtype=xp.float64, keepdims=True)
    shifted -= xp.log(total).astype(x.dtype)
    return shifted
