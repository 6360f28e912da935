"""Builds an imported graph: names its values, folds constants and lists what is unsupported."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from tqdm import tqdm

from opwire import ops
from opwire.core.dtypes import DType, is_float
from opwire.core.errors import (
    InvalidArgumentError,
    OpwireError,
    TooLargeError,
    UnsupportedModelError,
    excerpt,
    suggest,
)
from opwire.core.literals import holds
from opwire.core.rounding import narrowed
from opwire.core.spec import Array
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers.base import Imported, RuleResult, Shapes
from opwire.importers.trainable import find_untrainable
from opwire.ir.rules import agree
from opwire.ops.api.op import Op

MAX_VALUES = 500_000
_MAX_FOLDED_ELEMENTS = 1 << 12
"""A node with more output elements than this is folded only if its inputs are no smaller."""
_MAX_FOLDED_BYTES, _FOLDS_PER_WEIGHT = 1 << 26, 8
"""Folding may create this many bytes, plus this multiple of the weights' size. Without a limit, a
few nodes that each double a tensor could fill the memory."""
_SHAPE_BYTES = 256
"""Results this small are folded even past that limit, since rules need shapes as constants."""
_MAX_NAME_LENGTH = 256


class GraphBuilder:
    """A graph that is being imported. `names` are all the names that the model uses."""

    def __init__(
        self, names: Iterable[str], trainable: bool | Collection[str], shapes: Shapes
    ) -> None:
        self.graph = Graph()
        self.graph.reserved = self._reserved = frozenset(names)
        self.graph.meter = _progress_bar
        self._trainable = [trainable] if isinstance(trainable, str) else trainable
        self._shapes = shapes
        self._inputs: list[Variable] = []
        self._weights: set[str] = set()
        self._maybe_trainable: list[Variable] = []
        """Weights that `trainable=True` made variables, until their uses show otherwise."""
        self._unsupported: dict[str, None] = {}
        self._foldable_bytes = _MAX_FOLDED_BYTES
        self.ignores_seeds = False

    @contextmanager
    def inside(self, is_loop: bool) -> Iterator[None]:
        """Import a loop or a branch. In a loop, a random op with a fixed seed would repeat one draw
        at every step, which the frameworks' generators do not, so its seed is ignored.
        """
        outside = self.ignores_seeds
        self.ignores_seeds = outside or is_loop
        try:
            yield
        finally:
            self.ignores_seeds = outside

    @contextmanager
    def importing(self) -> Iterator[dict[str, Imported]]:
        """Import inside this block, and put the outputs in the dict. Unused nodes are dropped."""
        outputs: dict[str, Imported] = {}
        with self.graph.keeping_only() as kept:
            yield outputs
            if self._unsupported:
                listed = sorted(self._unsupported)
                raise UnsupportedModelError(f"opwire cannot run: {'; '.join(listed)}", listed)
            check_known("shapes", self._shapes, [variable.name for variable in self._inputs])
            if not isinstance(self._trainable, bool):
                check_known("trainable", self._trainable, self._weights)
            for name, value in outputs.items():
                assert value is not None
                if value.name != name:  # It is also an input, another output or a shared constant.
                    if self._is_taken(name):
                        self.graph.forget_name(self.graph[name])
                    value = ops.Identity(value).result.named(name)
                self.graph.outputs.append(value)
            for weight in (
                find_untrainable(self._maybe_trainable, self.graph) if self._maybe_trainable else ()
            ):
                weight.kind, weight.trainable = Kind.CONSTANT, False
                self.graph.state.pop(weight.name, None)
            kept += *self._inputs, *self.graph.outputs, *self.graph.updates.values()
            kept += [variable for variable in self.graph if variable.kind is Kind.VARIABLE]
        self.graph.reserved = ()

    def refuse(self, what: str, reason: str = "") -> None:
        """Note something unsupported. The import goes on, so that one error can list it all."""
        text = f"{what} ({reason})" if reason else what
        # It comes from the file, and may be printed on a terminal.
        self._unsupported[text if text.isprintable() else repr(text)] = None

    def input(self, name: str, shape: Sequence[int | None] | None, dtype: DType) -> Imported:
        if (shape := self._shapes.get(name, shape)) is None:
            self.refuse(f"input {excerpt(name)}", "its rank is unknown; give it in shapes=")
            return None
        self._inputs.append(self.graph.placeholder(name, shape, dtype))
        return self._inputs[-1]

    def weight(self, name: str, array: Array, is_learned: bool | None = None) -> Variable:
        """Add a weight, as a variable if `trainable` selects it, and otherwise as a constant.

        `is_learned` is None if the model does not say. The weight's shape and uses then decide.
        """
        self._weights.add(name)
        self._foldable_bytes += _FOLDS_PER_WEIGHT * array.nbytes
        if isinstance(chosen := self._trainable, bool):
            may_learn = array.ndim > 0 if is_learned is None else is_learned
            is_trained = chosen and may_learn and is_float(array.dtype)
        else:
            is_trained = name in chosen
        if not is_trained:
            return (
                self.graph.constant(name, array) if _is_valid_name(name) else self.graph.lift(array)
            )
        variable = self.graph.variable(name, array)
        if chosen is True and is_learned is None:
            self._maybe_trainable.append(variable)
        return variable

    def node(
        self,
        kind: str,
        inputs: Sequence[Variable | None],
        build: Callable[[], RuleResult],
        evaluate: Callable[[], Sequence[Any]],
    ) -> list[Variable] | None:
        """Add a node by calling `build`. Returns its outputs, or None if it is unsupported.

        If all its inputs are constants, it is folded: `evaluate` has the framework compute the
        outputs, and returns an empty list if they might differ from a run's.
        """
        if self.graph.next_index > MAX_VALUES:
            raise TooLargeError(f"the model expands past the limit of {MAX_VALUES} values")
        try:
            results = variables_of(build(), self.graph)
        except OpwireError as error:
            self.refuse(kind, error.detail)
            return None
        given = [variable for variable in inputs if variable is not None]
        if not _is_worth_folding(given, results):
            return results
        size = sum(result.size * result.dtype.itemsize for result in results)
        if size > max(self._foldable_bytes, _SHAPE_BYTES):
            return results
        try:
            with np.errstate(all="ignore"):
                values = _fold_cast(results[0]) or evaluate()
                arrays = [np.asarray(a, r.dtype) for a, r in zip(values, results, strict=False)]
        except Exception:  # The node stays, so a run will raise opwire's own error for it.
            self._foldable_bytes -= size
            return results
        self._foldable_bytes -= size * bool(arrays)
        shapes = zip(arrays, results, strict=False)
        if len(arrays) < len(results) or not all(agree(a.shape, r.shape) for a, r in shapes):
            return results
        for variable in given:  # A gradient by this weight would miss the use that was folded.
            if variable.name in self._weights and is_float(variable.dtype):
                self.graph.forget_name(variable)
        return list(map(self.graph.lift, arrays))

    def name(self, variable: Variable, name: str) -> None:
        """Give a value its name in the model, unless it has one or is a shared constant."""
        is_unnamed = variable.kind is Kind.RESULT and variable.name not in self._reserved
        if is_unnamed and not self._is_taken(name) and _is_valid_name(name):
            variable.named(name)

    def _is_taken(self, name: str) -> bool:
        return name in self.graph and self.graph[name].name == name


def variables_of(built: RuleResult, graph: Graph) -> list[Variable]:
    if isinstance(built, Op):
        return list(graph.add(built))
    if isinstance(built, Variable | np.ndarray):
        return [graph.lift(built)]
    return [variable for part in built for variable in variables_of(part, graph)]


def _is_valid_name(name: str) -> bool:
    """Whether a server accepts the name. Tools that fuse nodes join their names into long ones."""
    return 0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()


def _is_worth_folding(inputs: Sequence[Variable], results: Sequence[Variable]) -> bool:
    if any(v.kind is not Kind.CONSTANT for v in inputs):
        return False
    if all(v.kind is not Kind.RESULT for v in results) or any(None in v.shape for v in results):
        return False
    return sum(v.size for v in results) <= max(_MAX_FOLDED_ELEMENTS, sum(v.size for v in inputs))


def _fold_cast(result: Variable) -> list[Array]:
    """Fold a cast of a constant by opwire's rules, which differ from the frameworks'.

    Returns an empty list for any other op, and for a cast that saturates.
    """
    x = getattr(result.op.x, "value", None) if isinstance(result.op, ops.Cast) else None
    if not isinstance(x, np.ndarray):
        return []
    truncates = is_float(x.dtype) and result.dtype.kind in "iu" and x.size
    ends = np.trunc([x.min(), x.max()]).tolist() if truncates else []
    return [narrowed(x, result.dtype)] if all(holds(result.dtype, end) for end in ends) else []


def check_known(argument: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InvalidArgumentError(
                f"{argument}: the model has none named {excerpt(name)}{suggest(name, known)}"
            )


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], object]]:
    """The upload's progress bar, which shows only on a terminal."""
    with tqdm(
        desc="Uploading weights", total=total, unit="B", unit_scale=True, disable=None
    ) as bar:
        yield bar.update
