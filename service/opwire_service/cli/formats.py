"""The formats in which `opwire run` reads and writes tensors, told apart by the file's suffix."""

import io
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

from opwire import InvalidArgumentError, Spec
from opwire.core.dtypes import BFLOAT16
from opwire.core.errors import excerpt, mismatch, suggest
from opwire.core.files import as_safetensors, read_safetensors
from opwire.core.spec import Array, describe
from opwire_service.cli.csv_files import CsvOptions, format_csv, parse_csv
from opwire_service.cli.files import Meter, naming, read_npy

_TENSOR_FILE = re.compile(r"(.*\.(?:npy|csv|tsv))|(.*\.(?:npz|safetensors))(?::(.+))?", re.I | re.S)
_ARCHIVES = ".npz", ".safetensors"
# What NumPy and zipfile raise for a file that is damaged, or of another kind.
_UNREADABLE = BadZipFile, EOFError, MemoryError, OverflowError, RuntimeError, TokenError, ValueError


def is_tensor_file(word: str) -> bool:
    return bool(_TENSOR_FILE.fullmatch(word))


def read_tensor_file(word: str, meter: Meter, options: CsvOptions) -> Any:
    """In a file of several tensors, `FILE:NAME` picks one."""
    single, archive, name = _TENSOR_FILE.fullmatch(word).groups()  # type: ignore[union-attr]
    path = Path(single or archive)
    if (suffix := path.suffix.lower()) == ".npy":
        return read_npy(path, meter)
    with naming(path), meter.step(f"Reading {path.name}", path.stat().st_size):
        if single:
            return parse_csv(path.read_bytes(), options)
        if suffix == ".npz":
            return _from_npz(path, name)
        arrays = read_safetensors(path)
        return arrays[_chosen(arrays, name)]


def check_outs(outs: Sequence[Path], specs: Sequence[Spec]) -> bool:
    """Refuse, before any work is done, what could not be saved. False if the reply is JSON."""
    for path in outs:
        if path.is_dir() or not path.parent.is_dir():
            raise mismatch("a file in a folder that exists", str(path))
    suffixes = [path.suffix.lower() for path in outs]
    if suffixes in ([], [".json"]):
        return False
    is_one_each = len({path.resolve() for path in outs}) == len(outs) == len(specs)
    if len(suffixes) == 1 and suffixes[0] in _ARCHIVES:
        suffixes *= len(specs)
    elif not (is_one_each and {*suffixes} <= {".npy", ".csv"}):
        each = f"a .npy or .csv file for each output ({len(specs)})"
        raise mismatch(f"{each}, or one .npz, .safetensors or .json file", [*map(str, outs)])
    for suffix, spec in zip(suffixes, specs, strict=True):
        if not _holds(suffix, spec):
            raise InvalidArgumentError(f"a {suffix} file cannot hold {describe(spec)}; use .json")
    return True


def contents(outs: Sequence[Path], arrays: Sequence[Array]) -> list[Array | bytes]:
    """What goes into each file. An array is for `write_all` to write as a .npy file."""
    named: dict[str, Any] = {f"output_{k}": array for k, array in enumerate(arrays)}
    match outs[0].suffix.lower():
        case ".safetensors":
            return [as_safetensors(named)]
        case ".npz":
            np.savez(file := io.BytesIO(), **named)
            return [file.getvalue()]
    pairs = zip(outs, arrays, strict=True)
    return [format_csv(x) if path.suffix.lower() == ".csv" else x for path, x in pairs]


def _holds(suffix: str, spec: Spec) -> bool:
    if suffix == ".csv":
        return len(spec.shape) <= 2 and spec.dtype.kind != "c"
    return spec.dtype != (np.complex128 if suffix == ".safetensors" else BFLOAT16)


def _from_npz(path: Path, name: str | None) -> Array:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            array = archive[chosen := _chosen(archive, name)]
    except InvalidArgumentError:
        raise
    except (*_UNREADABLE, zlib.error) as error:
        raise InvalidArgumentError(f"expected a whole .npz file of numbers: {error}") from None
    if not isinstance(array, np.ndarray):
        raise InvalidArgumentError(f"expected an array, but {excerpt(chosen)} is another file")
    return array


def _chosen(arrays: Mapping[str, Array], name: str | None) -> str:
    names = sorted(arrays)
    if name is None and len(names) != 1:
        raise InvalidArgumentError(f"it holds {excerpt(names)}; pick one with FILE:NAME")
    if name is not None and name not in names:
        others = suggest(name, names) or f"; it holds {excerpt(names)}"
        raise InvalidArgumentError(f"it has no tensor named {excerpt(name)}{others}")
    return name or names[0]
