"""Reads a model's file, and the files beside it that hold its weights."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, external_data_helper
from onnx.checker import ValidationError

from opwire.core.errors import InvalidArgumentError, Naming, TooLargeError, excerpt, mismatch

_MAX_EXPANSION = 16
"""Tensors may share a file's bytes. Without a limit, a small file could fill the memory."""


def load(path: str | os.PathLike[str]) -> onnx.ModelProto:
    if not isinstance(path, str | os.PathLike):
        raise mismatch("a path or an onnx.ModelProto", path)
    with Naming(os.fspath(path)):
        try:
            model = onnx.load(path, "protobuf", load_external_data=False)
            tensors = list(_tensors(model))
        except DecodeError:
            raise InvalidArgumentError("expected a whole ONNX model, got other bytes") from None
        _read_external_data(tensors, Path(path).absolute())
    return model


def _read_external_data(tensors: list[TensorProto], model: Path) -> None:
    sizes: dict[str, int] = {}
    read = 0
    for tensor in filter(external_data_helper.uses_external_data, tensors):
        name = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        try:
            folder, own = model.parent, name
            if blob := _cached_blob(model, name):
                folder, own = blob.parent, blob.name
                for entry in tensor.external_data:
                    entry.value = own if entry.key == "location" else entry.value
            # onnx refuses a location that leads out of the folder, by name or by a link.
            external_data_helper.load_external_data_for_tensor(tensor, os.fspath(folder))
            file = (folder / own).resolve()
        except (ValidationError, ValueError) as error:
            raise InvalidArgumentError(
                f"external data: expected {excerpt(name)} to be a whole file in the model's "
                f"folder, and not a link: {error}"
            ) from None
        sizes[os.fspath(file)] = file.stat().st_size
        read += len(tensor.raw_data)
        if read > _MAX_EXPANSION * sum(sizes.values()):
            raise TooLargeError(
                f"external data: its tensors take over {_MAX_EXPANSION} times what its files hold"
            )


def _cached_blob(model: Path, name: str) -> Path | None:
    """For a model in Hugging Face's cache: the file that a link beside it stands for.

    Every file there links into its repository's `blobs`, and perhaps on into the cache's own.
    """
    if not model.is_symlink() or Path(name).is_absolute() or ".." in Path(name).parts:
        return None
    blobs = Path(os.path.realpath((model.parent / model.readlink()).parent))
    file = Path(os.path.realpath(model.parent / name))
    is_cached = file.parent == blobs or file.is_relative_to(blobs.parent.parent / "blobs")
    return file if blobs.name == "blobs" and is_cached else None


def _tensors(message: Message) -> Iterator[TensorProto]:
    """Every tensor in the message. Raises for text that is not UTF-8, which arrives as bytes."""
    if isinstance(message, TensorProto):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.type not in (field.TYPE_MESSAGE, field.TYPE_STRING):
            continue
        value = getattr(message, field.name)
        is_one = isinstance(value, Message | str | bytes)
        for part in [value] * message.HasField(field.name) if is_one else value:
            if isinstance(part, bytes) and field.name != "doc_string":
                raise DecodeError
            if isinstance(part, Message):
                yield from _tensors(part)
