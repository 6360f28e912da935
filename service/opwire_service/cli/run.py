import os
import re
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import opwire
from opwire import InvalidArgumentError, MalformedRequestError, Op
from opwire.core.dtypes import BFLOAT16
from opwire.core.errors import excerpt, mismatch
from opwire.wire import json_text
from opwire.wire.tensors import write_base64, write_json
from opwire_service import embedded
from opwire_service.cli.files import Meter, read_json, read_npy, write_all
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
        typer.Argument(metavar="[TENSOR]...", help="Each is a .npy or .json file, or inline JSON."),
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
            help="A .npy file for each output, or one .json file. Without it, JSON is printed.",
        ),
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
        descriptor = _descriptor(name, tensors or [], args or [], meter)
        op = read_op(descriptor)
        if descriptor.get("keep"):
            raise InvalidArgumentError("keep: opwire run has no workspace; use --out")
        as_npy = _check_outs(outs or [], op)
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
            if outs and as_npy:
                write_all(outs, outputs, meter)
                return
            write = write_base64 if descriptor.get("encoding") == "base64" else write_json
            reply = {"outputs": list(map(write, outputs)), "device": client.info()["device"]}
        text = json_text.dump(reply) + b"\n"
        if outs:
            write_all(outs, [text], meter)
            return
    sys.stdout.buffer.write(text)


def _descriptor(name: str, tensors: list[str], args: list[str], meter: Meter) -> Any:
    for word in (name, *tensors):
        if word.startswith("--"):
            raise InvalidArgumentError(f"no option is named {excerpt(word)}; see opwire run --help")
    if name.isidentifier():
        values = [_value(tensor, meter) for tensor in tensors]
        return {"name": name, "args": _named_args(args), "tensors": values}
    if tensors or args or name.lower().endswith(".npy"):
        raise mismatch("an op's name before any tensors or --arg", name)
    return _value(name, meter)


def _value(word: str, meter: Meter) -> Any:
    """A command-line word as inline JSON, or the contents of the file that it names."""
    if word.lower().endswith(".npy"):
        return read_npy(Path(word), meter)
    try:
        return json_text.parse(os.fsencode(word))
    except MalformedRequestError as error:
        if re.fullmatch(r"\s*[\[{].*|[-+.\d]*\d[-+.\d]*", word, re.DOTALL):
            raise error.within(excerpt(word)) from None
    if word.lower().endswith(".npz"):
        raise mismatch("a .npy or .json file", word)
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


def _check_outs(outs: list[Path], op: Op) -> bool:
    """Refuse, before any work is done, what could not be saved. True if the files are .npy."""
    for path in outs:
        if path.is_dir() or not path.parent.is_dir():
            raise mismatch("a file in a folder that exists", str(path)).within("--out")
    suffixes = [path.suffix.lower() for path in outs]
    if suffixes in ([], [".json"]):
        return False
    if suffixes != [".npy"] * op.num_outputs or len({path.resolve() for path in outs}) < len(outs):
        expected = f"a .npy file for each output ({op.num_outputs}), or one .json file"
        raise mismatch(expected, list(map(str, outs))).within("--out")
    if BFLOAT16 in op.calculate_output_data_types():
        raise InvalidArgumentError("--out: a .npy file cannot hold bfloat16; use a .json file")
    return True
