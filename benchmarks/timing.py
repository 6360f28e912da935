"""How a call is timed, how contenders take turns, and how their answers are checked."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any, TypeVar

import numpy as np

Key = TypeVar("Key")
Call = Callable[[], Any]
Turn = Callable[[], float]  # Takes one turn, and returns its time in seconds.

TURN_SECONDS = 0.06
PATIENCE_SECONDS = 8  # A contender whose calls add up to this sits out the later rounds.
# Wide enough for a peer that works in float32 throughout, and far too narrow for other work.
TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


def turn(call: Call, seconds: float = TURN_SECONDS) -> float:
    """The median seconds of a short burst of calls. Each result is dropped before the next call."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def interleave(turns: Mapping[Key, Turn], rounds: int) -> dict[Key, float]:
    """Each contender's median turn. Noise then falls on all alike, and none always goes first."""
    times: dict[Key, list[float]] = {key: [] for key in turns}
    order = list(turns)
    for _ in range(rounds):
        for key in order:
            if len(times[key]) < 3 or sum(times[key]) < PATIENCE_SECONDS:
                times[key].append(turns[key]())
        order.append(order.pop(0))
    return {key: median(samples) for key, samples in times.items()}


def check(who: str, result: Any, expected: Any) -> None:
    """Fail unless a tensor, or each of several, has the expected shape, dtype and values."""
    if not isinstance(expected, tuple):
        result, expected = (result,), (expected,)
    for got, want in zip(map(np.asarray, result), map(np.asarray, expected), strict=True):
        rtol = TOLERANCES[want.dtype.name]
        atol = rtol * np.abs(np.nan_to_num(want, posinf=0, neginf=0)).mean()
        np.testing.assert_allclose(got, want, rtol, atol, equal_nan=False, err_msg=who, strict=True)
