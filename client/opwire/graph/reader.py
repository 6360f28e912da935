"""Builds a graph from the JSON that docs/graphs.md describes, which checks all of it."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypeVar

import numpy as np
from typing_extensions import TypedDict

from opwire.core.convert import as_tensor, typed
from opwire.core.dtypes import FLOAT64, DType, is_inexact
from opwire.core.errors import (
    InvalidArgumentError,
    Naming,
    TooLargeError,
    excerpt,
    mismatch,
    suggest,
)
from opwire.core.literals import NON_FINITE, Literal
from opwire.core.names import checked_name
from opwire.core.spec import Array, Spec, Tensor, spec_like
from opwire.graph.variable import Kind, Variable
from opwire.ops.api.bodies import NODE, NodeDocument
from opwire.ops.api.build import build
from opwire.wire.envelope import Envelope, Object

if TYPE_CHECKING:
    from opwire.graph.graph import Graph

T = TypeVar("T")

# Each one walks the whole graph.
MAX_GRADIENT_BLOCKS = 16


class Gradients(TypedDict):
    """`wrt` maps each value to a name for the gradient of `of` with respect to it."""

    of: str
    wrt: Object
    seed: NotRequired[Any]


GRADIENTS = Envelope(Gradients)


class _Task(NamedTuple):
    place: str
    needs: Sequence[Any]
    gives: Sequence[str]
    build: Callable[[], None]


class _Untyped(Literal):
    """A named list or number. Its uses may differ in dtype, and each dtype is made once."""

    __slots__ = ("_is_boolean", "_literal", "arrays")

    def __init__(self, literal: Literal) -> None:
        super().__init__(literal.shape, literal.values)
        self._literal, self._is_boolean = literal, literal.is_boolean
        self.arrays: dict[DType, Array] = {}

    @property
    def is_boolean(self) -> bool:
        return self._is_boolean

    def astype(self, dtype: DType) -> Array:
        if dtype not in self.arrays:
            self.arrays[dtype] = self._literal.astype(dtype)
        return self.arrays[dtype]


class Reader:
    """`read` decodes a tensor: into an array, a Spec, a handle, or bare lists and numbers.

    Handles become variables, and so do the tensors that `trained` names. The rest are constants.
    """

    def __init__(
        self, graph: "Graph", read: Callable[[Any], Any], trained: Container[str] = ()
    ) -> None:
        self._graph, self._read, self._trained = graph, read, trained
        self._named: dict[str, Variable | _Untyped] = {}
        self._holders: dict[int, Variable] = {}
        self.values: dict[Variable, Tensor] = {}
        """Kept out of the graph, whose cycles would hold them until a garbage collection."""

    def __getitem__(self, name: str) -> Variable:
        found = self._find(name)
        if isinstance(found, Variable):
            return found
        with Naming("tensor", name):
            return self._holder(typed(found)).named(name)

    def variables(self) -> dict[str, Variable]:
        """By every name in the document. Several names may stand for one gradient."""
        return {name: self[name] for name in self._named}

    def read(self, document: Mapping[str, Any]) -> None:
        placeholders, tensors = document.get("placeholders", {}), document.get("tensors", {})
        tasks = [*self._op_tasks(document.get("ops", [])), *self._gradient_tasks(document)]
        makers: dict[str, _Task | None] = {}
        for place, names, task in [
            ("placeholders", placeholders, None),
            ("tensors", tensors, None),
            *[(task.place, task.gives, task) for task in tasks],
        ]:
            with Naming(place):
                for name in names:
                    if checked_name(name) in makers:
                        raise InvalidArgumentError(f"{excerpt(name)} is defined twice")
                    makers[name] = task
        self._graph.reserved = makers.keys()
        try:
            for name, node in placeholders.items():
                with Naming("placeholder", name):
                    self._placeholder(name, node)
            for name, node in tensors.items():
                with Naming("tensor", name):
                    self._tensor(name, node)
            for task in _in_order(tasks, makers):
                task.build()
        finally:
            self._graph.reserved = ()

    def _op_tasks(self, nodes: Sequence[Any]) -> Iterator[_Task]:
        for index, given in enumerate(nodes):
            with Naming(f"ops[{index}]"):
                node = NODE.check(given)
            names = node["outputs"]
            place = f"node {excerpt(names[0])}" if names else f"ops[{index}]"
            yield _Task(place, node["tensors"], names, partial(self._op, place, node))

    def _gradient_tasks(self, document: Mapping[str, Any]) -> Iterator[_Task]:
        given = document.get("gradients", [])
        blocks = given if isinstance(given, list) else [given]
        with Naming("gradients"):
            if len(blocks) > MAX_GRADIENT_BLOCKS:
                raise TooLargeError(
                    f"{len(blocks)} blocks, past the limit of {MAX_GRADIENT_BLOCKS}"
                )
            checked = list(map(GRADIENTS.check, blocks))
        for block in checked:
            needs, gives = [block["of"], block.get("seed"), *block["wrt"]], block["wrt"].values()
            yield _Task("gradients", needs, list(gives), partial(self._gradients, block))

    def _placeholder(self, name: str, node: Any) -> None:
        spec = self._read(node)
        if not isinstance(spec, Spec):
            raise mismatch("only a dtype and a shape", node)
        self._named[name] = self._graph.declare(Kind.PLACEHOLDER, spec, name)

    def _tensor(self, name: str, node: Any) -> None:
        tensor = as_tensor(self._read(node))
        if isinstance(tensor, Literal):
            self._named[name] = _Untyped(tensor)
        elif isinstance(tensor, Spec):
            self._placeholder(name, node)
        else:
            # Two names are two variables, even for one array.
            own = tensor.view() if isinstance(tensor, np.ndarray) else tensor
            self._named[name] = self._hold(own, name)

    def _op(self, place: str, node: NodeDocument) -> None:
        with Naming(place):
            args, count = node.get("args") or {}, self._graph.count_inner
            op = build(node["name"], node["tensors"], args, read=self._operand, count=count)
            if len(names := node["outputs"]) != op.num_outputs:
                raise InvalidArgumentError(
                    f"{op.op_name}: outputs: expected {op.num_outputs} name(s), got {len(names)}"
                )
            results = self._graph.apply(op.typed, [*map(self._holder, op.tensors.values())], names)
            self._named.update(zip(names, results, strict=True))

    def _gradients(self, block: Gradients) -> None:
        with Naming("gradients"):
            of, seed = self[block["of"]], block.get("seed")
            if seed is not None:
                seed = self._holder(typed(self._operand(seed), of.dtype))
            uses = [self._uses(name) for name in block["wrt"]]
        found = iter(self._graph.gradients(of, [v for group in uses for v in group], seed=seed))
        for name, (own, *others) in zip(block["wrt"].values(), uses, strict=True):
            first = next(found)
            self._named[name] = sum((next(found).astype(own.dtype) for _ in others), first)

    def _uses(self, name: str) -> list[Variable]:
        """A value, and then the other floats that it became if it is a bare list or number."""
        own, found = self[name], self._find(name)
        arrays = found.arrays if isinstance(found, _Untyped) else {}
        others = [a for dtype, a in arrays.items() if is_inexact(dtype) and dtype != FLOAT64]
        return [own, *map(self._holder, others)]

    def _operand(self, node: Any) -> Any:
        """A constant comes as its array, so that as an axis or a shape it is known at once."""
        if not isinstance(node, str) or (node in NON_FINITE and node not in self._named):
            return self._read(node)
        found = self._find(node)
        is_constant = isinstance(found, Variable) and found.kind is Kind.CONSTANT
        return self.values.get(found, found) if is_constant else found  # type: ignore[arg-type]

    def _find(self, name: str) -> Variable | _Untyped:
        return find(self._named, name)

    def _holder(self, tensor: Tensor) -> Variable:
        if isinstance(tensor, Variable):
            return tensor
        return self._holders[id(tensor)] if id(tensor) in self._holders else self._hold(tensor)

    def _hold(self, tensor: Tensor, name: str | None = None) -> Variable:
        is_constant = isinstance(tensor, np.ndarray | Spec) and name not in self._trained
        kind = Kind.CONSTANT if is_constant else Kind.VARIABLE
        variable = self._graph.declare(kind, spec_like(tensor), name)
        self.values[variable] = tensor
        self._holders.setdefault(id(tensor), variable)
        return variable


def find(named: Mapping[str, T], name: str) -> T:
    if name not in named:
        nearest = suggest(name, named)
        raise InvalidArgumentError(f"the graph has nothing named {excerpt(name)}{nearest}")
    return named[name]


def _in_order(tasks: Sequence[_Task], makers: Mapping[str, _Task | None]) -> Iterator[_Task]:
    """As listed, since that decides how long values live, but each after what it needs."""
    is_done: dict[int, bool] = {}
    for root in tasks:
        path = [] if id(root) in is_done else [(root, iter(root.needs))]
        while path:
            task, needs = path[-1]
            is_done[id(task)] = False
            for need in needs:
                maker = makers.get(need) if isinstance(need, str) else None
                if maker is not None and id(maker) not in is_done:
                    path.append((maker, iter(maker.needs)))
                    break
                if maker is not None and not is_done[id(maker)]:
                    raise InvalidArgumentError(f"{task.place}: {excerpt(need)} depends on itself")
            else:
                is_done[id(task)] = True
                yield path.pop()[0]
