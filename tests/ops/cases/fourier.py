import numpy as np

from opwire.ops import Fft, Ifft, Irfft, Rfft
from tests.support.case import Case, Sample, c64, c128, f16, f32, f64, i32, signed

SPECTRUM = [10, -2 + 2j, -2, -2 - 2j]

CASES = [
    Case(Fft(i32(1, 2, 3, 4)), want=[SPECTRUM], dtype="complex128"),
    Case(Fft(c64([1j, 1], [1, 1]), axis=0, n=1), want=[[[1j, 1]]]),
    Case(Fft(f32(), n=2), want=[[0, 0]], dtype="complex64"),
    Case(Ifft(c128(*SPECTRUM), norm="ortho"), want=[[2, 4, 6, 8]]),
    Case(Rfft(f16(1, 2, 3, 4)), want=[SPECTRUM[:3]], dtype="complex64"),
    Case(Rfft(f64(4, 4), n=4, norm="forward"), want=[[2, 1 - 1j, 0]], dtype="complex128"),
    Case(Irfft(c64(10 + 5j, -2 + 2j, -2 + 7j)), want=[[1, 2, 3, 4]], dtype="float32"),
    Case(Ifft(c64(*[3e38j] * 4)), want=[[3e38j, 0, 0, 0]]),
    Case(Irfft(np.zeros((0, 3), "complex128")), want=[np.zeros((0, 4))], dtype="float64"),
]

MISTAKES = [
    ("rfft", [c64(1)], {}, "x: expected a real dtype"),
    ("irfft", [c64(1)], {}, "n: expected a transform of at least one point, got 0"),
    ("fft", [1], {}, "x: expected a rank of at least 1"),
]

GRADIENTS = [Sample(Irfft(signed(2, 4), n=5), needs_sizes=True)]
