from collections.abc import Iterator
from functools import partial

import scipy.fft

from benchmarks.sweep.pair import Draw, Pair
from opwire import ops


def pairs(draw: Draw) -> Iterator[Pair]:
    x = draw.floats()
    z = x + 1j * draw.floats()
    yield Pair(ops.Fft(z), scipy.fft.fft)
    yield Pair(ops.Ifft(z, axis=0), partial(scipy.fft.ifft, axis=0))
    yield Pair(ops.Rfft(x), scipy.fft.rfft)
    yield Pair(ops.Irfft(z), scipy.fft.irfft)
