"""`opwire ls`, `rm` and `status`: what a server holds, and how busy it is."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ByteSize
from rich.cells import cell_len

from opwire import InvalidArgumentError, NotFoundError
from opwire.clients.blocking import BlockingRemote
from opwire.clients.connection import Connection
from opwire.clients.protocol import DEFAULT_TIMEOUT, DEFAULT_URL
from opwire.clients.retries import DEFAULT_RETRY_SECONDS
from opwire.clients.transport import Request, Route, run_to_end
from opwire.core.errors import Naming, excerpt, suggest
from opwire.core.names import DEFAULT_WORKSPACE, checked_token, private_name
from opwire_service.cli.options import ApiKey, CaFile, Url

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_DELETE = {"tensor": Route.DELETE_TENSOR, "graph": Route.DELETE_GRAPH}


def ls(
    workspace: Annotated[
        str | None, typer.Option(metavar="NAME", help="List only this workspace.")
    ] = None,
    scratch: Annotated[
        bool, typer.Option("--scratch", help="Also list each name that a live client holds.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    ca_file: CaFile = None,
) -> None:
    """List your workspaces' tensors and graphs, and the graphs that other tenants share."""
    with _calling(url, api_key, ca_file) as call:
        listing = _listing(call, workspace, scratch)
    if as_json:
        return _print_json(listing)
    rows = []
    for each in listing["workspaces"]:
        for kind in "graph", "tensor":
            for entry in sorted(each[f"{kind}s"], key=lambda entry: entry["name"]):
                size = _size(entry["bytes"])
                rows.append((each["name"], kind, entry["name"], size, _details(entry)))
        if each["scratch_bytes"] and not scratch:
            rows.append((each["name"], "scratch", "", _size(each["scratch_bytes"]), ""))
    rows += [("", "graph", entry["name"], "", _details(entry)) for entry in listing["shared"]]
    return _print_table([("WORKSPACE", "KIND", "NAME", "SIZE", "DETAILS"), *rows])


