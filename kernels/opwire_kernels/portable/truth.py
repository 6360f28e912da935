from opwire_kernels.errors import BadValueError
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("check_numerics", views=True, scratch=2)
def check_numerics(xp: Namespace, x: Array) -> Array:
    if not (is_finite := xp.isfinite(x)).all():
        first = xp.argmin(is_finite.reshape(-1), axis=0).item()
        raise BadValueError(
            f"x: expected finite values, got {x.reshape(-1)[first].item()} at flat index {first}"
        )
    return x
