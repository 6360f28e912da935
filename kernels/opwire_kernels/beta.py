"""The constants of betainc, which every backend computes by the same method.

docs/numerics.md derives the method, and portable/beta.py is the easiest version to read.
"""

import numpy as np

from opwire_kernels.table import Array

SHIFT = 8
"""Gamma's argument is raised by this much, after which Stirling's series is exact in float64."""

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
"""Stirling's series for ln Gamma(z), without its leading terms: coefficients of 1/z, 1/z^3, ..."""

SERIES_BELOW = 0.1
"""For a smaller b, 1 - I(b, a) would lose its digits, so a series gives the difference."""

SERIES_TERMS = 60
"""The series' argument stays below 0.53, and 0.53^60 is under float64's precision."""

DERIVATIVE_SERIES_BELOW = 1e-4
"""Below this a, the fraction's derivative in b cancels to about a times the size of its terms."""

TAYLOR_TERMS = 5
"""Of the series in a that the derivatives then take."""

ROUNDS_PER_CHECK = 4
"""Removing the derivatives that have converged costs about as much as one round of the fraction."""

SMALLEST, LARGEST = 1e-100, 1e100
"""Outside these, the fraction's products could leave float64's range, so a and b are clamped."""

MAX_ROUNDS = 1000
"""A limit on the continued fraction, which in practice needs at most a third as many rounds."""

TOLERANCE = 1e-15
"""The continued fraction has converged once its relative change in a round is below this."""

ASYMPTOTIC_ABOVE = 1e5
"""With a and b both over this, an asymptotic expansion takes the place of the fraction."""

REACH = 60.0
"""This many standard deviations from the mean, the tail and the density have both underflowed."""

ATANH = tuple(2 / (2 * k + 3) for k in range(10))
"""2 (atanh(s) - s) / s^3, as coefficients of 1, s^2, s^4 and so on. Within REACH, |s| < 0.11."""

ASYMPTOTIC_TERMS = 10
"""Until the tail underflows, each term is under 0.04 of the last."""


def _asymptotic_coefficients() -> tuple[float, ...]:
    """The power series of v / u in v, where u du/dv = v (1 + d u - (1 - d^2) u^2 / 4).

    Term n is a polynomial in d, and is odd or even as n is. Its row leaves out the zeros.
    """
    one, d, d_squared = np.eye(3, ASYMPTOTIC_TERMS)

    def times(left: Array, right: Array) -> Array:
        return np.convolve(left, right)[:ASYMPTOTIC_TERMS]

    # The series of u / v, of its square, and of its reciprocal.
    ratio, square, reciprocal = [one], [one], [one]
    for n in range(1, ASYMPTOTIC_TERMS):
        quadratic = times(one - d_squared, square[n - 2]) / 4 if n > 1 else 0
        square.append((times(d, ratio[n - 1]) - quadratic) * 2 / (n + 2))
        ratio.append((square[n] - sum(times(ratio[k], ratio[n - k]) for k in range(1, n))) / 2)
        reciprocal.append(-np.sum([times(ratio[n - k], reciprocal[k]) for k in range(n)], 0))
    return tuple(float(c) for n, term in enumerate(reciprocal) for c in term[n % 2 :: 2])


ASYMPTOTIC = _asymptotic_coefficients()
"""For each term, a row of ASYMPTOTIC_TERMS / 2 coefficients: those of 1, d^2, d^4 and so on."""
