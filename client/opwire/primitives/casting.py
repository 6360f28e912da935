"""Changes of dtype."""

from opwire.core.dtypes import FLOAT32, NAMES, DType, is_half
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import describe, spec_of
from opwire.ir import KernelCall, Value, primitive
from opwire.ir.params import DTypeName, Values


@primitive(
    elementwise=True,
    is_scalar=True,
    widens=False,
    example={"args": {"dst": "int32"}, "tensors": [[-1.5, 2.5]]},
)
def cast(x: Values, dst: DTypeName) -> DType:
    """x in another dtype. Floats become integers by truncating and saturating, and NaN gives 0."""
    return dst


cast.defvjp(lambda g, out, x, dst: g)


@primitive(widens=False, example={"args": {"data_type": "int64"}, "tensors": [[1, 2]]})
def bitcast(x: Values, data_type: DTypeName) -> KernelCall:
    """The bytes of x, read as another dtype, little-endian.

    A narrower dtype adds a last axis for each element's parts, and a wider one takes such an axis
    away. As a bool, any byte but 0 is true.
    """
    shape, old, new = x.shape, x.dtype.itemsize, data_type.itemsize
    if new < old:
        shape = (*shape, old // new)
    elif new > old:
        if not shape or shape[-1] not in (new // old, None):
            raise InvalidArgumentError(
                f"x: expected a last axis of {new // old}, to make one {NAMES[data_type]}, "
                f"got {describe(x)}"
            )
        shape = shape[:-1]
    return KernelCall(spec_of(shape, data_type), dtype=data_type, shape=shape)


def widened(x: Value) -> Value:
    """A half type as float32. For gradient rules, and for ops that say `widens=False`."""
    return x.astype(FLOAT32) if is_half(x.dtype) else x
