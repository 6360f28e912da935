"""What a user is told when an optional part of opwire is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ModuleNotFoundError):
    pass


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:  # An inner block has named the right extra.
        raise
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs opwire's {extra} extra ({error.name} is missing). "
            f'In a clone of opwire, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
