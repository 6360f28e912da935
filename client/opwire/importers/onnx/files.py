"""Reads a model's file, and the files beside it that hold its weights."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, external_data_helper
from onnx.checker import ValidationError

from opwire.core.errors import InvalidArgumentError, Naming, TooLargeError, excerpt, mismatch

_REPOSITORY_PREFIXES = ("models--", "datasets--", "spaces--")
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
        except (ValidationError, ValueError, RuntimeError) as error:
            raise InvalidArgumentError(
                f"external data: expected {excerpt(name)} to be a whole file in the model's "
                f"folder, and not a link: {str(error)[:500]}"
            ) from None
        sizes[os.fspath(file)] = file.stat().st_size
        read += len(tensor.raw_data)
        if read > _MAX_EXPANSION * sum(sizes.values()):
            raise TooLargeError(
                f"external data: its tensors take over {_MAX_EXPANSION} times what its files hold"
            )


def _cached_blob(model: Path, name: str) -> Path | None:
    """For a model in Hugging Face's cache: the file that a link beside it stands for.

    Every file in a repository's `snapshots` links into its `blobs`, and perhaps on into the
    cache's own. Only that whole layout counts, since an archive can bring links of its own.
    """
    if not model.is_symlink() or Path(name).is_absolute() or ".." in Path(name).parts:
        return None
    blobs = Path(os.path.realpath((model.parent / model.readlink()).parent))
    repository, folder = blobs.parent, Path(os.path.realpath(model.parent))
    is_repository = blobs.name == "blobs" and repository.name.startswith(_REPOSITORY_PREFIXES)
    if not (is_repository and folder.is_relative_to(repository / "snapshots")):
        return None
    file = Path(os.path.realpath(folder / name))
    is_blob = file.parent == blobs or file.is_relative_to(repository.parent / "blobs")
    return file if is_blob else None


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
