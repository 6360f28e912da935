"""Both gradients of x^y in float32, for finite x and y of one shape.

They are computed in float64, whose range holds every step whenever a result is in float32's.
"""

import math

import numpy as np

from opwire_kernels.cpu.codegen import jit, parallel, target
from opwire_kernels.cpu.codegen.casts import cast
from opwire_kernels.cpu.codegen.control import Variable, both_ways, loop, when
from opwire_kernels.cpu.codegen.elementary import rough_exp, rough_log
from opwire_kernels.cpu.codegen.memory import CACHE_LINE, Pointer
from opwire_kernels.cpu.codegen.vector import FLOAT32, FLOAT64, Vector, constant, fma, where
from opwire_kernels.cpu.simd import STREAMED_FROM
from opwire_kernels.table import Array

# Each step waits for the last, so it takes this many lanes to keep the CPU busy.
_LANES = 64 if target.has("avx512f") else 16
_BYTES_AHEAD = 1024
_COST = 8
_MAX_EXPONENT = 400
"""Past e^400 or e^-400, no float32 factors bring a result back into range."""


def fill(x: Array, y: Array, g: Array, dx: Array, dy: Array) -> bool:
    """For flat arrays. False if an x or a y is not finite, which leaves the outputs wrong."""
    is_aligned = not (dx.ctypes.data | dy.ctypes.data) % CACHE_LINE
    settings = np.array([x.size, is_aligned and 2 * dx.nbytes >= STREAMED_FROM, True], np.int64)
    arrays = settings, x, y, g, dx, dy
    parallel.spread(jit.compiled(_source), -(-x.size // _LANES), _COST * _LANES, arrays)
    return bool(settings[2])


def _source() -> str:
    task = parallel.Task.new()
    settings, *arrays = map(task.array, range(6))
    size, streams = settings[0], settings[1] != 0
    for number in loop(task.stop, task.start):
        places, left = [array + number * (4 * _LANES) for array in arrays], size - number * _LANES
        results = _gradients(settings, *_load(places[:3], left))
        pairs = list(zip(places[3:], results, strict=True))
        for is_whole in both_ways(left >= _LANES, is_likely=True):
            for is_streamed in both_ways(streams) if is_whole else [False]:
                for place, result in pairs:
                    if is_whole:
                        (Pointer.stream if is_streamed else Pointer.store)(place, result)
                    else:
                        place.store_some(result, left)
    return task.source()


def _load(places: list[Pointer], left: Vector) -> list[Vector]:
    loaded = [Variable(constant(left.builder, 0, FLOAT32, _LANES)) for _ in places]
    for is_whole in both_ways(left >= _LANES, is_likely=True):
        for variable, place in zip(loaded, places, strict=True):
            if is_whole:
                for line in range(0, 4 * _LANES, CACHE_LINE):
                    (place + (line + _BYTES_AHEAD)).prefetch()
                variable.value = place.load(FLOAT32, _LANES)
            else:
                variable.value = place.load_some(FLOAT32, _LANES, left)
    return [variable.value for variable in loaded]


def _gradients(settings: Pointer, x: Vector, y: Vector, g: Vector) -> list[Vector]:
    base, exponent = cast(abs(x), FLOAT64), cast(y, FLOAT64)
    log = rough_log(base)
    slope = cast(g, FLOAT64) * rough_exp(fma(exponent, log, -log), _MAX_EXPONENT)
    dx, dy = Variable(cast(slope * exponent, FLOAT32)), Variable(cast(slope * base * log, FLOAT32))

    is_finite = (abs(x) < math.inf) & (abs(y) < math.inf)
    with when((~(is_finite & (x > 0) & (y != 0))).any()):
        with when((~is_finite).any()):
            settings[2] = 0
        at_zero = g * (y * where(y > 1, 0, where(y == 1, 1, y.like(math.inf))))
        fixed, half = where(x == 0, at_zero, dx.value), y * 0.5
        is_whole = y.intrinsic("floor") == y
        is_even = is_whole & (half.intrinsic("floor") == half)
        fixed = where((x.view(np.dtype(np.int32)) < 0) & is_even, -fixed, fixed)
        dx.value = where(y == 0, 0, where((x < 0) & ~is_whole, math.nan, fixed))
        dy.value = where(x > 0, dy.value, 0)
    return [dx.value, dy.value]
