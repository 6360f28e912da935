"""What every importer does: name values, fold constants, and gather all that is unsupported."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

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
from opwire.importers import Shapes
from opwire.importers.trainable import settings_among
from opwire.ir.rules import agree
from opwire.ops.api.op import Op

Built: TypeAlias = Op | Variable | Array | Sequence["Built"]
"""What a rule gives for a node's outputs."""
Value: TypeAlias = Variable | None
"""None is a value that could not be imported."""

MAX_VALUES = 500_000
_FOLDED_ELEMENTS = 1 << 12
"""Past this, a node is folded only if that leaves no more to upload."""
_FOLDED_BYTES, _FOLDS_PER_WEIGHT = 1 << 26, 8
"""What folding may make in all, since a few nodes that each double a value could fill memory."""
_SHAPE_BYTES = _NAME_LENGTH = 256


class UnsupportedError(OpwireError):
    """Raised by a rule, with the reason why this use of an op cannot be imported."""


class Assembly:
    """A graph that is being imported. `names` are all that the model gives its values."""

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
        self._guessed: list[Variable] = []
        """Variables that may yet turn out not to be learned."""
        self._unsupported: dict[str, None] = {}
        self._foldable_bytes = _FOLDED_BYTES

    @contextmanager
    def giving(self) -> Iterator[dict[str, Value]]:
        """Import inside this block, and put the outputs in the dict. The rest is dropped."""
        outputs: dict[str, Value] = {}
        with self.graph.keeping_only() as kept:
            yield outputs
            if self._unsupported:
                listed = sorted(self._unsupported)
                raise UnsupportedModelError(f"opwire cannot run: {'; '.join(listed)}", listed)
            _check_known("shapes", self._shapes, [variable.name for variable in self._inputs])
            if not isinstance(self._trainable, bool):
                _check_known("trainable", self._trainable, self._weights)
            for name, value in outputs.items():
                assert value is not None
                if value.name != name:  # It is another value too, or a constant that others share.
                    if self._is_taken(name):
                        self.graph.forget_name(self.graph[name])
                    value = ops.Identity(value).result.named(name)
                self.graph.outputs.append(value)
            for setting in settings_among(self._guessed, self.graph) if self._guessed else ():
                setting.kind = Kind.CONSTANT
            kept += *self._inputs, *self.graph.outputs
            kept += [variable for variable in self.graph if variable.kind is Kind.VARIABLE]
        self.graph.reserved = ()

    def refuse(self, what: str, reason: str = "") -> None:
        self._unsupported[f"{what} ({reason})" if reason else what] = None

    def input(self, name: str, shape: Sequence[int | None] | None, dtype: DType) -> Value:
        if (shape := self._shapes.get(name, shape)) is None:
            self.refuse(f"input {excerpt(name)}", "its rank is unknown; give it in shapes=")
            return None
        self._inputs.append(self.graph.placeholder(name, shape, dtype))
        return self._inputs[-1]

    def weight(self, name: str, array: Array, is_learned: bool | None = None) -> Variable:
        """`trainable=True` chooses those that are learned. With None, shape and use decide."""
        self._weights.add(name)
        self._foldable_bytes += _FOLDS_PER_WEIGHT * array.nbytes
        if isinstance(chosen := self._trainable, bool):
            may_learn = array.ndim > 0 if is_learned is None else is_learned
            is_trained = chosen and may_learn and is_float(array.dtype)
        else:
            is_trained = name in chosen
        if not is_trained:
            return (
                self.graph.constant(name, array) if _is_servable(name) else self.graph.lift(array)
            )
        variable = self.graph.variable(name, array)
        if chosen is True and is_learned is None:
            self._guessed.append(variable)
        return variable

    def node(
        self,
        kind: str,
        inputs: Sequence[Variable | None],
        build: Callable[[], Built],
        evaluate: Callable[[], Sequence[Any]],
    ) -> list[Variable] | None:
        """A node's outputs, or None if its rule refuses it.

        If its inputs are all constants, the outputs are those of the framework's `evaluate`, which
        gives none unless they are sure to be what a run would give.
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
                values = _as_cast(results[0]) or evaluate()
                arrays = [np.asarray(a, r.dtype) for a, r in zip(values, results, strict=False)]
        except Exception:  # Then the run will say what is wrong, in our own words.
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
        """Give a value its name in the model, unless it has one already or is shared."""
        is_unnamed = variable.op is not None and variable.name not in self._reserved
        if is_unnamed and not self._is_taken(name) and _is_servable(name):
            variable.named(name)

    def _is_taken(self, name: str) -> bool:
        return name in self.graph and self.graph[name].name == name


def variables_of(built: Built, graph: Graph) -> list[Variable]:
    if isinstance(built, Op):
        return list(graph.add(built))
    if isinstance(built, Variable | np.ndarray):
        return [graph.lift(built)]
    return [variable for part in built for variable in variables_of(part, graph)]


def _is_servable(name: str) -> bool:
    """Converters join the names of the nodes that they fuse, past what a server takes."""
    return 0 < len(name) <= _NAME_LENGTH and name.isprintable()


def _is_worth_folding(inputs: Sequence[Variable], results: Sequence[Variable]) -> bool:
    if any(v.kind is not Kind.CONSTANT for v in inputs) or all(v.op is None for v in results):
        return False
    if any(None in result.shape for result in results):
        return False
    return sum(v.size for v in results) <= max(_FOLDED_ELEMENTS, sum(v.size for v in inputs))


def _as_cast(result: Variable) -> list[Array]:
    """The value of a constant's cast, unless it saturates. The frameworks' casts are not ours."""
    x = getattr(result.op.x, "value", None) if isinstance(result.op, ops.Cast) else None
    if not isinstance(x, np.ndarray):
        return []
    truncates = is_float(x.dtype) and result.dtype.kind in "iu" and x.size
    ends = np.trunc([x.min(), x.max()]).tolist() if truncates else []
    return [narrowed(x, result.dtype)] if all(holds(result.dtype, end) for end in ends) else []


def _check_known(argument: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InvalidArgumentError(
                f"{argument}: the model has none named {excerpt(name)}{suggest(name, known)}"
            )


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], object]]:
    """It shows only on a terminal."""
    with tqdm(
        desc="Uploading weights", total=total, unit="B", unit_scale=True, disable=None
    ) as bar:
        yield bar.update
