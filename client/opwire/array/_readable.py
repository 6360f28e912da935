"""The ways to read an array: as a Python number, as text, as NumPy's array or by DLPack."""

import sys
from math import prod
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from opwire.array._cell import Cell
from opwire.array._device import is_tracing
from opwire.core.errors import OpwireError
from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array as NumPyArray

_DLPACK_CPU = 1, 0
_SHOWN_WHOLE = 1 << 16


class Readable(Cell):
    __slots__ = ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def item(self) -> Any:
        return self._only("item").item()

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def __bool__(self) -> bool:
        return bool(self._only("bool", is_exact=False))

    def __int__(self) -> int:
        return int(self._only("int", is_exact=False).item())

    def __float__(self) -> float:
        return float(self._only("float").item())

    def __complex__(self) -> complex:
        return complex(self._only("complex").item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError(f"expected a 0-d integer array as an index, got {self._described}")
        return int(self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def _only(self, name: str, *, is_exact: bool = True) -> NumPyArray:
        if self.size != 1:
            kind = ValueError if name in ("bool", "item") else TypeError
            raise kind(f"{name}: expected one element, got {self._described}; reduce it first")
        return np.asarray(self._elements(fetch=True, is_exact=is_exact))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> NumPyArray:
        if copy is False:
            raise ValueError("an array on a server can be read only by copying it")
        download = np.asarray(self._elements(fetch=True), dtype)
        # ndimage writes to its `output=` by way of np.asarray. That must fail, and not be lost.
        if not copy and sys._getframe(1).f_globals.get("__name__", "").startswith("scipy.ndimage"):
            download.flags.writeable = False
        return download

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a download of the array."""
        if copy is False:
            raise BufferError("an array on a server can be exported only by copying it")
        array: Any = np.require(np.asarray(self), requirements="W")
        return array.__dlpack__(stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __opwire_tensor__(self) -> NumPyArray | RemoteTensor:
        """For ops, graphs and clients: the elements as they are now, which the caller may write."""
        found = self._elements()
        if isinstance(found, np.ndarray):
            return found.copy()
        return self._device.copy_of(found)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "an array on a server cannot be pickled; pickle np.asarray(x), or name it with "
            "client.put(x, name) and find it again with xp.asarray(client.tensor(name))"
        )

    def __repr__(self) -> str:
        try:
            text = self._text(separator=", ", prefix="Array(")
        except (OpwireError, TypeError) as error:
            return f"<Array {self._described}: {error}>"
        return f"Array({text}, dtype={self.dtype})"

    def __str__(self) -> str:
        return self._text() if not is_tracing() else repr(self)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        return format(self._only("format", is_exact=False).item(), spec)

    def _text(self, **options: Any) -> str:
        """Of a large array, only the corners that NumPy would print are downloaded."""
        shown, printing = self._get(), np.get_printoptions()
        if self.size > max(printing["threshold"], _SHOWN_WHOLE):
            edge, options["threshold"] = printing["edgeitems"], 0
            for axis, length in enumerate(self.shape):
                if length > 2 * edge:
                    shown = shown[(slice(None),) * axis + ([*range(edge + 1), *range(-edge, 0)],)]
        elements: Any = self._of(shown, self._device)._elements(fetch=True, is_exact=False)
        return np.array2string(elements, **options) if self.ndim or options else str(elements)

    @property
    def _described(self) -> str:
        return f"{self.dtype}{list(self.shape)}"
