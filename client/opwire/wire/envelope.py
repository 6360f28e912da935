"""Validates the JSON objects around tensors. Pydantic never looks inside a tensor."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from pydantic import ConfigDict, Field, InstanceOf, TypeAdapter, ValidationError, with_config

from opwire.core.errors import InvalidArgumentError, excerpt, mismatch, suggest

T = TypeVar("T")

# These avoid holding the GIL for long: Pydantic would copy a whole dict, or make an error for every
# entry of a list.
Object: TypeAlias = InstanceOf[dict[str, Any]]
Names: TypeAlias = Annotated[list[str], Field(fail_fast=True)]


class Envelope(Generic[T]):
    """A strict check against a TypedDict, whose errors read like all our others."""

    _EXPECTED: Mapping[str, str] = {"is_instance_of": "an object", "list_type": "a list"}

    def __init__(self, kind: type[T]) -> None:
        self._kind = with_config(ConfigDict(extra="forbid", strict=True))(kind)
        self._keys = list(kind.__annotations__)

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._kind)

    def check(self, document: Any) -> T:
        if type(document) is dict and len(document) > len(self._keys):
            raise self._unknown_key(document)
        try:
            checked: T = self.adapter.validator.validate_python(document)
        except ValidationError as invalid:
            raise self._explain(invalid, document) from None
        return checked

    def _explain(self, invalid: ValidationError, document: Any) -> InvalidArgumentError:
        if not isinstance(document, dict):
            return mismatch(f"an object with the keys {', '.join(self._keys)}", document)
        # A misspelt key comes first, since it is also the reason why another is missing.
        if not all(key in self._keys for key in document):
            return self._unknown_key(document)
        error = invalid.errors()[0]
        if error["type"] == "missing":
            return InvalidArgumentError(f"{error['loc'][0]}: expected this key, got none")
        expected = self._EXPECTED.get(error["type"]) or error["msg"].partition("should be ")[2]
        return mismatch(expected, error["input"]).within(str(error["loc"][0]))

    def _unknown_key(self, document: dict[str, Any]) -> InvalidArgumentError:
        key, keys = next(key for key in document if key not in self._keys), ", ".join(self._keys)
        return InvalidArgumentError(
            f"expected the keys {keys}, got {excerpt(key)}{suggest(key, self._keys)}"
        )
