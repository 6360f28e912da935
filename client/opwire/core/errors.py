"""One exception class for each error code of the protocol."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np


class OpwireError(Exception):
    """The root of every error that opwire raises."""

    code: ClassVar[str] = "internal"

    @property
    def detail(self) -> str:
        return str(self)

    @property
    def problem(self) -> dict[str, Any]:
        """The error's fields in an RFC 9457 problem document."""
        return {"code": self.code, "detail": self.detail}

    def within(self, place: str) -> Self:
        """A copy whose message starts with the op or field that it concerns."""
        return self.with_message(f"{place}: {self}")

    def copy(self) -> Self:
        """A copy to store or raise again. It has no traceback, which would keep a request alive."""
        return self.with_message(self.detail)

    def with_message(self, detail: str) -> Self:
        """A copy with another message."""
        # Dask patches `copy.copy` to keep tracebacks, so it cannot be used here.
        error = type(self).__new__(type(self), detail)
        vars(error).update(vars(self))
        return error


class MalformedRequestError(OpwireError, ValueError):
    """The body does not parse."""

    code = "malformed_request"


class InvalidArgumentError(OpwireError, ValueError):
    """A tensor or an arg does not suit the op."""

    code = "invalid_argument"


class LinAlgError(InvalidArgumentError, np.linalg.LinAlgError):
    """A matrix cannot be inverted or factored. Code that catches NumPy's error catches this too."""

    @property
    def problem(self) -> dict[str, Any]:
        return super().problem | {"reason": "matrix"}


class InvalidIndexError(InvalidArgumentError, IndexError):
    """An index is out of range, or is of a kind that cannot index."""

    @property
    def problem(self) -> dict[str, Any]:
        return super().problem | {"reason": "index"}


class UnauthorizedError(OpwireError):
    """The API key is missing or wrong."""

    code = "unauthorized"


class ForbiddenError(OpwireError):
    """Only an owner may do this, or a keyless server refused the account, Host or Origin."""

    code = "forbidden"


class UnknownOpError(OpwireError, LookupError):
    """No op has this name."""

    code = "unknown_op"


class UnsupportedModelError(UnknownOpError):
    """A model has ops that opwire cannot run. `unsupported` lists them, with any reason."""

    def __init__(self, detail: str, unsupported: Iterable[str] = ()) -> None:
        super().__init__(detail)
        self.unsupported = list(unsupported)


class NotFoundError(OpwireError, LookupError):
    """No route, tensor or graph has this name."""

    code = "not_found"


class GoneError(OpwireError, LookupError):
    """The tensor or graph no longer exists. `reason` says why."""

    code = "gone"

    def __init__(self, detail: str, reason: str = "lost") -> None:
        super().__init__(detail)
        self.reason = reason

    @property
    def problem(self) -> dict[str, Any]:
        return super().problem | {"reason": self.reason}


class TooLargeError(OpwireError):
    """The request is past a stated limit."""

    code = "too_large"


class OutOfMemoryError(OpwireError):
    """The request is within the limits, but the device had no room for it."""

    code = "out_of_memory"


class StorageError(OpwireError):
    """The server's disk is full or has failed. Nothing was written."""

    code = "storage_failed"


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


_BY_CODE = {error.code: error for error in OpwireError.__subclasses__()}
_BY_REASON: dict[str, type[OpwireError]] = {"index": InvalidIndexError, "matrix": LinAlgError}

_COMPARED = 48  # Characters.


class _Excerpts(reprlib.Repr):
    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        """reprlib would sort all the keys to show a few."""
        return super().repr_dict(dict(islice(x.items(), self.maxdict + 1)), level)


_excerpts = _Excerpts()
_excerpts.maxlevel = 2
_excerpts.maxstring = _excerpts.maxother = 60


def from_problem(problem: Mapping[str, Any]) -> OpwireError:
    kind = _BY_CODE.get(problem.get("code", ""), OpwireError)
    if kind is InvalidArgumentError:
        kind = _BY_REASON.get(problem.get("reason", ""), kind)
    error = kind(problem.get("detail", problem))
    if isinstance(error, GoneError):
        error.reason = problem.get("reason", error.reason)
    return error


def excerpt(value: object) -> str:
    """A caller's value as a message may quote it: short, and with control characters escaped."""
    return _excerpts.repr(value)


class Naming:
    """A context manager that prefixes any OpwireError with a place: `Naming("feed", name)`."""

    __slots__ = ("_kind", "_names")

    def __init__(self, kind: str, *name: object) -> None:
        self._kind, self._names = kind, name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OpwireError):
            place = " ".join([self._kind, *map(excerpt, self._names)])
            raise error.within(place) from error.__cause__


def mismatch(expected: str, got: object) -> InvalidArgumentError:
    return InvalidArgumentError(f"expected {expected}, got {excerpt(got)}")


def suggest(name: str, known: Iterable[str], among: int | None = 200) -> str:
    """A "did you mean" suffix for an error message, or "" if no known name is close.

    Comparing is slow and there may be millions of names, so only the first `among` are tried.
    """
    spellings: dict[str, str] = {}
    for candidate in islice(known, among):
        spellings.setdefault(candidate[:_COMPARED].lower(), candidate)
    nearest = difflib.get_close_matches(name[:_COMPARED].lower(), spellings)
    names = " or ".join(repr(spellings[match]) for match in nearest)
    return f"; did you mean {names}?" if names else ""
