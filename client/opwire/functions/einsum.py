"""Einstein summation, as products of two tensors at a time.

The importers use it too, so any dimension may be unknown.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache, partial
from string import ascii_letters
from typing import Any, TypeAlias

import numpy as np

from opwire.core.errors import InvalidArgumentError, Naming, excerpt, mismatch
from opwire.core.spec import Shape
from opwire.functions.products import as_numbers, moved_last, summed_products
from opwire.ir import Value
from opwire.ir.rules import agree, broadcast_shapes
from opwire.primitives.casting import widened
from opwire.primitives.diagonal import matrix_diag_part
from opwire.primitives.joining import stack
from opwire.primitives.reduction import reduce_sum
from opwire.primitives.shape import axis_size, broadcast_as, permuted, reshape, reshaped

__all__ = ["einsum"]

Term: TypeAlias = tuple[Value, str]
"""A tensor, with a label for each axis."""

_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")
_UNNAMED = "".join(map(chr, range(0x100, 0x140)))
"""Labels for the axes of an ellipsis."""
_EXHAUSTIVE_UP_TO = 5
"""With more operands, trying every order would take too long, and the search is greedy."""
_ASSUMED_SIZE = 32
"""What an unknown dimension counts as when the order is chosen."""


def einsum(subscripts: str, /, *operands: Value, optimize: Any = True) -> Value:
    """The sum of products that an equation such as "ij,jk->ik" spells, always in a cheap order."""
    with Naming("einsum"):
        if not operands:
            raise InvalidArgumentError("expected an equation and at least one operand")
        return as_numbers(partial(_einsum, subscripts), *operands)


def _einsum(equation: str, *operands: Value) -> Value:
    labels, wanted = _parse(equation, operands)
    terms = [*map(_without_repeats, map(widened, operands), labels)]
    for step in _order(tuple([(x.shape, labels) for x, labels in terms]), wanted):
        total, *factors = [terms[k] for k in step]
        terms = [term for k, term in enumerate(terms) if k not in step]
        while factors:
            factor, *factors = factors
            needed = wanted + "".join(labels for _, labels in terms + factors)
            total = _contracted(total, factor, needed)
        terms.append(total)
    return _arranged(terms[0], wanted).astype(operands[0].dtype)


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[str], str]:
    """The labels of each operand, and those of the result."""
    match = isinstance(equation, str) and _EQUATION.fullmatch(equation.replace(" ", ""))
    if not match:
        raise mismatch("an equation such as 'ij,jk->ik'", equation)
    if len(written := match[1].split(",")) != len(operands):
        raise mismatch(f"{len(written)} operands for {excerpt(equation)}", len(operands))
    spans = [x.ndim - len(w.replace("...", "")) for x, w in zip(operands, written, strict=True)]
    for x, term, span in zip(operands, written, spans, strict=True):
        if span < 0 or (span and "..." not in term):
            raise mismatch(f"a label for each axis of shape {list(x.shape)}", term)
    unnamed = _UNNAMED[: max(spans)]
    terms = [
        term.replace("...", unnamed[len(unnamed) - span :])
        for term, span in zip(written, spans, strict=True)
    ]
    once = sorted(label for label in match[1] if label.isalpha() and match[1].count(label) == 1)
    wanted = ("..." + "".join(once) if match[2] is None else match[2]).replace("...", unnamed)
    if len({*"".join(terms)} & {*wanted}) < len(wanted):
        raise mismatch("a result that has only the operands' labels, once each", match[2])
    return terms, wanted


def _without_repeats(x: Value, labels: str) -> Term:
    """Take the diagonal wherever two axes have the same label."""
    for label in dict.fromkeys(labels):
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            x = moved_last(x, first, last)
            if not agree(x.shape[-1:], x.shape[-2:-1]):
                raise mismatch(f"one size for {label!r} within an operand", list(x.shape[-2:]))
            # The broadcast changes nothing, but makes the run check that the sizes are equal.
            x = matrix_diag_part(broadcast_as(x, x.mT) if None in x.shape[-2:] else x)
            labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    return x, labels


@lru_cache(maxsize=256)
def _order(terms: tuple[tuple[Shape, str], ...], wanted: str) -> list[tuple[int, ...]]:
    """The places of the terms that each step multiplies. Their product goes to the list's end."""
    sizes: dict[str, int | None] = {}
    for shape, labels in terms:
        for label, size in zip(labels, shape, strict=True):
            with Naming("label", "..." if label in _UNNAMED else label):
                (sizes[label],) = broadcast_shapes(one=(sizes.get(label, 1),), another=(size,))
    if len(terms) < 3 or len(sizes) > len(ascii_letters):
        return [tuple(range(len(terms)))]
    letters = str.maketrans("".join(sizes), ascii_letters[: len(sizes)])
    equation = f"{','.join(labels for _, labels in terms)}->{wanted}".translate(letters)
    shapes = [[_ASSUMED_SIZE if n is None else max(n, 1) for n in shape] for shape, _ in terms]
    search = "optimal" if len(terms) <= _EXHAUSTIVE_UP_TO else "greedy"
    likes = [np.broadcast_to(False, shape) for shape in shapes]
    path, _ = np.einsum_path(equation, *likes, optimize=(search, 2**62))
    return [tuple(step) for step in path[1:]]


