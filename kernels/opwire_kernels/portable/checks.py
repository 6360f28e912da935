from opwire_kernels.errors import BadValueError
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("check_true")
def check_true(xp: Namespace, condition: Array, *, message: str) -> Array:
    if not (holds := xp.all(condition)):
        reason = f": {message!r}" if message else ""
        raise BadValueError(f"condition: expected it to be true, got false{reason}")
    return holds


@kernel("ensure_shape", views=True, moves=True)
def ensure_shape(xp: Namespace, x: Array, *, shape: tuple[int, ...]) -> Array:
    """Planning has compared the shapes."""
    return x


@kernel("after", views=True, moves=True)
def after(xp: Namespace, x: Array, *others: Array) -> Array:
    return x
