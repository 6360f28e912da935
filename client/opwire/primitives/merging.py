"""The sum and the mean of any number of tensors, element by element."""

from collections.abc import Sequence

from opwire.core.dtypes import FLOAT64, DType, is_float
from opwire.ir import KernelCall, Value, primitive, spec_of
from opwire.ir.params import Floats, Numbers
from opwire.ir.rules import broadcast_arrays

EXAMPLE = {"tensors": [[1, 5], [4, 2], [3, 3]]}


@primitive(kernel="add_n", elementwise=True, example=EXAMPLE)
def mergeadd(arrays: Sequence[Numbers]) -> KernelCall:
    """The sum of the arrays."""
    return _merged(arrays, arrays[0].dtype, is_mean=False)


mergeadd.defvjp(lambda g, out, arrays: [g] * len(arrays))


@primitive(kernel="add_n", elementwise=True, exact_integers=8, example=EXAMPLE)
def mergeavg(arrays: Sequence[Floats]) -> KernelCall:
    """The mean of the arrays, even where their sum would overflow."""
    return _merged(arrays, dtype if is_float(dtype := arrays[0].dtype) else FLOAT64, is_mean=True)


mergeavg.defvjp(lambda g, out, arrays: [g / len(arrays)] * len(arrays))


def _merged(arrays: Sequence[Value], dtype: DType, is_mean: bool) -> KernelCall:
    spec = spec_of(broadcast_arrays(arrays), dtype)
    return KernelCall(spec, extent=len(arrays) * spec.size, is_mean=is_mean)
