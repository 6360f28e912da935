"""The names of resident tensors, graphs, a graph's values, and workspaces."""

import secrets
from collections.abc import Container

from opwire.core.errors import InvalidArgumentError, TooLargeError, mismatch

MAX_NAME_LENGTH = 1024  # A server sets its own limit, up to this.
PRIVATE = "~"
"""The prefix of the names that a client generates for its own use."""
DEFAULT_WORKSPACE = "default"


def private_name() -> str:
    return PRIVATE + secrets.token_hex(12)


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not name or not name.isprintable():
        raise mismatch("a name, which is printable text", name)
    if len(name) > MAX_NAME_LENGTH:
        raise TooLargeError(
            f"a name has {len(name)} characters, past the limit of {MAX_NAME_LENGTH}"
        )
    return name


def known_as(name: str, names: Container[str]) -> str:
    """The name under which a graph has a value. As in TensorFlow, "x:0" stands for "x"."""
    return name[:-2] if name not in names and name.endswith(":0") and name[:-2] in names else name


def checked_token(token: object) -> str:
    """Check a name that is sent in an HTTP header."""
    name = checked_name(token)
    if not name.isascii() or name != name.strip():
        raise mismatch("ASCII text with no space at either end", name)
    return name


def checked_key(api_key: str) -> str:
    """Check an API key. The error never quotes the key."""
    key = api_key.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InvalidArgumentError("expected an API key of printable ASCII characters")
    return key
