"""Objects as bytes, between the gateway and the workers. A caller's data only ever rides along.

Packing is done before Dask sees an object, so that it stays off the event loops, and so that the
scheduler has nothing to rebuild.
"""

import io
import pickle
from typing import Any, Generic, TypeVar

import numpy as np
from dask.sizeof import sizeof

from opwire import Spec
from opwire.core.dtypes import NAMES, DType, as_dtype
from opwire.core.spec import Array, spec_of
from opwire_kernels.cancellation import checkpoint

T = TypeVar("T")

_APART_FROM = 1 << 14  # Bytes. Smaller arrays are cheaper to copy than to send by themselves.


class Packed(Generic[T]):
    """Large arrays are not copied: each is a frame of its own, which is never parsed."""

    def __init__(self, content: T) -> None:
        self._apart: list[Array] = []
        _Packer(rest := io.BytesIO(), 5, buffer_callback=self._stays_inside).dump(content)
        self._rest = np.frombuffer(rest.getbuffer(), np.uint8)
        self.nbytes = sum(frame.size for frame in (self._rest, *self._apart))

    def open(self) -> T:
        content: T = pickle.loads(self._rest.data, buffers=self._apart)
        return content

    def _stays_inside(self, buffer: pickle.PickleBuffer) -> bool:
        frame = np.frombuffer(buffer.raw(), np.uint8)
        if frame.size >= _APART_FROM:
            self._apart.append(frame)
        return frame.size < _APART_FROM


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        checkpoint()
        if type(value) is np.ndarray:  # NumPy's own way would copy bfloat16.
            data = pickle.PickleBuffer(value.ravel().view(np.uint8).data)
            return _array, (data, value.shape, value.dtype)
        if type(value) is Spec:
            return spec_of, (value.shape, value.dtype)
        if isinstance(value, np.dtype):
            return as_dtype, (NAMES[value],)
        return NotImplemented


def _array(data: Any, shape: tuple[int, ...], dtype: DType) -> Array:
    """Dask receives frames end to end, so one may start at any address."""
    array = np.frombuffer(data, dtype).reshape(shape)
    return array if array.flags.aligned else array.copy()


sizeof.register(Packed, lambda packed: packed.nbytes)
