import json
from importlib import import_module
from typing import Annotated, Any

import typer

from opwire import UnknownOpError
from opwire.core.errors import excerpt
from opwire.ops.api import catalog, registry
from opwire.ops.api.search import search
from opwire_service.cli import reference


def ops(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An op name, alias or class name.")
    ] = None,
    words: Annotated[
        str,
        typer.Option(
            "--search", "-s", metavar="WORDS", help="Words, or NumPy's, PyTorch's or ONNX's name."
        ),
    ] = "",
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference.")] = False,
) -> None:
    """List the ops, search them, or describe one."""
    if name is not None:
        _describe(catalog.entry(registry.lookup(name)))
        return
    name, entries = words.strip(), [*map(catalog.entry, search(words))]
    functions = _array_functions(name) if name and not (markdown or registry.find(name)) else []
    if not entries and not functions:
        registry.refuse_lacking(name)
        raise UnknownOpError(f"no op's names or description have {excerpt(words)}")
    if markdown:
        typer.echo(reference.page(entries), nl=False)
    else:
        rows = [(entry["name"], entry["description"].splitlines()[0]) for entry in entries]
        _print_columns(functions + rows)


def _array_functions(name: str) -> list[tuple[str, str]]:
    """The functions of `opwire.array` that have this name, which may start as `np.` does."""
    main, name = import_module("opwire.array"), name.rpartition(".")[2]
    return [
        (f"{module.__name__}.{name}", (function.__doc__ or "").strip().partition("\n")[0])
        for module in (main, main.linalg, main.fft, main.special, main.random)
        if name in module.__all__ and callable(function := getattr(module, name))
    ]


def _describe(entry: dict[str, Any]) -> None:
    typer.echo(f"{entry['name']}: {entry['description']}\n")
    rows = [
        ("class", f"opwire.ops.{reference.constructor(entry)}"),
        ("aliases", ", ".join(entry["aliases"])),
        *[("input", _describe_input(field)) for field in entry["inputs"]],
        *[("arg", _describe_arg(arg)) for arg in entry["args"]],
        ("TensorFlow", ", ".join(entry["tensorflow_names"])),
        ("ONNX", ", ".join(entry["onnx_names"])),
        ("unlike ND4J", entry["differs_from_nd4j"]),
        ("on a GPU", "its data goes through the host" * entry["on_host"]),
        ("example", json.dumps(entry["example"])),
    ]
    _print_columns([row for row in rows if row[1]])


def _describe_input(field: dict[str, Any]) -> str:
    notes = ", a list of tensors" * ("many" in field) + ", optional" * ("optional" in field)
    return f"{field['name']}: {field['takes']}{notes}"


def _describe_arg(arg: dict[str, Any]) -> str:
    default = "required" if arg["required"] else f"default {json.dumps(arg['default'])}"
    places = (arg["nd4j_list"] or "by name only") + ", or a tensor" * ("tensor_position" in arg)
    return f"{arg['name']}: {_kind(arg['schema'])}, {default} ({places})"


def _kind(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return _kind(schema["anyOf"][0])
    if "enum" in schema:
        return "dtype" if "float32" in schema["enum"] else " | ".join(schema["enum"])
    return f"list of {_kind(schema['items'])}s" if "items" in schema else str(schema["type"])


def _print_columns(rows: list[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in rows)
    for label, text in rows:
        typer.echo(f"{label:{width}}  {text}")
