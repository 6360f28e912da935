"""Detects overflow and underflow in a compiled loop, at no cost, from the CPU's status flags.

NumPy reads the same flags after its own loops. Each thread has its own.
"""

import ctypes
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from opwire_kernels import float64
from opwire_kernels.cpu.threads import spread

C = ctypes.PyDLL("ucrtbase" if sys.platform == "win32" else None)
_EVERY_FLAG = -1


def _raised_by(work: Callable[..., Any], *args: Any) -> int:
    C.feclearexcept(_EVERY_FLAG)
    work(*args)
    return int(C.fetestexcept(_EVERY_FLAG))


# The flags' bits differ between processors. An overflow or an underflow is also inexact.
_INEXACT = _raised_by(operator.truediv, 1.0, 3.0)
OVERFLOW = _raised_by(operator.mul, float64.LARGEST, 3.0) & ~_INEXACT
OUT_OF_RANGE = OVERFLOW | _raised_by(operator.mul, *[float64.SMALLEST_NORMAL] * 2) & ~_INEXACT
INVALID = _raised_by(operator.mul, math.inf, 0.0)


def stays_in_range(work: Callable[..., Any], *args: Any) -> bool:
    """Do the work, and tell whether it finished with no overflow and no underflow."""
    return not _raised_by(work, *args) & OUT_OF_RANGE


def spread_in_range(task: Callable[..., None], count: int, cost: int, *args: Any) -> bool:
    """`spread`, but it gives up and returns False once anything overflows or underflows."""
    failures: list[int] = []

    def watched(start: int, stop: int) -> None:
        if not failures and not stays_in_range(task, start, stop, *args):
            failures.append(start)

    spread(watched, count, cost)
    return not failures
