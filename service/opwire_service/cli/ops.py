import json
from typing import Annotated, Any

import typer

from opwire.declare import catalog, registry


def ops(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An op name, alias or class name.")
    ] = None,
) -> None:
    """List the ops, or describe one."""
    if name is None:
        entries = map(catalog.entry, registry.all_ops())
        _print_columns([(entry["name"], entry["description"].splitlines()[0]) for entry in entries])
        return
    entry = catalog.entry(registry.lookup(name))
    typer.echo(f"{entry['name']}: {entry['description']}\n")
    rows = [
        ("class", f"opwire.ops.{entry['class']}"),
        ("aliases", ", ".join(entry["aliases"])),
        *[("input", f"{field['name']}: {field['takes']}") for field in entry["inputs"]],
        *[("arg", _describe_arg(arg)) for arg in entry["args"]],
        ("TensorFlow", ", ".join(entry["tensorflow_names"])),
        ("ONNX", ", ".join(entry["onnx_names"])),
        ("example", json.dumps(entry["example"])),
    ]
    _print_columns([row for row in rows if row[1]])


def _describe_arg(arg: dict[str, Any]) -> str:
    default = "required" if arg["required"] else f"default {json.dumps(arg['default'])}"
    return f"{arg['name']}: {_kind(arg['schema'])}, {default} ({arg['nd4j_list']})"


def _kind(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return _kind(schema["anyOf"][0])
    return f"list of {_kind(schema['items'])}s" if "items" in schema else str(schema["type"])


def _print_columns(rows: list[tuple[str, str]]) -> None:
    width = max(len(label) for label, _ in rows)
    for label, text in rows:
        typer.echo(f"{label:{width}}  {text}")
