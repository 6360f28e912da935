"""Launches gamma.cu. The portable kernels would take a launch for each step of each term."""

from functools import partial

from opwire_kernels import beta
from opwire_kernels.cuda.launch import FLOATS, one_thread_each, operand
from opwire_kernels.cuda.module import Module
from opwire_kernels.cuda.table import kernel
from opwire_kernels.cuda.walk import MAX_AXES, walk_of
from opwire_kernels.portable import gamma, hurwitz, incomplete_gamma
from opwire_kernels.table import Array, Namespace

_ALONE = ("gamma_density", "igamma_derivative", "zeta", "zeta_derivative")
_FUNCTIONS = ("igamma", "igammac", "polygamma", *_ALONE)
_NODES, _WEIGHTS = zip(*incomplete_gamma.legendre_rule(), strict=True)

MODULE = Module(
    "gamma.cu",
    {"special": [(t,) for t in FLOATS]},
    MAX_AXES=MAX_AXES,
    SHIFT=beta.SHIFT,
    STIRLING=beta.STIRLING,
    NODES=_NODES,
    WEIGHTS=_WEIGHTS,
    LIBRARY_UP_TO=incomplete_gamma.LIBRARY_UP_TO,
    SERIES_BELOW=incomplete_gamma.SERIES_BELOW,
    SERIES_TERMS=incomplete_gamma.SERIES_TERMS,
    DEPTH=incomplete_gamma.DEPTH,
    NEWTON_STEPS=incomplete_gamma.NEWTON_STEPS,
    TINY=incomplete_gamma.TINY,
    TERMS_SUMMED=hurwitz.TERMS_SUMMED,
    LARGEST_GAMMA=hurwitz.LARGEST_GAMMA,
    CANCELS_BELOW=hurwitz.CANCELS_BELOW,
)


def _special(name: str, xp: Namespace, a: Array, x: Array, given: Array = None) -> Array:
    shape, walk = walk_of(a, x, x if given is None else given)
    given = None if given is None else operand(xp, given.astype(xp.float64, copy=False))
    out = xp.empty(shape, xp.float64)
    args = _FUNCTIONS.index(name), operand(xp, a), operand(xp, x), given, walk, out
    MODULE.function(xp, "special", x.dtype)(*one_thread_each(out.size), args)
    return out


for _name in _ALONE:
    kernel(_name, scratch=8, cost=64)(partial(_special, _name))


@kernel("igamma", scratch=24, cost=64)
def igamma(xp: Namespace, a: Array, x: Array, *, upper: bool) -> Array:
    library = xp.special.gammaincc if upper else xp.special.gammainc
    return _special("igammac" if upper else "igamma", xp, a, x, library(a, x))


@kernel("polygamma", scratch=64, cost=64)
def polygamma(xp: Namespace, n: Array, x: Array) -> Array:
    return _special("polygamma", xp, n, x, gamma.digamma(xp, x))
