"""A graph in a file: a zip of its JSON and its tensors' bytes. docs/graphs.md defines it."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import orjson
from typing_extensions import TypedDict

from opwire.core.errors import InvalidArgumentError, Naming, excerpt, mismatch
from opwire.core.files import replacing
from opwire.core.spec import Spec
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
    frozen: NotRequired[list[str]]
    state: NotRequired[dict[str, str]]
    updates: NotRequired[dict[str, str]]


_ENVELOPE = Envelope(_Index)


def save(graph: "Graph", path: str | os.PathLike[str]) -> None:
    variables = list(graph)
    values = graph.residency.snapshot(variables)
    with replacing(path) as file, ZipFile(file, "w") as archive:

        def store(variable: Variable) -> dict[str, Any]:
            with Naming(variable.kind, variable.name):
                check_like(array := values[variable], variable)
            member = f"tensors/{len(archive.filelist)}"
            archive.writestr(ZipInfo(member), raw_bytes(array))
            return write_spec(array) | {"member": member}

        index = {"format": FORMAT, "version": VERSION} | _roles(graph, variables)
        archive.writestr(ZipInfo(_INDEX), orjson.dumps(index | write_graph(variables, store)))


def _roles(graph: "Graph", members: Sequence[Variable]) -> dict[str, Any]:
    """The index's keys that say what values are for. One that has its default is left out."""
    variables = {v.name: v for v in members if v.kind is Kind.VARIABLE}
    optional = {
        "fetch": [variable.name for variable in graph.outputs],
        "frozen": [name for name, variable in variables.items() if not variable.trainable],
        "updates": {variable.name: value.name for variable, value in graph.updates.items()},
    }
    roles = {"variables": list(variables)} | {key: v for key, v in optional.items() if v}
    state = {name: variable.name for name, variable in graph.state.items()}
    return roles if state == {name: name for name in variables} else roles | {"state": state}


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
            reader[name].trainable = True
        for name in index.get("frozen", ()):
            reader[name].trainable = False
        graph.outputs = [reader[name] for name in index.get("fetch", ())]
        graph.updates = {reader[old]: reader[new] for old, new in index.get("updates", {}).items()}
        state = index.get("state", {name: name for name in index["variables"]})
        graph.state = {name: reader[held] for name, held in state.items()}
        if lacking := [name for name, variable in graph.state.items() if variable.value is None]:
            raise mismatch("the names of tensors", lacking[0]).within("state")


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
