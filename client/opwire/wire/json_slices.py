"""Cuts long JSON text, at commas, into slices that a parser gets through in a millisecond."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import orjson

from opwire.core.errors import MalformedRequestError, TooLargeError
from opwire.wire.json_text import MAX_NESTING
from opwire.wire.long_data import DecodedBase64, decode_base64

SLICE_BYTES = 1 << 16
MAX_STRING_LENGTH = 1 << 18
"""In characters. The value of a `base64` key is exempt."""

_MAX_TOKENS = 8 * MAX_NESTING  # Between two commas: a key, a colon and brackets at each depth.
_STEPS = bytes.maketrans(b"[{}]", bytes([1, 1, 255, 255]))
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{}]"))
_TOKEN = re.compile(rb'[ \t\r\n]+|[",:]|[^ \t\r\n",:]+')
# Whole characters only: neither an escape nor a surrogate pair is split.
_CHARACTERS = re.compile(
    rb'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*+', re.DOTALL
)
_LAST_MULTIBYTE = re.compile(rb"(?:[\xc0-\xff][\x80-\xbf]*)?\Z")


class Slice(NamedTuple):
    text: bytes
    """Ends with a comma, unless this is the last slice."""
    bare: bytes
    """`text` with each string replaced by a single quote character."""
    origins: list[tuple[int, int]]
    """Offsets in `text`, each with the offset in the whole text that it came from."""
    end: int
    base64: DecodedBase64 | str | None = None
    """The value of the placeholder in `text`. If it is invalid base64, its start as a str."""

    def origin(self, offset: int) -> int:
        own, source = self.origins[max(bisect_right(self.origins, (offset + 1,)) - 1, 0)]
        return source + offset - own


class Brackets(NamedTuple):
    closed: int
    """How many lists and objects from earlier slices this one closes."""
    opened: bytes
    """The opening brackets that are left open."""
    deepest: int


def brackets(bare: bytes) -> Brackets:
    if not any(bracket in bare for bracket in b"[]{}"):
        return Brackets(0, b"", 0)
    marks = bare.translate(None, _NOT_BRACKETS)
    steps = np.frombuffer(marks.translate(_STEPS), np.int8)
    depths = np.cumsum(steps, dtype=np.int32)
    lowest_after = np.minimum.accumulate(depths[::-1])[::-1]
    opened = np.frombuffer(marks, np.uint8)[(steps > 0) & (depths == lowest_after)]
    return Brackets(max(-int(lowest_after[0]), 0), opened.tobytes(), int(depths.max()))


def _without_strings(text: bytes) -> bytes:
    return b'"'.join(_between_quotes(text)[::2]) if b'"' in text else text


def cut(text: memoryview, start: int, placeholder: bytes, reserve: Callable[[int], None]) -> Slice:
    """The slice that begins at `start`, which is outside any string."""
    window = bytes(text[start : start + SLICE_BYTES])
    if start + len(window) == len(text):
        return Slice(window, _without_strings(window), [(0, start)], len(text))
    parts, length = _between_quotes(window) if b'"' in window else [window], len(window)
    while parts:
        part = parts.pop()
        length -= len(part)
        if len(parts) % 2 == 0 and (through := part.rfind(b",") + 1):
            bare, length = b'"'.join([*parts[::2], part[:through]]), length + through
            return Slice(window[:length], bare, [(0, start)], start + length)
        length -= 1
    return _to_next_comma(text, start, placeholder, reserve)


def malformed(text: memoryview, offset: int, problem: str) -> MalformedRequestError:
    """The error for invalid JSON at a byte offset, with the position worded as orjson does."""
    line, column, characters = 1, 0, 0
    for start in range(0, offset, SLICE_BYTES):
        part = bytes(text[start : min(start + SLICE_BYTES, offset)])
        count = int(np.count_nonzero(np.frombuffer(part, np.uint8) & 0xC0 != 0x80))
        line, characters = line + part.count(b"\n"), characters + count
        _, newline, last = part.rpartition(b"\n")
        column = len(last.decode(errors="ignore")) if newline else column + count
    place = f"line {line} column {column + 1} (char {characters})"
    return MalformedRequestError(f"expected JSON in UTF-8: {problem}: {place}")


def locate(text: bytes, error: orjson.JSONDecodeError) -> tuple[int, str]:
    """The offset in bytes at which a slice stops being JSON, and why."""
    try:
        # Quoting bare NaNs shifted the positions in `error`, so parse again with same-length
        # stand-ins.
        same_length = text.decode().replace("NaN", " 0 ").replace("-Infinity", "0".center(9))
        orjson.loads(same_length.replace("Infinity", "0".center(8)))
    except UnicodeDecodeError as invalid:
        return invalid.start, invalid.reason
    except orjson.JSONDecodeError as unmoved:
        error = unmoved
    return len(error.doc[: error.pos].encode()), error.msg


def _between_quotes(text: bytes) -> list[bytes]:
    """Split into the parts outside and inside strings, alternately. Lengths are preserved."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    return text.split(b'"')


