"""JSON text to Python values."""

import codecs
import re
from typing import Any

import orjson

from opwire.errors import MalformedRequestError, TooLargeError

MAX_NESTING = 1024  # orjson's own limit.

_STRING_OR_BARE_WORD = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|(NaN|-?Infinity)', re.DOTALL)


def parse(text: bytes | bytearray) -> Any:
    """Strict JSON, but for a byte order mark and the bare words NaN, Infinity and -Infinity."""
    if text.startswith(codecs.BOM_UTF8):
        text = text[len(codecs.BOM_UTF8) :]
    # Looking for one letter is several times as fast as looking for the word.
    if (b"N" in text and b"NaN" in text) or (b"I" in text and b"Infinity" in text):
        text = _STRING_OR_BARE_WORD.sub(lambda match: match[1] or b'"%b"' % match[2], text)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise TooLargeError(f"the JSON nests past the limit of {MAX_NESTING} levels") from None
        raise MalformedRequestError(f"expected JSON in UTF-8: {error}") from None
