"""Where a batch's rows lie in a primitive's outputs, given where they lie in its inputs.

The number of rows is a symbol, so it shows in the shape of every value that has rows. A primitive
with no rule here is taken to mix them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from opwire.core import polynomial
from opwire.core.dtypes import INT32, INT64
from opwire.core.symint import SymInt
from opwire.ir.node import Node, Value
from opwire.primitives.axes import reduced_axes

MIXES = "it mixes the rows, or opwire cannot prove that it does not"
COUNTS = "it depends on how many rows there are"
NUMBERS = "it depends on a row's place in the batch"
CHECKS = "require", "after"
"""The ops that give their first input as it is, if they give anything."""


class UnprovenError(Exception):
    """Its message says why, in words that follow a node's name."""


class Holds(Enum):
    DATA = auto()
    """What the row would hold in a batch of its own."""
    NUMBERS = auto()
    """Each element is its row's number, as in `arange(len(x))`."""
    COORDINATES = auto()
    """The row's number and then data, along the last axis, as in `x[arange(len(x)), picks]`."""


class Rows(NamedTuple):
    """Along `axis`, the element at i belongs to row `i // inner % count`."""

    axis: int
    inner: Any = 1
    holds: Holds = Holds.DATA


Layout: TypeAlias = Rows | None
"""None is for a value that is the same whatever the batch."""
Move: TypeAlias = Callable[[Node, int, int], int | None]
"""Given an input's place and one of its axes: the outputs' axis, if the op works on each slice."""