def _contracted(left: Term, right: Term, needed: str) -> Term:
    """Multiply two terms, and sum over the labels that are not needed later."""
    xs, ys = left[1], right[1]
    batch = "".join(label for label in xs if label in ys and label in needed)
    inner = "".join(label for label in xs if label in ys and label not in needed)
    rows = "".join(label for label in xs if label not in ys and label in needed)
    columns = "".join(label for label in ys if label not in xs and label in needed)
    if not (inner and rows + columns):  # As a matrix product, each element would be one.
        labels = "".join(dict.fromkeys(k for k in needed if k in batch + rows + columns))
        x, y = _spread(left, labels + inner), _spread(right, labels + inner)
        return summed_products(x, y, range(len(labels), x.ndim)), labels

    x, y = _stretched(left, right, inner), _stretched(right, left, inner)

    def matrices(term: Term, down: str, across: str) -> Value:
        groups = [math.prod(_sizes(term, group)) for group in (*batch, down, across)]
        return _reshaped(_arranged(term, batch + down + across), groups)

    result = matrices((x, xs), rows, inner) @ matrices((y, ys), inner, columns)
    shape = [axis_size(result, axis) for axis in range(len(batch))]
    shape += _sizes(left, rows) + _sizes(right, columns)
    return _reshaped(result, shape), batch + rows + columns


def _sizes(term: Term, labels: str) -> list[Any]:
    return [axis_size(term[0], term[1].index(label)) for label in labels]


def _reshaped(x: Value, sizes: Sequence[Any]) -> Value:
    """Any of the sizes may be a tensor."""
    return reshaped(x, sizes) if all(type(n) is int for n in sizes) else reshape(x, stack(sizes))


def _stretched(term: Term, other: Term, shared: str) -> Value:
    """The term's tensor, with any axis of size 1 broadcast to the other's of the same label."""
    x, labels = term
    for label in shared:
        own, theirs = x.shape[labels.index(label)], other[0].shape[other[1].index(label)]
        if own is None or (own == 1 and theirs != 1):
            # Neither the sum nor the comparison runs, since only their shapes are used.
            along = _arranged(other, label)[(..., *[None] * len(labels.partition(label)[2]))]
            x = broadcast_as(x, x == along)
    return x


def _spread(term: Term, wanted: str) -> Value:
    """`_arranged`, with an axis of size 1 for each wanted label that the term lacks."""
    x = _arranged(term, "".join(label for label in wanted if label in term[1]))
    index = tuple([slice(None) if label in term[1] else None for label in wanted])
    return x[index] if None in index else x


def _arranged(term: Term, wanted: str) -> Value:
    """Sum over the labels that are not wanted, and put the other axes in the wanted order."""
    x, labels = term
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x = reduce_sum(x, axis=summed)
        labels = "".join(label for label in labels if label in wanted)
    return permuted(x, map(labels.index, wanted))
