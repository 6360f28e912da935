"""A registered graph as a record: its first blob defines it, and the others are its constants."""

from typing import Any

import orjson

from opwire import Spec
from opwire.graph.reader import Reader
from opwire.graph.writer import write_graph
from opwire.wire.tensors import read_tensor, write_spec
from opwire_service.config.limits import Limits
from opwire_service.disk.folder import StateFolder
from opwire_service.disk.records import Record
from opwire_service.durability.blobs import read_array
from opwire_service.handlers.graphs import CheckedGraph
from opwire_service.handlers.large_graph import LargeGraph
from opwire_service.handlers.resolver import Ref
from opwire_service.workspaces.entries import StoredTensor


def define(graph: CheckedGraph) -> bytes:
    """As in a graph file, gradients and composite ops are spelt out as ordinary nodes."""
    tensors = {variable.name: write_spec(variable) for variable in graph.values}
    for variable, value in graph.values.items():
        if type(value) is Ref:
            tensors[variable.name]["ref"] = value.name
    for number, variable in enumerate(graph.constants(), 1):
        tensors[variable.name] |= {"blob": number, "is_known": variable in graph.known}
    names = {name: variable.name for name, variable in graph.named.items()}
    own = {"tensors": tensors, "names": names, "fetch": graph.fetch, "keep": graph.keep}
    return orjson.dumps(write_graph(list(graph.graph), write_spec) | own)


def rebuild(folder: StateFolder, record: Record, title: str, limits: Limits) -> CheckedGraph:
    """It reads only the small constants, which planning may need. A run loads the others."""
    definition = orjson.loads(folder.read(record.blobs[0]))
    stored: dict[str, StoredTensor] = {}

    def read(node: Any) -> Any:
        if type(node) is not dict or not node.keys() & {"ref", "blob"}:
            return read_tensor(node)
        spec = Spec(node["shape"], node["dtype"])
        if "ref" in node:
            return Ref(node["ref"], spec)
        tensor = stored[node["name"]] = StoredTensor(title, spec, record.blobs[node["blob"]])
        return read_array(folder, tensor) if node["is_known"] else tensor

    for name, node in definition["tensors"].items():
        if "blob" in node:
            node["name"] = name
    reader = Reader(bare := LargeGraph(), read)
    reader.read(definition)
    named = {name: reader[own] for name, own in definition["names"].items()}
    graph = CheckedGraph(bare, named, reader.values, definition, limits)
    graph.values |= {reader[name]: tensor for name, tensor in stored.items()}
    graph.serving = record.details.get("serving", {})
    graph.pin_refs()
    return graph
