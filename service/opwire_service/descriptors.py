"""The envelope of a request, and the ops that it describes. Pydantic never looks into a tensor."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, NotRequired, TypeAlias, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from opwire import InvalidArgumentError, Op, OpwireError
from opwire.declare.build import build
from opwire.errors import excerpt, mismatch, suggest
from opwire.wire.tensors import read_tensor
from opwire_service.limits import Limits

Encoding: TypeAlias = Literal["json", "base64"]

T = TypeVar("T")


class Descriptor(TypedDict):
    """One op. `args` is named, or holds ND4J's lists. `encoding` is the form of JSON replies."""

    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]

    name: str
    args: NotRequired[dict[str, Any] | None]
    tensors: list[Any]
    encoding: NotRequired[Encoding]


class Batch(TypedDict):
    """Independent descriptors. `encoding` is for those that do not state their own."""

    __pydantic_config__ = ConfigDict(extra="forbid", strict=True)  # type: ignore[misc]

    requests: list[Any]
    encoding: NotRequired[Encoding]


class Entry(NamedTuple):
    op: Op | OpwireError
    encoding: Encoding


class Envelope(Generic[T]):
    """A pydantic check whose errors read like all our others."""

    _EXPECTED: Mapping[str, str] = {"dict_type": "an object", "list_type": "a list"}

    def __init__(self, kind: type[T]) -> None:
        self.adapter = TypeAdapter(kind)
        self._keys = list(kind.__annotations__)

    def check(self, document: Any) -> T:
        try:
            checked: T = self.adapter.validator.validate_python(document)
        except ValidationError as invalid:
            raise self._explain(invalid, document) from None
        return checked

    def _explain(self, invalid: ValidationError, document: Any) -> InvalidArgumentError:
        keys = ", ".join(self._keys)
        if not isinstance(document, dict):
            return mismatch(f"an object with the keys {keys}", document)
        # A misspelt key comes first, since it is also the reason why another is missing.
        for key in document:
            if key not in self._keys:
                return InvalidArgumentError(
                    f"expected the keys {keys}, got {excerpt(key)}{suggest(key, self._keys)}"
                )
        error = invalid.errors()[0]
        if error["type"] == "missing":
            return InvalidArgumentError(f"{error['loc'][0]}: expected this key, got none")
        expected = self._EXPECTED.get(error["type"]) or error["msg"].partition("should be ")[2]
        return mismatch(expected, error["input"]).within(str(error["loc"][0]))


DESCRIPTOR = Envelope(Descriptor)
BATCH = Envelope(Batch)


def read_op(document: Any, buffers: memoryview | None = None) -> Op:
    """`buffers` is the data section of a message in the binary form."""
    try:
        descriptor = DESCRIPTOR.check(document)
    except InvalidArgumentError as error:
        name = document.get("name") if isinstance(document, dict) else None
        is_plain_name = isinstance(name, str) and name.isidentifier() and len(name) < 60
        raise error.within(str(name)) if is_plain_name else error from None
    read = partial(read_tensor, buffers=buffers)
    return build(descriptor["name"], descriptor["tensors"], descriptor.get("args") or {}, read=read)


def read_entry(document: Any, buffers: memoryview | None, encoding: Encoding = "json") -> Entry:
    try:
        return Entry(read_op(document, buffers), document.get("encoding", encoding))
    except OpwireError as error:
        # A traceback would keep the whole request alive until the next garbage collection.
        return Entry(type(error)(error.detail), encoding)


def read_batch(document: Any, buffers: memoryview | None, limits: Limits) -> list[Entry]:
    batch = BATCH.check(document)
    limits.check("max_batch_entries", len(batch["requests"]), "the batch has {} entries")
    encoding = batch.get("encoding", "json")
    return [read_entry(request, buffers, encoding) for request in batch["requests"]]
