"""Follows a batch's rows through a whole program, to tell which calls may be joined.

The program is opened into primitives with the count of rows as a symbol. A symbol is never 1, so
the program is opened for a single row too, and the two must agree at every node.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from opwire import InvalidArgumentError, OpwireError
from opwire.core import polynomial
from opwire.core.cache import LruCache
from opwire.core.spec import describe, spec_of
from opwire.core.symint import MIN_SYMBOL, ShapeEnv, SymInt, pattern_of
from opwire.ir.liveness import read_inputs
from opwire.ir.node import SIZES, Node, Ref, TypedOp, Value, parameter
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.decompose import Decomposer
from opwire_service.compiler.folding import Folder
from opwire_service.compiler.program import Program
from opwire_service.compiler.rows.layouts import (
    CHECKS,
    COUNTS,
    NUMBERS,
    Batch,
    Holds,
    Layout,
    Rows,
    UnprovenError,
)

Sizes = tuple[int, ...]
"""The feeds' unknown dimensions, without their first."""

_PROOFS, _REMEMBERED_SIZES = 8, 256
_FIRST_GUESS, _GUESSES = 224, 48
_PORTABLE = Backend()


class _MisfitError(Exception):
    """The program refuses these sizes. `seen` has the sizes at the node that did."""

    def __init__(self, detail: str, progress: int, seen: Sequence[int]) -> None:
        super().__init__(detail)
        self.progress, self.seen = progress, seen


class _Unproven(NamedTuple):
    """Stands in for a value's layout. It matters only if it reaches an output."""

    reason: str
    is_from_sizes: bool = False
    """Whether the value follows from the count of rows, and from no row's data."""


class _Proof(NamedTuple):
    pattern: Sizes
    env: ShapeEnv


class RowProofs:
    """What has been proved about one program. A proof serves all sizes that pass its guards."""

    def __init__(self, program: Program, max_rows: int) -> None:
        weights = set(program.weights)
        self.fed = [k for k in range(len(program.sources)) if k not in weights]
        parameters = program.function.parameters
        self.unbatched = [k for k in self.fed if parameters[k].shape[:1] != (None,)]
        """The feeds that have no first axis of any size. With any, no calls are joined."""
        self.dimensions = [(k, axis) for k, axis in program.open_dimensions if axis]
        self.max_rows = max_rows
        self.known: LruCache[frozenset[int]] = LruCache(_REMEMBERED_SIZES)
        """What `row_counts` gave, by sizes."""
        self._proofs: deque[_Proof] = deque(maxlen=_PROOFS)

    @classmethod
    def of(cls, program: Program, max_rows: int) -> "RowProofs":
        if program.row_proofs is None:
            program.row_proofs = cls(program, max_rows)
        return program.row_proofs  # type: ignore[no-any-return]

    def row_counts(self, program: Program, sizes: Sizes) -> frozenset[int]:
        """The counts of rows for which each row gets the result that it would get alone."""
        if (counts := self.known.get(sizes)) is None:
            pattern, symbols = pattern_of(sizes)
            envs = [proof.env for proof in self._proofs.copy() if proof.pattern == pattern]
            if len(counts := self._covered(envs, symbols)) <= self.max_rows // 2:
                with suppress(UnprovenError, _MisfitError):
                    counts = self._covered([*envs, self._prove(program, sizes)], symbols)
            counts = self.known.put(sizes, next(filter(counts.__eq__, self.known.values()), counts))
        return counts

    def check(self, program: Program) -> None:
        """Raise unless there is a proof for some sizes, which it has to guess.

        Where a node refuses them, it tries the sizes that the node met, and keeps any that gets
        further. Calls of other sizes are joined only once `row_counts` has a proof for those.
        """
        for place in self.unbatched:
            raise InvalidArgumentError(
                f"placeholder {program.sources[place] or place}: expected a first axis of any "
                f"size, got {describe(program.function.parameters[place])}"
            )
        guesses: Iterator[Sizes] = iter([(_FIRST_GUESS,) * len(self.dimensions)])
        furthest = _MisfitError("", -1, ())
        for _ in range(_GUESSES):
            if (sizes := next(guesses, None)) is None:
                break
            try:
                self._prove(program, sizes)
                return
            except UnprovenError as error:
                raise InvalidArgumentError(str(error)) from None
            except _MisfitError as misfit:
                if misfit.progress > furthest.progress:
                    furthest, guesses = misfit, self._neighbors(sizes, misfit.seen)
        raise InvalidArgumentError(f"found no sizes that a batch can have: {furthest}")

    def _covered(self, envs: Sequence[ShapeEnv], symbols: Sequence[int]) -> frozenset[int]:
        several = range(MIN_SYMBOL, self.max_rows + 1)
        counts = frozenset(n for n in several if any(e.variables([n, *symbols]) for e in envs))
        return counts and counts | {1}

    def _neighbors(self, sizes: Sizes, seen: Sequence[int]) -> Iterator[Sizes]:
        """With another size for one axis of all feeds, and then of one feed."""
        axes = sorted({axis for _, axis in self.dimensions})
        groups = [[each for each in self.dimensions if each[1] == axis] for axis in axes]
        groups += [[each] for each in self.dimensions if [each] not in groups]
        for group in groups:
            for size in sorted({*seen} - {0, _FIRST_GUESS}, reverse=True):
                pairs = zip(self.dimensions, sizes, strict=True)
                yield tuple([size if each in group else n for each, n in pairs])

    def _prove(self, program: Program, sizes: Sizes) -> ShapeEnv:
        pattern, symbols = pattern_of(sizes)
        # A count that happened to equal another size would be pinned to it.
        nodes = program.function.nodes
        taken = {*sizes, *[n for node in nodes for x in node.inputs for n in x.shape]}
        env = ShapeEnv([next(n for n in count(self.max_rows) if n not in taken), *symbols])
        try:
            symbolic = [n if n < MIN_SYMBOL else env.variable(n - MIN_SYMBOL + 1) for n in pattern]
            others = dict(zip(self.dimensions, symbolic, strict=True))
            _Walk(program, env.variable(0), others, self.max_rows).prove()
        finally:
            env.close()
        self._proofs.append(_Proof(pattern, env))
        return env