class Batch:
    def __init__(self, count: Any) -> None:
        self.count = count
        """A `SymInt`."""

    def is_in(self, thing: Any) -> bool:
        """Whether a size depends on the count of rows. It also looks inside lists and slices."""
        if type(thing) is SymInt:
            return thing.env.depends_on(thing, self.count)
        if type(thing) is slice:
            thing = thing.start, thing.stop, thing.step
        elif isinstance(thing, Mapping):
            thing = [*thing.values()]
        return isinstance(thing, list | tuple) and any(map(self.is_in, thing))

    def layout(self, node: Node, inputs: Sequence[Layout]) -> Layout:
        """That of each of the node's outputs. It raises if it cannot tell."""
        kernel, shapes = node.op.kernel, [y.shape for y in node.outputs]
        if node.op.impure:
            raise UnprovenError("it draws random numbers")
        if not node.typed.is_static:
            raise UnprovenError("it is a loop or a branch, or has a shape that depends on data")
        if self.is_in({k: v for k, v in node.attrs.items() if k not in _SIZED.get(kernel, ())}):
            raise UnprovenError(COUNTS)
        held = {rows.holds for rows in inputs if rows} - {Holds.DATA}
        if held and kernel not in _TAKES[Holds.COORDINATES in held]:
            raise UnprovenError(NUMBERS)
        if kernel in CHECKS:  # A batch passes such a check only if each row does.
            return inputs[0]
        if not any(inputs) and not self.is_in([shapes, [x.shape for x in node.inputs]]):
            return None
        rows = _SPECIAL.get(kernel, Batch._moved)(self, node, inputs)
        if any(self._axis(shape) != rows.axis for shape in shapes):
            raise UnprovenError(MIXES)
        return rows

    def _axis(self, shape: Sequence[Any]) -> int:
        """The only one whose size depends on the count of rows."""
        axes = [axis for axis, size in enumerate(shape) if self.is_in(size)]
        if len(axes) != 1:
            raise UnprovenError(MIXES)
        return axes[0]

    def _quotient(self, dividend: Any, divisor: Any) -> Any:
        """It must be exact for all sizes, and the same for any count of rows."""
        first, second = (n.terms if type(n) is SymInt else (((), n),) for n in (dividend, divisor))
        terms = polynomial.divide_exactly(first, second) if dividend and divisor else None
        if terms is None or self.is_in(quotient := self.count.env.size(terms)):
            raise UnprovenError(MIXES)
        return quotient

    def _repeated(self, shape: Sequence[Any]) -> Rows:
        """For a value that is the same all along its rows' axis, so that any layout is true."""
        axis = self._axis(shape)
        return Rows(axis, self._quotient(shape[axis], self.count))

    def _moved(self, node: Node, inputs: Sequence[Layout], move: Move | None = None) -> Rows:
        move = move or (_broadcast if node.op.elementwise else _MOVES.get(node.op.kernel))
        found = []
        for place, (x, rows) in enumerate(zip(node.inputs, inputs, strict=True)):
            if rows:
                axis = move and move(node, place, rows.axis)
                if axis is None or any(
                    _size(y, axis) is not x.shape[rows.axis] for y in node.outputs
                ):
                    raise UnprovenError(MIXES)
                found.append(rows._replace(axis=axis))
        return _agreed(found)

    def _broadcast_to(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        if inputs[0]:
            return self._moved(node, inputs, _broadcast)
        return self._repeated(node.outputs[0].shape)

    def _progression(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        steps = [node.attrs[key] for key in ("start", "step", "divisor", "shift")]
        is_arange = steps == [0, 1, 1, 0] and node.attrs["dtype"] in (INT32, INT64)
        if not (is_arange and node.attrs["size"] is self.count):
            raise UnprovenError(NUMBERS)
        return Rows(0, holds=Holds.NUMBERS)

    def _reshape(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        """A row's elements keep their places in memory."""
        (rows,) = inputs
        before: Any = node.inputs[0].shape
        shape: Any = node.outputs[0].shape
        if rows is None or node.attrs["order"] != "c":
            raise UnprovenError(MIXES)
        axis = self._axis(shape)
        stride = rows.inner * math.prod(before[rows.axis + 1 :])
        inner = self._quotient(stride, math.prod(shape[axis + 1 :]))
        self._quotient(shape[axis], self.count * inner)
        return rows._replace(axis=axis, inner=inner)

    def _slices(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        indices = _attrs(node).get("indices") or [_attrs(node)["index"]]

        def move(node: Node, place: int, axis: int) -> int | None:
            axes = {self._through(index, node.inputs[0].shape, axis) for index in indices}
            return axes.pop() if len(axes) == 1 else None

        return self._moved(node, inputs, move)

    def _through(self, index: Sequence[Any], shape: Sequence[Any], axis: int) -> int:
        """Where the rows' axis is in `x[index]`, which must take all of it, in order."""
        entries = _spelt_out(index, len(shape))
        place = [k for k, entry in enumerate(entries) if entry is not None][axis]
        own = entries.pop(place)
        is_whole = type(own) is slice and own.step in (None, 1) and not own.start
        is_whole = is_whole and (own.stop is None or own.stop >= shape[axis])
        if not is_whole or self.is_in(entries):
            raise UnprovenError(MIXES)
        return _rank(entries[:place])

    def _assemble(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        shape, targets, sources = (
            node.outputs[0].shape,
            node.attrs["targets"],
            node.attrs["sources"],
        )
        axis, found = self._axis(shape), []
        for place, (part, rows) in enumerate(zip(node.inputs, inputs, strict=True)):
            target, source = targets[place], sources[place] if sources else ()
            # A part is broadcast to its target, so axes are counted from the end.
            wanted = self._through(target, shape, axis) - _rank(_spelt_out(target, len(shape)))
            if rows:
                own = self._through(source, part.shape, rows.axis)
                if own - _rank(_spelt_out(source, part.ndim)) != wanted:
                    raise UnprovenError(MIXES)
                found.append(rows._replace(axis=axis))
            elif self.is_in(source):
                raise UnprovenError(COUNTS)
        if inputs[0] and inputs[0].holds is Holds.NUMBERS and _is_first_column(node):
            data = _agreed([found[0]._replace(holds=Holds.DATA), *found[1:]])
            return data._replace(holds=Holds.COORDINATES)
        if any(rows.holds is not Holds.DATA for rows in found):
            raise UnprovenError(NUMBERS)
        return _agreed(found) if found else self._repeated(shape)

    def _gather(self, node: Node, inputs: Sequence[Layout]) -> Rows:
        (table, picks), at = inputs, _attrs(node)["axis"]
        if table and picks:  # Each row may pick from itself alone.
            wanted = Holds.COORDINATES if at is None else Holds.NUMBERS
            is_own = table == Rows(at or 0) and node.inputs[0].shape[at or 0] is self.count
            if not (is_own and picks.holds is wanted):
                raise UnprovenError(MIXES)
            return Rows((at or 0) + picks.axis, picks.inner)
        if any(rows and rows.holds is not Holds.DATA for rows in inputs):
            raise UnprovenError(NUMBERS)
        return self._moved(node, inputs, _gathered)


def _agreed(found: Sequence[Rows]) -> Rows:
    if not found or any(rows != found[0] for rows in found):
        raise UnprovenError(MIXES)
    return found[0]


def _attrs(node: Node) -> Mapping[str, Any]:
    """As its kernel gets them."""
    assert node.typed.call is not None
    return node.typed.call.attrs


def _size(value: Value, axis: int) -> Any:
    return value.shape[axis] if 0 <= axis < value.ndim else None


def _spelt_out(index: Sequence[Any], rank: int) -> list[Any]:
    """A basic index, with an entry for each axis and no ellipsis."""
    entries = list(index)
    if not all(e is None or e is ... or isinstance(e, int | slice) for e in entries):
        raise UnprovenError(MIXES)
    rest = [slice(None)] * (rank - sum(e is not None and e is not ... for e in entries))
    at = next((k for k, entry in enumerate(entries) if entry is ...), len(entries))
    return entries[:at] + rest + entries[at + 1 :]


def _rank(entries: Sequence[Any]) -> int:
    return sum(entry is None or type(entry) is slice for entry in entries)


def _is_first_column(node: Node) -> bool:
    """Whether an `assemble`'s first part, and no other, fills index 0 of the last axis."""
    rank = node.outputs[0].ndim
    first, *others = [_spelt_out(target, rank) for target in node.attrs["targets"]]
    starts = [
        to[-1].start if type(to[-1]) is slice and not to[-1].step else to[-1] for to in others
    ]
    return (
        first[:-1] == [slice(None)] * (rank - 1)
        and first[-1] in (0, slice(1), slice(0, 1))
        and all(type(start) is int and start > 0 for start in starts)
    )


def _broadcast(node: Node, place: int, axis: int) -> int | None:
    return axis + node.outputs[0].ndim - node.inputs[place].ndim


def _reduced(node: Node, place: int, axis: int) -> int | None:
    axes, keeps = _attrs(node)["axis"], _attrs(node)["keep_dims"]
    return None if axis in axes else axis - (0 if keeps else sum(k < axis for k in axes))


def _along(node: Node, place: int, axis: int) -> int | None:
    """For an op that works along some axes, and keeps them."""
    given = _attrs(node)["axis"]
    axes = reduced_axes(given if isinstance(given, tuple) else (given,), node.inputs[0].shape)
    return None if axes is None or axis in axes else axis


def _before_last(count: int) -> Move:
    return lambda node, place, axis: axis if axis < node.inputs[place].ndim - count else None


def _windows(node: Node, place: int, axis: int) -> int | None:
    return 0 if place == axis == 0 and not _attrs(node).get("indices") else None


def _matmul(node: Node, place: int, axis: int) -> int | None:
    if place > 1:  # A bias.
        return None
    transposes, (x, y, *_) = _attrs(node)["transposes"], node.inputs
    rank, leading = node.inputs[place].ndim, max(x.ndim, y.ndim, 2) - 2
    if axis < rank - 2:
        return axis + leading - (rank - 2)
    if rank == 1 or axis != rank - 2 + (place ^ transposes[place]):
        return None  # The product sums along this axis.
    return leading if 1 in (x.ndim, y.ndim) else leading + (place ^ int(transposes[2]))


def _gathered(node: Node, place: int, axis: int) -> int | None:
    at, indices = _attrs(node)["axis"], node.inputs[1]
    start, stop, rank = (0, _size(indices, indices.ndim - 1), indices.ndim - 1)
    if at is not None:
        start, stop, rank = at, at + 1, indices.ndim
    if place:
        return start + axis if axis < rank else None
    return axis if axis < start else axis - stop + start + rank if axis >= stop else None


def _scattered(node: Node, place: int, axis: int) -> int | None:
    """Only for an update of a tensor, at indices that are the same for all rows."""
    indices, _, *ref = node.inputs
    if place == 0 or not ref or ref[0].shape != tuple(node.attrs["shape"]):
        return None
    depth, rank = 1, indices.ndim
    if node.attrs["axis"] is None:
        depth, rank = _size(indices, indices.ndim - 1), indices.ndim - 1
    axis += depth - rank if place == 1 else 0
    return axis if axis >= depth else None


def _each(kernels: str, move: Move) -> dict[str, Move]:
    return dict.fromkeys(kernels.split(), move)


_MOVES: dict[str, Move] = {
    **_each("reduce_sum reduce_mean reduce_prod reduce_logsumexp extreme arg_extreme", _reduced),
    **_each("count_nonzero variance reduce_norm2 scaled_norm scaled_sum", _reduced),
    **_each("sum_of_products integer_dot cosine", _reduced),
    **_each("softmax log_softmax normalize cumsum cumprod repeat sort argsort", _along),
    **_each("top_k nth_element lrn neighbor_sum", _before_last(1)),
    **_each("cholesky lu qr svd matrix_determinant matrix_diag_part", _before_last(2)),
    **_each("shift_scores", _before_last(2)),
    **_each("convolution convolution_transpose window_max window_mean", _windows),
    "bitcast": lambda node, place, axis: axis,
    "clear_masked": _broadcast,
    "matmul": _matmul,
    "pad": lambda node, place, axis: None if any(_attrs(node)["margins"][axis]) else axis,
    "permute": lambda node, place, axis: _attrs(node)["order"].index(axis),
    "scatter": _scattered,
}
_SPECIAL: dict[str, Callable[[Batch, Node, Sequence[Layout]], Rows]] = {
    "assemble": Batch._assemble,
    "broadcast_to": Batch._broadcast_to,
    "extract": Batch._slices,
    "gather": Batch._gather,
    "progression": Batch._progression,
    "reshape": Batch._reshape,
    "strided_slice": Batch._slices,
}
_SIZED = {
    "assemble": ("shape", "targets", "sources"),
    "broadcast_to": ("shape",),
    "extract": ("indices",),
    "progression": ("size",),
    "reshape": ("shape",),
    "scatter": ("shape",),
    "strided_slice": ("begin", "end"),
}
"""The attributes in which the count of rows may appear, since the op's rule looks at them."""
_TAKES = {*_SPECIAL, "permute"}, {"gather"}
"""The ops that may read rows' numbers, and those that may read coordinates."""
