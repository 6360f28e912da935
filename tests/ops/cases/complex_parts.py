import numpy as np

from opwire.ops import Angle, Cast, Complex, Conj, Imag, MulOp, Real
from tests.support.case import Case, c64, c128, f16, f32, f64, i32, inf, signed

CASES = [
    Case(
        Complex(f32(1, 0), f32(inf)), want=[[complex(1, inf), complex(0, inf)]], dtype="complex64"
    ),
    Case(Complex(i32(1, 2), 3), want=[[1 + 3j, 2 + 3j]], dtype="complex128"),
    Case(Real(c64(1 + 2j, 3j)), want=[[1, 0]], dtype="float32"),
    Case(Imag(c128(1 + 2j, 3)), want=[[2, 0]], dtype="float64"),
    Case(Imag(f16(1, 2)), want=[[0, 0]]),
    Case(Conj(c64(1 + 2j, -3j)), want=[[1 - 2j, 3j]]),
    Case(Angle(c128(1j, -1, 2)), want=[[np.pi / 2, np.pi, 0]], dtype="float64", rtol=1e-15),
    Case(Angle(f64(-2, 2)), want=[[np.pi, 0]]),
    Case(Cast(c64(0, 1j, 1), "bool"), want=[[0, 1, 1]], dtype="bool"),
    Case(MulOp(f32(1, 2), 1j), want=[[1j, 2j]], dtype="complex64"),
]

MISTAKES = [
    ("cast", [c64(1)], {"dst": "float32"}, "dst: expected bool or a complex dtype"),
    ("complex", [c64(1), 1], {}, r"real: expected a real dtype, got complex64\[1\]"),
    ("less", [f32(1), 1j], {}, "y: expected a real dtype"),
]

GRADIENTS = [op(signed(3)) for op in (Real, Imag, Conj)]
