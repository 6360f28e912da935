"""Reads key files and `.env`. Errors give a line's number, never its text, which may hold a key."""

import io
import re
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import parse_stream

from opwire import InvalidArgumentError, OpwireError
from opwire.core.errors import Naming, suggest
from opwire.core.names import checked_key

_PREFIX = "OPWIRE_"


def read_keys(path: Path) -> tuple[dict[str, str], list[OpwireError]]:
    """Returns the tenant of each key, and an error for each invalid line."""
    tenants: dict[str, str] = {}
    faults: list[OpwireError] = []
    with Naming(str(path)):
        lines = _text(path).split("\n")
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            try:
                tenant, key = _entry(line)
                if tenants.setdefault(key, tenant) != tenant:
                    raise InvalidArgumentError("another tenant has the same key")
            except OpwireError as error:
                faults.append(error.within(f"{path}: line {number}"))
    if not tenants and not faults:
        faults.append(InvalidArgumentError(f"{path}: expected at least one line of tenant:key"))
    return tenants, faults


def read_key(path: Path) -> str:
    with Naming(str(path)):
        return checked_key(_text(path))


def _entry(line: str) -> tuple[str, str]:
    tenant, colon, key = map(str.strip, line.partition(":"))
    if not colon or not re.fullmatch(r"[\w.@+ -]{1,64}", tenant):
        raise InvalidArgumentError(
            "expected tenant:key, with a tenant of letters, digits and .@+-_"
        )
    if re.search(r"""\s|^["']|["']$""", key):
        raise InvalidArgumentError("expected a key with no spaces, quotes or comment around it")
    return tenant, checked_key(key)


def read_dotenv(path: Path, settings: Collection[str]) -> dict[str, str]:
    """The `OPWIRE_*` variables, by setting name. Values are not interpolated."""
    found: dict[str, str] = {}
    if not path.is_file():
        return found
    with Naming(str(path)):
        for binding in parse_stream(io.StringIO(_text(path))):
            text, key = binding.original.string, (binding.key or "").upper()
            if not (key.startswith(_PREFIX) or (binding.error and _PREFIX in text.upper())):
                continue
            # The parser's line number includes the blank lines before a binding.
            number = binding.original.line + text[: -len(text.lstrip())].count("\n")
            name = key.removeprefix(_PREFIX).lower()
            if binding.value is None:
                raise InvalidArgumentError(f"line {number}: expected NAME=value")
            if name not in settings:
                variables = [_PREFIX + setting.upper() for setting in settings]
                raise InvalidArgumentError(
                    f"line {number}: no such setting{suggest(key, variables)}"
                )
            found[name] = binding.value
    return {name: value for name, value in found.items() if value}


def _text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidArgumentError(str(error.strerror)) from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidArgumentError("expected text in UTF-8; save it again in that encoding")
    return text
