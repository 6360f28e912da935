"""One exception class for each error code of the protocol."""

import difflib
import reprlib
from collections.abc import Iterable
from typing import ClassVar, Self


class OpwireError(Exception):
    """The root of every error that opwire raises."""

    code: ClassVar[str] = "internal"

    @property
    def detail(self) -> str:
        return str(self)

    def within(self, place: str) -> Self:
        """The same error, with the op or field that it concerns in front."""
        return type(self)(f"{place}: {self}")


class MalformedRequestError(OpwireError, ValueError):
    """The body does not parse."""

    code = "malformed_request"


class InvalidArgumentError(OpwireError, ValueError):
    """A tensor or an arg does not suit the op."""

    code = "invalid_argument"


class UnauthorizedError(OpwireError):
    """The API key is missing or wrong."""

    code = "unauthorized"


class ForbiddenError(OpwireError):
    """A server without a key refused the request's Host or Origin."""

    code = "forbidden"


class UnknownOpError(OpwireError, LookupError):
    """No op has this name."""

    code = "unknown_op"


class NotFoundError(OpwireError, LookupError):
    """Nothing is at this path."""

    code = "not_found"


class GoneError(OpwireError, LookupError):
    """What the request names existed once."""

    code = "gone"


class TooLargeError(OpwireError):
    """The request is past a stated limit."""

    code = "too_large"


class OutOfMemoryError(OpwireError):
    """The request is within the limits, but the device had no room for it."""

    code = "out_of_memory"


class OverloadedError(OpwireError):
    """The server is too busy; try again later."""

    code = "overloaded"


class UnavailableError(OpwireError):
    """The server or its device cannot be reached, or is not ready."""

    code = "unavailable"


class DeadlineExceededError(OpwireError):
    """No answer came in time."""

    code = "deadline_exceeded"


class InternalError(OpwireError):
    """A bug in opwire."""


ERRORS_BY_CODE = {error.code: error for error in OpwireError.__subclasses__()}

_excerpts = reprlib.Repr()
_excerpts.maxlevel = 2
_excerpts.maxstring = _excerpts.maxother = 60


def excerpt(value: object) -> str:
    """A caller's value as a message may quote it: short, and with control characters escaped."""
    return _excerpts.repr(value)


def mismatch(expected: str, got: object) -> InvalidArgumentError:
    return InvalidArgumentError(f"expected {expected}, got {excerpt(got)}")


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known ones, if any is near."""
    spellings: dict[str, str] = {}
    for candidate in known:
        spellings.setdefault(candidate.lower(), candidate)
    nearest = difflib.get_close_matches(name[:100].lower(), spellings)
    names = " or ".join(repr(spellings[match]) for match in nearest)
    return f"; did you mean {names}?" if names else ""
