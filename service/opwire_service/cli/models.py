from pathlib import Path
from typing import Annotated

import typer

import opwire
from opwire import InvalidArgumentError, UnsupportedModelError
from opwire.clients.protocol import DEFAULT_URL
from opwire.core.names import DEFAULT_WORKSPACE
from opwire.core.spec import describe
from opwire_service.cli.options import ApiKey, CaFile, Url

_TENSORFLOW = (".pb", ".pbtxt")


def import_model(
    model: Annotated[
        Path,
        typer.Argument(help="An ONNX file, a saved .opwire graph, or TensorFlow's .pb or .pbtxt."),
    ],
    name: Annotated[
        str | None, typer.Option(help="What to register it as. By default, the file's stem.")
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Cut the model at this value, and make it an output. It may be repeated.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only report what is unsupported. It needs no server.")
    ] = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Let other tenants run it, as OWNER:NAME.")
    ] = False,
    max_batch: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Join concurrent calls, up to so many rows.")
    ] = None,
    url: Url = DEFAULT_URL,
    workspace: Annotated[str, typer.Option(help="Where callers will find it.")] = DEFAULT_WORKSPACE,
    api_key: ApiKey = None,
    ca_file: CaFile = None,
) -> None:
    """Register a model with a server, for /v1/graphs and /v2/models to run."""
    try:
        graph = _read(model, output)
    except UnsupportedModelError as error:
        if not check:
            raise
        typer.echo("\n  ".join([f"opwire cannot run these parts of {model}:", *error.unsupported]))
        raise typer.Exit(1) from None
    if check:
        typer.echo(f"opwire can run all of {model}.")
    else:
        with opwire.Client(url, api_key=api_key, workspace=workspace, ca_file=ca_file) as client:
            name = model.stem if name is None else name
            client.register(graph, name, shared=shared, max_batch=max_batch)
        typer.echo(f"Registered {name!r} in the workspace {workspace!r}.")
    for role, variables in ("input ", graph.inputs), ("output", graph.outputs):
        for variable in variables:
            typer.echo(f"  {role} {variable.name}: {describe(variable)}")


def _read(path: Path, outputs: list[str] | None) -> opwire.Graph:
    try:
        if path.suffix.lower() == ".opwire":
            return _saved(path, outputs)
        if path.suffix.lower() in _TENSORFLOW:
            return opwire.from_tensorflow(path, outputs=outputs)
        return opwire.from_onnx(path, outputs=outputs or None)
    except OSError as error:
        raise InvalidArgumentError(f"{path}: {error.strerror}") from None


def _saved(path: Path, outputs: list[str] | None) -> opwire.Graph:
    graph = opwire.Graph.load(path)
    graph.outputs = [graph[name] for name in outputs] if outputs else graph.outputs
    if not graph.outputs:
        raise InvalidArgumentError(f"{path}: the graph has no outputs; name them with --output")
    return graph
