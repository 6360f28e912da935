"""A graph in a file: a zip of its JSON and its tensors' bytes. docs/graphs.md defines it."""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NotRequired
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import orjson
from typing_extensions import TypedDict

from opwire.core.errors import InvalidArgumentError, Naming, excerpt, mismatch
from opwire.core.spec import Array, Spec
from opwire.graph.reader import Reader
from opwire.graph.variable import Kind, Variable
from opwire.graph.writer import write_graph
from opwire.ir.rules import check_like
from opwire.wire import json_text
from opwire.wire.envelope import Envelope
from opwire.wire.tensors import from_bytes, raw_bytes, read_tensor, write_spec

if TYPE_CHECKING:
    from opwire.graph.graph import Graph

FORMAT, VERSION = "opwire-graph", 1
_INDEX = "graph.json"
# What zipfile raises for damage, and for a password or a compression that it cannot undo.
_UNREADABLE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


class _Index(TypedDict):
    format: str
    version: int
    variables: list[str]
    placeholders: dict[str, Any]
    tensors: dict[str, Any]
    ops: list[Any]
    fetch: NotRequired[list[str]]


_ENVELOPE = Envelope(_Index)


def save(
    variables: Sequence[Variable],
    values: Mapping[Variable, Array],
    outputs: Sequence[Variable],
    path: str | os.PathLike[str],
) -> None:
    with _replacing(Path(path).resolve()) as file, ZipFile(file, "w") as archive:

        def store(variable: Variable) -> dict[str, Any]:
            with Naming(variable.kind, variable.name):
                check_like(array := values[variable], variable)
            member = f"tensors/{len(archive.filelist)}"
            archive.writestr(ZipInfo(member), raw_bytes(array))
            return write_spec(array) | {"member": member}

        trained = [variable.name for variable in variables if variable.kind is Kind.VARIABLE]
        index = {"format": FORMAT, "version": VERSION, "variables": trained}
        if outputs:
            index["fetch"] = [variable.name for variable in outputs]
        archive.writestr(ZipInfo(_INDEX), orjson.dumps(index | write_graph(variables, store)))


def load(graph: "Graph", path: str | os.PathLike[str]) -> None:
    with Naming(os.fspath(path)), Path(path).open("rb") as file:
        with _reading():
            archive = ZipFile(file)
            text = archive.read(_INDEX)
        index = _ENVELOPE.check(_of_known_version(json_text.parse(text)))
        reader = Reader(graph, partial(_tensor, archive), set(index["variables"]))
        reader.read(index)
        for variable, value in reader.values.items():
            if not isinstance(value, np.ndarray):
                raise InvalidArgumentError(f"{excerpt(variable.name)} has no values")
            variable.value = value
        for name in index["variables"]:
            if reader[name].kind is not Kind.VARIABLE:
                raise mismatch("the names of tensors", name).within("variables")
        graph.outputs = [reader[name] for name in index.get("fetch", ())]


def _of_known_version(index: Any) -> Any:
    if not isinstance(index, dict) or index.get("format") != FORMAT:
        raise InvalidArgumentError("expected a graph that opwire saved, got another kind of zip")
    if (version := index.get("version")) != VERSION:
        raise InvalidArgumentError(
            f"expected format version {VERSION}, got {excerpt(version)}; upgrade opwire to open it"
        )
    return index


def _tensor(archive: ZipFile, node: Any) -> Any:
    if not isinstance(node, dict) or "member" not in node:
        return read_tensor(node)
    spec = Spec(node.get("shape"), node.get("dtype"))  # type: ignore[arg-type]
    with _reading(), archive.open(str(node["member"])) as member:
        # One byte more shows a member that is too long, without unpacking all of it.
        raw = member.read(spec.size * spec.dtype.itemsize + 1)
    return from_bytes(raw, spec)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InvalidArgumentError(f"expected a whole graph that opwire saved: {error}") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's name only once it is whole and on the disk."""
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
