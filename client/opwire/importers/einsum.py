"""Einstein summation, as matrix products from left to right."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from opwire import ops
from opwire.graph.variable import Variable
from opwire.importers.base import UnsupportedError
from opwire.importers.numerics import widened
from opwire.importers.shapes import arange, product, reshaped, size_at

Term: TypeAlias = tuple[Variable, str]
"""A tensor, with a label for each axis."""

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")
_UNNAMED = "".join(map(chr, range(0x100, 0x120)))
"""Labels for the axes of an ellipsis."""


def einsum(*operands: Variable, equation: str) -> Variable:
    terms, wanted = _parse(equation, list(map(widened, operands)))
    total, *rest = map(_without_repeats, terms)
    while rest:
        term, *rest = rest
        total = _contracted(total, term, wanted + "".join(labels for _, labels in rest))
    return _arranged(total, wanted).astype(operands[0].dtype)


def _parse(equation: str, operands: Sequence[Variable]) -> tuple[list[Term], str]:
    match = _EQUATION.fullmatch(equation.replace(" ", ""))
    if not match or len(written := match[1].split(",")) != len(operands):
        raise UnsupportedError("its equation does not suit its operands")
    spans = [
        x.ndim - len(w) + 3 if "..." in w else 0 for x, w in zip(operands, written, strict=True)
    ]
    unnamed = _UNNAMED[: max(spans)]
    terms = [
        (x, labels.replace("...", unnamed[len(unnamed) - span :]))
        for x, labels, span in zip(operands, written, spans, strict=True)
    ]
    once = sorted(label for label in match[1] if label.isalpha() and match[1].count(label) == 1)
    wanted = ("..." + "".join(once) if match[2] is None else match[2]).replace("...", unnamed)
    known = {label for _, labels in terms for label in labels}
    if any(x.ndim != len(labels) for x, labels in terms) or len(known & {*wanted}) < len(wanted):
        raise UnsupportedError("its equation does not suit its operands")
    return terms, wanted


def _without_repeats(term: Term) -> Term:
    """Take the diagonal wherever two axes have the same label."""
    x, labels = term
    for label in dict.fromkeys(labels):
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            rows, columns = (arange(x.graph, size_at(x, k), x.ndim - 1 - k) for k in (first, last))
            x = ops.Sum(ops.Select(rows == columns, x, 0).result, axis=last).result
            labels = labels[:last] + labels[last + 1 :]
    return x, labels


def _contracted(left: Term, right: Term, needed: str) -> Term:
    """Multiply two terms, and sum over the labels that are not needed later."""
    (x, xs), (y, ys) = left, right
    batch = "".join(label for label in xs if label in ys and label in needed)
    inner = "".join(label for label in xs if label in ys and label not in needed)
    rows = "".join(label for label in xs if label not in ys and label in needed)
    columns = "".join(label for label in ys if label not in xs and label in needed)

    x, y = _stretched(left, right, inner), _stretched(right, left, inner)

    def matrices(term: Term, down: str, across: str) -> Variable:
        tensor, labels = term
        groups = [
            [size_at(tensor, labels.index(k)) for k in group] for group in (*batch, down, across)
        ]
        return reshaped(_arranged(term, batch + down + across), list(map(product, groups)))

    result = matrices((x, xs), rows, inner) @ matrices((y, ys), inner, columns)
    shape = [size_at(result, axis) for axis in range(len(batch))]
    shape += [size_at(x, xs.index(k)) for k in rows] + [size_at(y, ys.index(k)) for k in columns]
    return reshaped(result, shape), batch + rows + columns


def _stretched(term: Term, other: Term, shared: str) -> Variable:
    """The term's tensor, with any axis of size 1 broadcast to the other's of the same label."""
    x, labels = term
    for label in shared:
        own, theirs = x.shape[labels.index(label)], other[0].shape[other[1].index(label)]
        if own is None or (own == 1 and theirs != 1):
            # Neither the sum nor the comparison runs, since only their shapes are used.
            along = _arranged(other, label)[(..., *[None] * len(labels.partition(label)[2]))]
            x = ops.BroadcastAs(x, x == along).result
    return x


def _arranged(term: Term, wanted: str) -> Variable:
    """Sum over the labels that are not wanted, and put the other axes in the wanted order."""
    x, labels = term
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x = ops.Sum(x, axis=summed).result
        labels = "".join(label for label in labels if label in wanted)
    return x if labels == wanted else ops.Permute(x, list(map(labels.index, wanted))).result
