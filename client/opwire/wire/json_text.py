"""JSON text to and from Python values, in one call to the JSON library."""

import codecs
import re
from typing import Any

import orjson

from opwire.core.errors import MalformedRequestError, TooLargeError

MAX_NESTING = 1024  # orjson's own limit.

_STRING_OR_BETWEEN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|[^"]++', re.DOTALL)


def parse(text: bytes | memoryview) -> Any:
    """Parse strict JSON, allowing a byte order mark and bare NaN, Infinity and -Infinity.

    orjson holds the GIL throughout, so the server reads long text with `JsonReader` instead.
    """
    try:
        return loads(without_mark(text))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise TooLargeError(
                f"the JSON nests past the limit of {MAX_NESTING} (OPWIRE_MAX_JSON_NESTING)"
            ) from None
        raise MalformedRequestError(f"expected JSON in UTF-8: {error}") from None


def dump(document: Any) -> bytes:
    """Arrays are written straight from their memory, with no Python object for each element."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def without_mark(text: bytes | memoryview) -> bytes | memoryview:
    """The text after any byte order mark."""
    return text[len(codecs.BOM_UTF8) :] if text[:3] == codecs.BOM_UTF8 else text


def loads(text: bytes | memoryview) -> Any:
    """`orjson.loads`, with each bare NaN or infinity read as a string."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if not error.doc.startswith(("NaN", "Infinity", "-Infinity"), error.pos):
            raise
    return orjson.loads(_STRING_OR_BETWEEN.sub(_quoted, text))


def _quoted(match: re.Match[bytes]) -> bytes:
    if string := match[1]:
        return string
    between = match[0].replace(b"NaN", b'"NaN"').replace(b"Infinity", b'"Infinity"')
    return between.replace(b'-"Infinity"', b'"-Infinity"')