class _Opened:
    """The program in primitives, for one count of rows."""

    def __init__(self, program: Program, rows: Any, others: dict[tuple[int, int], Any]) -> None:
        self.values: dict[Ref, Value] = {}
        parameters = program.function.parameters
        for place, x in enumerate(parameters):
            shape = [
                others.get((place, k), rows) if n is None else n for k, n in enumerate(x.shape)
            ]
            self.values[x.ref] = parameter(spec_of(tuple(shape), x.dtype))
        known = {self.values[parameters[k].ref].node: x for k, x in program.known.items()}
        self._decomposer = Decomposer(_PORTABLE, Folder(known, pins=True), fuses=True)
        self.fold = Folder(known)

    def add(self, node: Node) -> tuple[TypedOp, Sequence[Value]]:
        given = tuple([self.values[x.ref] for x in node.inputs])
        typed, given = self._decomposer.specialized(node.typed, given)
        outputs = self._decomposer.opened(typed, given, node)
        self.values.update(zip([y.ref for y in node.outputs], outputs, strict=True))
        return typed, outputs


class _Walk:
    def __init__(
        self, program: Program, rows: SymInt, others: dict[tuple[int, int], Any], max_rows: int
    ) -> None:
        self._program, self._batch, self._max_rows = program, Batch(rows), max_rows
        self._many, self._one = _Opened(program, rows, others), _Opened(program, 1, others)
        self._layouts: dict[Ref, Layout | _Unproven] = {
            x.ref: Rows(0) if self._batch.is_in(x.shape) else None
            for x in self._many.values.values()
        }

    def prove(self) -> None:
        program = self._program
        for progress, node in enumerate(program.function.nodes):
            try:
                self._add(node)
            except (UnprovenError, MemoryError):
                raise
            except OpwireError as error:
                checkpoint()
                shapes = [self._many.values[x.ref].shape for x in node.inputs]
                seen = [int(n) for shape in shapes for n in shape if n and not self._batch.is_in(n)]
                raise _MisfitError(program.place(node) + error.detail, progress, seen) from None
            except Exception:  # Some code refused the symbols.
                checkpoint()
                raise UnprovenError(self._blame(node, "opwire cannot follow its sizes")) from None
        for output in program.function.outputs:
            layout = self._layouts[(y := self._many.values[output.ref]).ref]
            if isinstance(layout, _Unproven):
                raise UnprovenError(layout.reason)
            if layout and layout.holds is not Holds.DATA:
                raise UnprovenError(self._blame(output.node, NUMBERS))
            if layout != Rows(0) or y.shape[0] is not self._batch.count:
                reason = "expected an output whose first axis is that of the feeds"
                raise UnprovenError(self._blame(output.node, reason))

    def _add(self, node: Node) -> None:
        typed, outputs = self._many.add(node)
        guard = self._batch.count.guard[0]
        if guard.least > MIN_SYMBOL or guard.most < self._max_rows:
            raise UnprovenError(self._blame(node, COUNTS))
        single, singles = self._one.add(node)
        dynamic = [key for key in node.typed.inputs if key in typed.attrs]
        agrees = self._agree(
            [[y.shape for y in outputs], [typed.attrs[key] for key in dynamic]],
            [[y.shape for y in singles], [single.attrs.get(key) for key in dynamic]],
        )
        for y, alone in zip(outputs, singles, strict=True):
            layout = self._layout(y, node)
            if not (agrees or isinstance(layout, _Unproven)):
                self._layouts[y.ref] = _Unproven(self._blame(node, COUNTS))
            elif isinstance(layout, _Unproven) and self._is_same_for_any_count(y, alone):
                self._layouts[y.ref] = None

    def _layout(self, value: Value, origin: Node) -> Layout | _Unproven:
        layouts, waiting = self._layouts, [value.node]
        while waiting:
            if (node := waiting[-1], 0) in layouts:
                waiting.pop()
                continue
            read = {x.ref for _, x in read_inputs(node)}
            if missing := [ref[0] for ref in read if ref not in layouts]:
                waiting += missing
                continue
            inputs = [layouts[x.ref] if x.ref in read else None for x in node.inputs]
            found = self._follow(node, inputs, origin)
            layouts.update({y.ref: found for y in node.outputs})
        return layouts[value.ref]

    def _follow(self, node: Node, inputs: list[Any], origin: Node) -> Layout | _Unproven:
        if node.op.kernel in CHECKS:  # PyTorch asserts on sizes, which changes no row's values.
            inputs[1:] = [None if _is_from_sizes(each) else each for each in inputs[1:]]
        if unproven := [each for each in inputs if isinstance(each, _Unproven)]:
            is_from_sizes = all(each is None or _is_from_sizes(each) for each in inputs)
            return _Unproven(unproven[0].reason, is_from_sizes and node.typed.is_static)
        try:
            return self._batch.layout(node, inputs)
        except UnprovenError as error:
            return _Unproven(self._blame(origin, str(error)), node.op is SIZES)

    def _is_same_for_any_count(self, value: Value, alone: Value) -> bool:
        """As `shape_of(x)[1]` is, though `shape_of(x)` is not."""
        if (array := self._many.fold(value)) is None or (single := self._one.fold(alone)) is None:
            return False
        elements = array.tolist()
        return not self._batch.is_in(elements) and self._agree(elements, single.tolist())

    def _agree(self, many: Any, one: Any) -> bool:
        """Whether the first, if there were a single row, would be the second."""
        if isinstance(many, list | tuple):
            is_alike = isinstance(one, list | tuple) and len(many) == len(one)
            return is_alike and all(map(self._agree, many, one))
        if type(many) is SymInt:
            terms = [(tuple([k for k in monomial if k]), c) for monomial, c in many.terms]
            many = many.env.size(polynomial.collect(terms))
        return not self._batch.is_in(many) and bool(many == one or (many != many and one != one))

    def _blame(self, node: Node, reason: str) -> str:
        return f"{self._program.label(node)}: {reason}" if node in self._program.names else reason


def _is_from_sizes(layout: Layout | _Unproven) -> bool:
    return isinstance(layout, _Unproven) and layout.is_from_sizes
