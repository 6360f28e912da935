"""The standard's inspection API."""

from contextlib import suppress
from typing import Any

import numpy as np

from opwire.array._devices import device_of
from opwire.array._families import functions
from opwire.core.dtypes import FLOAT64, INT64, NAMES, DType, is_half
from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import MAX_RANK


class Info:
    """What the namespace supports. Every server has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Any:
        """The client that new arrays go to, or None if there is none."""
        with suppress(InvalidArgumentError):
            return device_of(None).client
        return None

    def devices(self) -> tuple[Any, ...]:
        """The default device alone, since any client is a device too."""
        return () if (default := self.default_device()) is None else (default,)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        floating = {"real floating": FLOAT64, "complex floating": np.dtype(np.complex128)}
        return floating | {"integral": INT64, "indexing": INT64}

    def dtypes(
        self, *, device: Any = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes, which leave out float16 and bfloat16."""
        is_of_kind = functions("")["isdtype"]
        return {
            name: dtype
            for dtype, name in NAMES.items()
            if not is_half(dtype) and (kind is None or is_of_kind(dtype, kind))
        }
