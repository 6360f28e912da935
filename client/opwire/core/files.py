"""Writes files whole, and reads and writes named arrays in the safetensors format."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import safetensors.numpy

from opwire.core.errors import InvalidArgumentError
from opwire.core.spec import Array

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the path's name only once it is whole and on the disk."""
    path = Path(path).resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read_safetensors(path: FilePath) -> dict[str, Array]:
    Path(path).open("rb").close()  # The library's own errors do not say why a file cannot be read.
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, AttributeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"expected a whole safetensors file: {error}") from None


def as_safetensors(arrays: Mapping[str, Array]) -> bytes:
    if "__metadata__" in arrays:
        raise InvalidArgumentError("safetensors keeps the name '__metadata__' for itself")
    # The library writes an array's memory as it lies, whatever its strides.
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    try:
        return safetensors.numpy.save(dense)
    except safetensors.SafetensorError as error:
        raise InvalidArgumentError(f"safetensors cannot hold these arrays: {error}") from None