def _to_next_comma(
    text: memoryview, position: int, placeholder: bytes, reserve: Callable[[int], None]
) -> Slice:
    """A slice of text with no comma nearby. Its white space and any base64 are left out."""
    kept, origins, base64, last_two = bytearray(), [(0, position)], None, (b"", b"")
    while found := _TOKEN.match(text, position, position + SLICE_BYTES):
        if found[0][:1] in b" \t\r\n":
            position = found.end()
            kept += b"" if kept.endswith(b" ") else b" "
            continue
        origins.append((len(kept), position))
        token, position = found[0], found.end()
        if token == b'"':
            string = _String(text, position, reserve)
            if last_two == (b'"base64"', b":") and string.is_long:
                base64, token = string.as_base64(), placeholder
            else:
                token = orjson.dumps(string.as_text())
            position = string.position
        kept += token
        last_two = last_two[1], token
        if token == b",":
            break
        if len(kept) > 8 * MAX_STRING_LENGTH or len(origins) > _MAX_TOKENS:
            kept += b"\0"  # Only malformed text gets here, or an endless number. Both must fail.
            break
    origins.append((len(kept), position))
    return Slice(bytes(kept), _without_strings(bytes(kept)), origins, position, base64)


class _String:
    """Iterates over a string's decoded slices. `position` ends up past the closing quote."""

    def __init__(self, text: memoryview, position: int, reserve: Callable[[int], None]) -> None:
        self._text, self.position, self._reserve = text, position, reserve

    @property
    def is_long(self) -> bool:
        window = bytes(self._text[self.position : self.position + SLICE_BYTES // 2])
        return len(_between_quotes(window)) == 1

    def as_text(self) -> str:
        text = ""
        for part in self:
            if len(text := text + part) > MAX_STRING_LENGTH:
                raise TooLargeError(
                    f"a string in the JSON is past the limit of {MAX_STRING_LENGTH} characters"
                )
        return text

    def as_base64(self) -> DecodedBase64 | str:
        start, parts = self.position, iter(self)
        if (decoded := decode_base64(parts)) is not None:
            return decoded
        for _ in parts:
            pass
        return bytes(self._text[start : self.position - 1][:40]).decode(errors="replace") + "..."

    def __iter__(self) -> Iterator[str]:
        while True:
            window = bytes(self._text[self.position : self.position + SLICE_BYTES])
            if b"\\" in window:
                end = _CHARACTERS.match(window).end()  # type: ignore[union-attr]
            else:
                end = len(window.partition(b'"')[0])
            is_closed = window[end : end + 1] == b'"'
            if end == SLICE_BYTES:  # The last character may be incomplete.
                end -= len(_LAST_MULTIBYTE.findall(window, end - 4)[0])
            quoted = b'"%b"' % window[:end] if end or is_closed else b'"' + window[:12]
            try:
                part = orjson.loads(quoted)
            except orjson.JSONDecodeError as error:
                offset, problem = locate(quoted, error)
                raise malformed(self._text, self.position + offset - 1, problem) from None
            self._reserve(end)
            self.position += end + is_closed
            yield part
            if is_closed:
                return
