import os
import re
import signal
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import opwire
from opwire import InvalidArgumentError, MalformedRequestError
from opwire.core.errors import Naming, excerpt, mismatch
from opwire.wire import json_text
from opwire.wire.tensors import write_base64, write_json
from opwire_service import embedded
from opwire_service.cli import formats
from opwire_service.cli.csv_files import CsvOptions
from opwire_service.cli.files import Meter, read_json, write_all
from opwire_service.cli.options import ApiKey, CaFile
from opwire_service.handlers.descriptors import read_op


def run(
    name: Annotated[
        str,
        typer.Argument(
            metavar="OP", help="An op's name, or a descriptor: a file, inline JSON, or - for stdin."
        ),
    ],
    tensors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TENSOR]...",
            help="Each is inline JSON, or a .npy, .csv, .json, .npz or .safetensors file. "
            "FILE:NAME picks one of several tensors.",
        ),
    ] = None,
    args: Annotated[
        list[str] | None,
        typer.Option("--arg", "-a", metavar="NAME=JSON", help="An arg of the op. Repeat for more."),
    ] = None,
    outs: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            help="A .npy or .csv file for each output, or one .npz, .safetensors or .json file. "
            "Without it, JSON is printed.",
        ),
    ] = None,
    header: Annotated[
        bool | None, typer.Option(help="Whether a CSV file has a header, if that is in doubt.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None,
        typer.Option(help="A CSV file's decimal mark, if that is in doubt."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="Run on this server, rather than in this process.")
    ] = None,
    api_key: ApiKey = None,
    ca_file: CaFile = None,
    device: Annotated[
        str | None, typer.Option(help="Without --url: auto, cpu, cuda or cuda:N.")
    ] = None,
) -> None:
    """Run one op on files or inline JSON.

    \b
    opwire run rsub_scalar '[1, 2, 3]' --arg num=10
    opwire run Pow_bp x.npy 2 g.npy --out dx.npy --out dy.npy
    opwire run request.json --url http://127.0.0.1:8000
    """
    if url and device:
        raise InvalidArgumentError("--device: with --url, the server chooses the device")
    # Leave by an exception, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Meter() as meter:
        read = partial(_value, meter, CsvOptions(header, decimal))
        descriptor = _descriptor(name, tensors or [], args or [], read)
        op = read_op(descriptor)
        if descriptor.get("keep"):
            raise InvalidArgumentError("keep: opwire run has no workspace; use --out")
        with Naming("--out"):
            as_tensors = formats.check_outs(outs or [], op.specs)
        with (
            opwire.Client(url, api_key=api_key, ca_file=ca_file)
            if url
            else embedded(device) as client
        ):
            with meter.step(
                f"Running {op.op_name}",
                max(x.size * x.dtype.itemsize for x in (*op.inputs, *op.specs)),
            ):
                result = client.execute(op)
            outputs = result if isinstance(result, tuple) else (result,)
            if outs and as_tensors:
                write_all(outs, formats.contents(outs, outputs), meter)
                return
            write = write_base64 if descriptor.get("encoding") == "base64" else write_json
            reply = {"outputs": list(map(write, outputs)), "device": client.info()["device"]}
        text = json_text.dump(reply) + b"\n"
        if outs:
            write_all(outs, [text], meter)
            return
    sys.stdout.buffer.write(text)


def _descriptor(name: str, tensors: list[str], args: list[str], read: Callable[[str], Any]) -> Any:
    for word in (name, *tensors):
        if word.startswith("--"):
            raise InvalidArgumentError(f"no option is named {excerpt(word)}; see opwire run --help")
    if name.isidentifier():
        return {"name": name, "args": _named_args(args), "tensors": [*map(read, tensors)]}
    if tensors or args or formats.is_tensor_file(name):
        raise mismatch("an op's name before any tensors or --arg", name)
    return read(name)


def _value(meter: Meter, options: CsvOptions, word: str) -> Any:
    """A command-line word as inline JSON, or the contents of the file that it names."""
    if formats.is_tensor_file(word):
        return formats.read_tensor_file(word, meter, options)
    try:
        return json_text.parse(os.fsencode(word))
    except MalformedRequestError as error:
        if re.fullmatch(r"\s*[\[{].*|[-+.\d]*\d[-+.\d]*", word, re.DOTALL):
            raise error.within(excerpt(word)) from None
    return read_json(Path(word), meter)


def _named_args(args: list[str]) -> dict[str, Any]:
    named = {}
    for arg in args:
        name, _, text = (part.strip() for part in arg.partition("="))
        if name in named:
            raise InvalidArgumentError(f"--arg: expected {excerpt(name)} once, got it twice")
        try:
            named[name] = json_text.parse(os.fsencode(text))
        except MalformedRequestError:
            raise mismatch("NAME=JSON, as in axis=[0,1] or reverse=true", arg).within(
                "--arg"
            ) from None
    return named