def rm(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Tensors or graphs, by their exact names."),
    ] = None,
    workspace: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where they are.", show_default="default")
    ] = None,
    tensor: Annotated[bool, typer.Option("--tensor", help="The names are of tensors.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="The names are of graphs.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove the whole of --workspace, in place of names.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    ca_file: CaFile = None,
) -> None:
    """Remove tensors and graphs. If any name is missing or ambiguous, nothing is removed."""
    if everything and (names or tensor or graph or workspace is None):
        raise InvalidArgumentError("--all needs --workspace, and takes no name or kind")
    if not (everything or names):
        raise InvalidArgumentError("expected the names to remove, or --workspace NAME --all")
    workspace = DEFAULT_WORKSPACE if workspace is None else workspace
    kinds = [kind for kind, is_on in [("tensor", tensor), ("graph", graph)] if is_on] or [*_DELETE]
    removed: list[dict[str, str]] = []
    with _calling(url, api_key, ca_file) as call:
        found = _listing(call, workspace, scratch=True)["workspaces"]
        held = {kind: {e["name"] for each in found for e in each[f"{kind}s"]} for kind in kinds}
        if everything and not found:
            raise NotFoundError(f"the workspace {excerpt(workspace)} holds nothing")
        chosen = {name: _kind_of(name, held, workspace) for name in names or ()}
        try:
            for name, kind in (chosen or {workspace: "workspace"}).items():
                route = Route.DELETE_WORKSPACE if everything else _DELETE[kind]
                call(route, workspace, name=name, writes=True)
                removed.append({"workspace": workspace, "kind": kind, "name": name})
        finally:  # If the server fails partway, say what is gone.
            if as_json:
                _print_json({"removed": removed})
            else:
                for each in removed:
                    typer.echo(f"Removed the {each['kind']} {each['name']!r}.")


def status(
    as_json: AsJson = False, url: Url = DEFAULT_URL, api_key: ApiKey = None, ca_file: CaFile = None
) -> None:
    """Show a server's device, memory and queue: your own share, or to an operator all of it."""
    with _calling(url, api_key, ca_file) as call:
        info = call(Route.INFO, DEFAULT_WORKSPACE)
    if as_json:
        return _print_json(info)
    load, limits, is_operator = info["load"], info["limits"], info["is_operator"]
    memory = load["memory_bytes"]
    quota = limits["max_total_resident_bytes" if is_operator else "max_resident_bytes"]
    whose = "the whole server's" if is_operator else "its own"
    rows = [
        ("version", info["version"]),
        ("device", f"{info['device']} ({info['backend']})"),
        ("tenant", f"{info['tenant']}, which sees {whose} figures"),
        ("queue", f"{load['running']} running, {load['waiting']} waiting"),
        ("resident memory", f"{_size(memory['resident'])} of {_size(quota)}"),
        ("working memory", _size(memory["live"])),
    ]
    if "pooled" in memory:
        rows.append(("pooled memory", _size(memory["pooled"])))
    for worker in info["workers"]:
        held = f"{_size(worker['resident_bytes'])} of {_size(worker['max_resident_bytes'])}"
        rows.append(("worker", f"{worker['address']} on {worker['device']}, {held} resident"))
    return _print_table(rows)


@contextmanager
def _calling(url: str, api_key: str | None, ca_file: Path | None) -> Iterator[Callable[..., Any]]:
    """Without a `Client`, which would take a lease, and free a private workspace on closing."""
    connection = Connection(url, api_key, DEFAULT_TIMEOUT, DEFAULT_RETRY_SECONDS, ca_file, False)
    remote, lease = BlockingRemote(connection), private_name()

    def call(route: Route, workspace: str, **fields: Any) -> Any:
        request = Request(route, workspace=workspace, lease=lease, **fields)
        return run_to_end(remote.send(request)).document

    try:
        yield call
    finally:
        run_to_end(remote.close())


def _listing(call: Callable[..., Any], workspace: str | None, scratch: bool) -> Any:
    query = {"scratch": json.dumps(scratch)}
    if workspace is not None:
        with Naming("--workspace"):
            query["workspace"] = checked_token(workspace)
    # Behind replicas, the request's own workspace chooses the server.
    return call(Route.LIST_WORKSPACES, workspace or DEFAULT_WORKSPACE, query=query)


def _kind_of(name: str, held: dict[str, set[str]], workspace: str) -> str:
    kinds = [kind for kind, names in held.items() if name in names]
    if len(kinds) > 1:
        raise InvalidArgumentError(
            f"{excerpt(name)} is both a tensor and a graph; choose with --tensor or --graph"
        )
    if not kinds:
        nearest = suggest(name, sorted(set().union(*held.values())))
        raise NotFoundError(
            f"the workspace {excerpt(workspace)} has no {' or '.join(held)} "
            f"named {excerpt(name)}{nearest}"
        )
    return kinds[0]


def _details(entry: dict[str, Any]) -> str:
    if "dtype" in entry:
        return f"{entry['dtype']}{entry['shape']}"
    notes = ["shared"] if entry.get("shared") else []
    return ", ".join(notes + [f"max_batch {entry.get('max_batch')}"] * ("max_batch" in entry))


def _size(count: int) -> str:
    return ByteSize(count).human_readable(separator=" ")


def _print_json(document: Any) -> None:
    typer.echo(json.dumps(document, indent=2))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """Plain text that is never cut short or read as markup, so that a name can be copied."""
    rows = [[*map(_visible, row)] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        typer.echo("  ".join(cells).rstrip())


def _visible(text: str) -> str:
    """In quotes if it would look like another name, as "w " looks like "w"."""
    is_plain = text.isprintable() and text == text.strip() and not text.startswith(("'", '"'))
    return text if is_plain else repr(text)
