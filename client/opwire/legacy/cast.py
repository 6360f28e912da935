# mypy: ignore-errors
# ruff: noqa
"""Changes of dtype."""

from typing import Annotated, Any, ClassVar

from opwire.core.dtypes import NAMES
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Spec, describe, spec_of
from opwire.legacy._adapter import Expansion
from opwire.legacy._fields import AlsoNamed, ArgList, DTypeName, IArg, Lists, Values
from opwire.legacy._adapter import Grads, Op
from opwire.ir.node import Value as Variable, constant


class TakesDType(Op):
    """Its one arg is a dtype, whose code may come in iArgs or in dArgs."""

    @classmethod
    def read_lists(cls, lists: Lists) -> dict[str, Any]:
        codes = lists.get(ArgList.I_ARGS) or lists.get(ArgList.D_ARGS, ())
        return super().read_lists({ArgList.I_ARGS: codes})


class Cast(TakesDType, name="cast"):
    """x in another dtype. Floats become integers by truncating and saturating, and NaN gives 0."""

    x: Values
    dst: Annotated[IArg[DTypeName], AlsoNamed("dtype")]

    aliases = tensorflow_names = onnx_names = ("Cast",)
    differs = "Floats past an integer dtype's range saturate, so that all hardware agrees on them."
    is_pointwise = True
    example = {"args": {"dst": "int32"}, "tensors": [[-1.5, 2.5]]}

    def infer(self) -> Spec:
        return spec_of(self.x.shape, self.dst)

    def vjp(self, g: Variable) -> Grads:
        return [g]


class FixedCast(Expansion):
    x: Values

    dst: ClassVar[str]
    widens = False
    example = {"tensors": [[1.5, 2.5]]}

    def expand(self, x: Variable) -> Variable:
        return Cast(x, self.dst).result


class ToDouble(FixedCast, name="to_double"):
    """Cast to float64."""

    dst = "float64"


class ToFloat16(FixedCast, name="to_float16"):
    """Cast to float16."""

    dst = "float16"


class ToFloat32(FixedCast, name="to_float32"):
    """Cast to float32."""

    dst = "float32"


class ToInt32(FixedCast, name="to_int32"):
    """Cast to int32."""

    dst = "int32"


class ToInt64(FixedCast, name="to_int64"):
    """Cast to int64."""

    dst = "int64"


class ToUint32(FixedCast, name="to_uint32"):
    """Cast to uint32."""

    dst = "uint32"


class ToUint64(FixedCast, name="to_uint64"):
    """Cast to uint64."""

    dst = "uint64"


class BitCast(TakesDType, name="bitcast"):
    """The bytes of x, read as another dtype, little-endian.

    A narrower dtype adds a last axis for each element's parts, and a wider one takes such an axis
    away. As a bool, any byte but 0 is true.
    """

    x: Values
    data_type: Annotated[IArg[DTypeName], AlsoNamed("dtype")]

    aliases = ("BitCast",)
    tensorflow_names = ("Bitcast",)
    differs = "An empty tensor gains or loses its last axis too, so that ranks never hang on sizes."
    example = {"args": {"data_type": "int64"}, "tensors": [[1, 2]]}

    def infer(self) -> Spec:
        shape, old, new = self.x.shape, self.x.dtype.itemsize, self.data_type.itemsize
        if new == old:
            return spec_of(shape, self.data_type)
        if new < old:
            return spec_of((*shape, old // new), self.data_type)
        if not shape or shape[-1] not in (new // old, None):
            raise InvalidArgumentError(
                f"x: expected a last axis of {new // old}, to make one {NAMES[self.data_type]}, "
                f"got {describe(self.x)}"
            )
        return spec_of(shape[:-1], self.data_type)

    def kernel_args(self) -> dict[str, Any]:
        return {"data_type": self.data_type, "shape": self.specs[0].shape}
