"""JSON text to and from Python values."""

import codecs
import re
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from opwire.errors import MalformedRequestError, TooLargeError
from opwire.wire import long_data

MAX_NESTING = 1024  # orjson's own limit.

_STEPS = bytes.maketrans(b'[{"}]', bytes([1, 1, 0, 255, 255]))
_OTHER_BYTES = bytes(set(range(256)) - set(b'[{"}]'))
_STRING_OR_BETWEEN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|[^"]++', re.DOTALL)


def nesting(text: bytes | memoryview) -> int:
    """How deep the brackets go."""
    unescaped = bytes(text).replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(_STEPS, _OTHER_BYTES), np.int8)
    is_quoted = np.logical_xor.accumulate(marks == 0)
    return int(np.cumsum(marks[~is_quoted], dtype=np.int32).max(initial=0))


def parse(text: bytes | memoryview) -> Any:
    """Strict JSON, but for a byte order mark and the bare words NaN, Infinity and -Infinity.

    A tensor's `data`, if it is long, comes back as a `Literal`.
    """
    if text[: len(codecs.BOM_UTF8)] == codecs.BOM_UTF8:
        text = text[len(codecs.BOM_UTF8) :]
    rest, lists = long_data.extract(text)
    if lists:
        with suppress(MalformedRequestError):  # Only the whole text gives the error's position.
            return long_data.restore(_parse(rest), lists)
    return _parse(text)


def dump(document: Any) -> bytes:
    """Arrays are written straight from their memory, with no Python object for each element."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def _parse(text: bytes | memoryview) -> Any:
    try:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError as error:
            if not error.doc.startswith(("NaN", "Infinity", "-Infinity"), error.pos):
                raise
        return orjson.loads(_STRING_OR_BETWEEN.sub(_quoted, text))
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise TooLargeError(
                f"the JSON nests past the limit of {MAX_NESTING} (OPWIRE_MAX_JSON_NESTING)"
            ) from None
        raise MalformedRequestError(f"expected JSON in UTF-8: {error}") from None


def _quoted(match: re.Match[bytes]) -> bytes:
    if string := match[1]:
        return string
    between = match[0].replace(b"NaN", b'"NaN"').replace(b"Infinity", b'"Infinity"')
    return between.replace(b'-"Infinity"', b'"-Infinity"')
