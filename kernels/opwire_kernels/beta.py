"""The constants of betainc, which every backend computes in the same way.

docs/numerics.md derives the method, and portable/betainc.py is its plainest statement.
"""

SHIFT = 8
"""Gamma's argument is raised by this much, after which Stirling's series is exact in float64."""

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
"""ln Gamma(z) less its leading terms, as coefficients of 1/z, 1/z^3, 1/z^5 and so on."""

SERIES_BELOW = 0.1
"""With b under this, 1 - I(b, a) would cancel, so a series gives the difference itself."""

SERIES_TERMS = 60
"""The series' argument stays below 0.53, and 0.53^60 is under float64's precision."""

SMALLEST, LARGEST = 1e-100, 1e100
"""Outside these, products of a and b could leave float64's range, and the result is NaN."""

SHARPEST = 1e10
"""With a and b both over this, rounding in a(1 - x) - bx blurs the step from 0 to 1."""

MAX_ROUNDS = 20_000
"""The continued fraction needs about half as many at SHARPEST."""

TOLERANCE = 1e-15
"""The fraction has converged once a round changes it by less than this share."""
