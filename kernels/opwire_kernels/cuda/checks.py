"""The flag in which a run's checks on values are noted. opwire_kernels/checks.py explains it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from opwire_kernels.checks import deferring
from opwire_kernels.cuda.launch import FLOATS, ceil_div, one_thread_each
from opwire_kernels.cuda.module import Module
from opwire_kernels.table import Array, Namespace

T = TypeVar("T")

_ELEMENTS_PER_THREAD = 8
_MAX_WAITING = 4

MODULE = Module("checks.cu", {"check": [(t,) for t in ("bool", *FLOATS)]})


class CheckFailedError(Exception):
    """A check that was assumed to pass did not, so the values after it mean nothing."""


class Flag:
    """One run's flag. `run` is `DeviceMemory.run`."""

    def __init__(self, xp: Namespace, run: Callable[..., Array]) -> None:
        self._xp, self._run = xp, run
        self._is_unread = False
        self._waiting: dict[int, Array] = {}
        """By their addresses, the results that their first reader is to check."""

    @cached_property
    def _array(self) -> Array:
        return self._run(self._xp.zeros, (), bool)

    def argument(self) -> Array:
        """For a kernel that may set it."""
        self._is_unread = True
        return self._array

    def expect(self, x: Array) -> None:
        """Set the flag unless all of x is true, or for floats, finite."""
        if x.size:
            x = x if x.flags.f_contiguous else self._xp.ascontiguousarray(x)
            check = MODULE.function(self._xp, "check", x.dtype)
            grid = one_thread_each(ceil_div(x.size, _ELEMENTS_PER_THREAD))
            check(*grid, (x if x.flags.c_contiguous else x.T, x.size, self.argument()))

    def expect_when_read(self, result: Array) -> None:
        """`expect` for a result. It costs no launch if a generated kernel reads it first."""
        if len(self._waiting) == _MAX_WAITING:
            self.settle([next(iter(self._waiting.values()))])
        self._waiting[result.data.ptr] = result

    def hand_over(self, inputs: Sequence[Array], places: Iterable[int]) -> int:
        """Of the inputs in these places, a bit for each that the caller's kernel must check."""
        bits = 0
        for k in places if self._waiting else ():
            result = self._waiting.get(address := inputs[k].data.ptr)
            if result is not None and result.size == inputs[k].size:
                del self._waiting[address]
                bits |= 1 << k
        return bits

    def settle(self, read: Iterable[Array]) -> None:
        """Check a step's inputs that are still waiting, since the run may now free them."""
        for x in read if self._waiting else ():
            if hasattr(x, "data") and (result := self._waiting.pop(x.data.ptr, None)) is not None:
                self.expect(result)

    def verify(self) -> None:
        """Wait for the checks so far, and raise if one has failed."""
        self.settle([*self._waiting.values()])
        if self._is_unread and self._array:
            raise CheckFailedError
        self._is_unread = False


def deferred(flag: Flag, work: Callable[[], T]) -> T:
    """`work()` with its checks assumed to pass, and again without that if one of them failed."""
    token = deferring.set(flag)
    try:
        try:
            return work()
        finally:  # After a failed check, any other error may be only its consequence.
            flag.verify()
    except CheckFailedError:
        pass
    finally:
        deferring.reset(token)
    return work()


def current() -> Flag | None:
    flag: Flag | None = deferring.get()
    return flag
