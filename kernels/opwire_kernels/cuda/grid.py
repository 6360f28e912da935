"""Shares a domain among a generated kernel's threads. It follows from shapes and strides alone."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from opwire_kernels.codegen.program import Domain, Shape
from opwire_kernels.cuda.launch import THREADS, ceil_div, struct
from opwire_kernels.layout import merge_axes

Axis: TypeAlias = tuple[int, ...]
"""Its size, and then each operand's step."""

INLINE_AXES = 6
"""The axes that a launch passes by value. With 64 inputs, they still fit its 4 KiB of arguments."""

_WARP = 32
# About what an H100 runs at once. It is fixed, so that every GPU adds in the same order.
_FULL = 1 << 18
# With fewer elements, or fewer terms for each thread, a second launch costs more than it saves.
_SPLIT_FROM, _MIN_TERMS = 1 << 17, 32
_PACKS_PER_THREAD = 4


class Grid(NamedTuple):
    blocks: tuple[int]
    threads: tuple[int]
    layout: np.ndarray[Any, Any]
    """`Layout` in generated.cuh."""
    more_axes: np.ndarray[Any, Any]
    """The axes that `layout` has no room for. Few tensors have any."""


def chunk_length(domain: Domain, launches: int) -> int | None:
    """The terms to a chunk, if rows are too few to fill the GPU and splitting them is worthwhile.

    Splitting would make so many times as many `launches`.
    """
    if not domain.reduced or domain.size < _SPLIT_FROM:
        return None
    team = THREADS // min(_WARP, _power_of_two(math.prod(domain.shape[domain.reduced[-1] + 1 :])))
    length, threads = domain.row_length, domain.size // domain.row_length * team
    if 2 * threads > _FULL or length <= team * _MIN_TERMS * launches:
        return None
    return _power_of_two(max(team * _MIN_TERMS // 2, length * threads // _FULL))


def partial_results(size: int) -> int:
    """The most chunks that `chunk_length` makes of so many elements, in all rounds."""
    return min(size // 64, _FULL // 4) if size >= _SPLIT_FROM else 0


@lru_cache(maxsize=1024)
def grid_for(domain: Domain, steps: tuple[Shape, ...], lanes: int) -> Grid:
    """Each operand's steps are in elements, and only for its axes that are longer than 1."""
    shapes, every_axis = (*domain.inputs, *domain.outputs), range(len(domain.shape))
    views = [_in_domain(own, iter(step)) for own, step in zip(shapes, steps, strict=True)]
    within = domain.reduced or every_axis
    terms = _merged(domain, views, within)
    kept = _merged(domain, views, [axis for axis in every_axis if axis not in within])
    rows = math.prod([axis[0] for axis in kept])
    packs = ceil_div(terms[0][0], lanes) * math.prod([axis[0] for axis in terms[1:]])
    if domain.reduced:
        team, spacing = _team(rows, packs, terms[0], kept[0])
        count = ceil_div(rows, spacing) * spacing * team
    else:
        team, spacing, count = 1, 1, packs
    axes = terms + kept * (rows > 1)
    fields = rows, packs, team, spacing, len(terms), len(axes)
    unused = [0] * (1 + len(views)) * (INLINE_AXES - len(axes))
    return Grid(
        (ceil_div(count, THREADS),),
        (min(count, THREADS),),
        struct(chain(fields, *axes[:INLINE_AXES], unused)),
        np.array(axes[INLINE_AXES:], np.int64),
    )


def _team(rows: int, packs: int, along: Axis, across: Axis) -> tuple[int, int]:
    """The size and spacing of `Team` in team.cuh, given the innermost axis of each kind."""
    steps = [(abs(a), abs(b)) for a, b in zip(along[1:], across[1:], strict=True) if a and b]
    is_across = 2 * sum([a > b for a, b in steps]) > len(steps)
    spacing = min(_WARP, _power_of_two(across[0])) if is_across else 1
    # A larger team waits longer at its barriers, so it pays only while the GPU has idle threads.
    wanted = max(_WARP // spacing, ceil_div(_FULL, rows), packs // _PACKS_PER_THREAD)
    return min(THREADS // spacing, _power_of_two(min(packs, wanted))), spacing


def _in_domain(shape: Shape, steps: Iterator[int]) -> list[int]:
    return [next(steps) if size > 1 else 0 for size in shape]


def _merged(domain: Domain, views: Sequence[Sequence[int]], axes: Sequence[int]) -> list[Axis]:
    """At least one axis, and the innermost first."""
    shape = [domain.shape[axis] for axis in axes]
    sizes, steps = merge_axes(shape, [(shape, [view[axis] for axis in axes]) for view in views])
    return list(zip(sizes, *steps, strict=True))[::-1]


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
