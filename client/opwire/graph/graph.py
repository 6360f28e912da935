"""The graph: ND4J's SameDiff."""

import copy
import hashlib
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from operator import attrgetter
from os import PathLike, fspath
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from opwire.core.convert import TensorLike, refuse_op, typed
from opwire.core.dtypes import DType, as_dtype, is_complex, is_float
from opwire.core.errors import (
    InvalidArgumentError,
    Naming,
    NotFoundError,
    OpwireError,
    excerpt,
    mismatch,
    suggest,
)
from opwire.core.files import FilePath, as_safetensors, read_safetensors, replacing
from opwire.core.names import checked_name, known_as
from opwire.core.remote import RemoteTensor
from opwire.core.rounding import narrowed
from opwire.core.spec import Array, Spec, Tensor, describe, spec_like
from opwire.graph import display, storage
from opwire.graph.gradients import add_gradients
from opwire.graph.residency import Residency
from opwire.graph.state import load_state, read_state
from opwire.graph.tracing import GraphTracer
from opwire.graph.training import SupportsUpdates, training_step
from opwire.graph.variable import Kind, Variable, needed_for
from opwire.ir.node import CONSTANT, Node, TypedOp, Value, parameter, with_seed
from opwire.ops.api.op import Op
from opwire.wire.tensors import raw_bytes

_RESULT = Kind.RESULT  # An enum's members are slow to look up.
_ir_of = attrgetter("ir")

Meter: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], object]]]
"""Given a number of bytes, it gives a function to call with each amount that is done."""


class Graph:
    """Ops on its variables join it, and are checked as they do. A client runs it."""

    def __init__(self) -> None:
        self._members: list[Variable] = []
        self._by_name: dict[str, Variable] = {}
        self._by_node: dict[Node, tuple[Variable, ...]] = {}
        self._lifted: dict[Any, Variable] = {}
        self._inlets: dict[Variable, Variable] = {}
        self.next_index = 0
        self.reserved: Container[str] = ()
        """Names that the graph must not make up, since they will be given."""
        self._prefix = ""
        """Starts the names that it does make up."""
        self.outputs: list[Variable] = []
        """What an imported model gives, and what `client.register` fetches by default."""
        self.state: dict[str, Variable] = {}
        """The weights, by their names in `state_dict`. A tied weight has several names."""
        self.updates: dict[Variable, Variable] = {}
        """What each training step also updates, such as a batch norm's running statistics."""
        self.meter: Meter | None = None
        """Shows the progress of uploading its values."""
        self.residency = Residency()

    def placeholder(
        self, name: str, shape: Sequence[int | None], dtype: npt.DTypeLike = "float32"
    ) -> Variable:
        """An input that each run feeds. `None` is a dimension that may differ between runs."""
        with Naming("placeholder", name):
            return self.declare(Kind.PLACEHOLDER, Spec(shape, dtype), checked_name(name))

    def variable(
        self,
        name: str,
        value: TensorLike,
        dtype: npt.DTypeLike | None = None,
        *,
        trainable: bool = True,
    ) -> Variable:
        """State that runs can update: a RemoteTensor itself, or a copy of an initial value.

        `minimize` leaves it alone if it is not `trainable`.
        """
        variable = self._given(Kind.VARIABLE, name, value, dtype)
        self.state[variable.name], variable.trainable = variable, trainable
        return variable

    def constant(
        self, name: str, value: TensorLike, dtype: npt.DTypeLike | None = None
    ) -> Variable:
        """A value that no run updates. Arrays and numbers that ops are given become these too."""
        return self._given(Kind.CONSTANT, name, value, dtype)

    def gradients(
        self,
        of: Variable | str,
        wrt: Iterable[Variable | str],
        *,
        seed: TensorLike | None = None,
    ) -> list[Variable]:
        """The gradient of `of` with respect to each of `wrt`, which can be differentiated again.

        If `of` has several elements, `seed` weighs them.
        """
        with Naming("gradients"), self.keeping_only() as kept:
            variables, target = self._listed(wrt), self[of]
            weights = None if seed is None else self.lift(typed(seed, target.dtype))
            kept += add_gradients(target, variables, weights)
        return kept

    def minimize(
        self,
        loss: Variable | str,
        optimizer: SupportsUpdates,
        wrt: Iterable[Variable | str] | None = None,
    ) -> dict[Variable, Variable]:
        """The updates of one training step, for `client.run`.

        By default it trains every trainable variable that the loss has a gradient for.
        """
        with Naming("minimize"), self.keeping_only() as kept:
            weights = None if wrt is None else self._listed(wrt)
            updates = training_step(self[loss], optimizer, weights)
            kept += [*updates, *updates.values()]
        return updates

    def state_dict(self, *, optimizer: bool = False) -> dict[str, Array]:
        """Copies of the weights by name, as of one step. `optimizer` adds what optimizers keep."""
        return read_state(self, optimizer)

    def save_state_dict(self, path: FilePath, *, optimizer: bool = False) -> None:
        """Write `state_dict` to a safetensors file: whole or not at all."""
        content = as_safetensors(self.state_dict(optimizer=optimizer))
        with replacing(path) as file:
            file.write(content)

    def load_state_dict(
        self, state: Mapping[str, TensorLike] | FilePath, *, strict: bool = True
    ) -> None:
        """Set the weights, all or none, from arrays by name or from a safetensors file.

        Unless `strict` is false, a weight that either side lacks is an error.
        """
        if isinstance(state, str | PathLike):
            with Naming(fspath(state)):
                state = read_safetensors(state)
        with Naming("load_state_dict"):
            load_state(self, state, strict)

    def summary(self) -> None:
        """Print a table of every value."""
        print(self)

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        return display.dot(self._members)

    def save(self, path: FilePath) -> None:
        """Write the graph, with its variables as of one step, to one file: whole or not at all."""
        storage.save(self, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        graph = cls()
        storage.load(graph, path)
        return graph

    def __getitem__(self, name: Variable | str) -> Variable:
        if isinstance(name, Variable):
            if name.graph is not self:
                raise InvalidArgumentError(f"{name!r} belongs to another graph")
            return name
        if not isinstance(name, str):
            refuse_op(name)
            raise mismatch("a graph's variable, or its name", name)
        if (name := known_as(name, self._by_name)) not in self._by_name:
            nearest = suggest(name, self._by_name)
            raise NotFoundError(f"the graph has nothing named {excerpt(name)}{nearest}")
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return known_as(name, self._by_name) in self._by_name

    def __iter__(self) -> Iterator[Variable]:
        """Every value, each after those that it depends on."""
        return iter(self._members.copy())

    def __str__(self) -> str:
        return display.table(self._members)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A checkpoint: the copy's values are arrays, and it shares nothing on any server."""
        twin = memo[id(self)] = copy.copy(self)
        state = vars(self) | {
            "_inlets": self._inlets.copy(),
            "_lifted": {key: v for key, v in self._lifted.copy().items() if type(key) is tuple},
            "_members": (members := self._members.copy()),
            "_by_name": {variable.name: variable for variable in members},
            "_by_node": {variable.ir.node: variable.results for variable in members},
            "residency": Residency(),
        }
        values = self.residency.snapshot(members)
        for v in members:
            reads = tuple([memo[id(read)] for read in v.reads])
            memo[id(v)] = Variable(twin, v.index, v.kind, v.name, v.ir, reads)
            memo[id(v)].value, memo[id(v)].trainable = values.get(v), v.trainable
        vars(twin).update(copy.deepcopy(state, memo))
        return twin

    def add(self, op: Op, names: Sequence[str] | None = None) -> tuple[Variable, ...]:
        """Make an op a node, and give its results, as `op.results` does for an op on variables."""
        return self.apply(op.typed, [*op.tensors.values()], names)

    def apply(
        self, typed: TypedOp, tensors: Sequence[Tensor], names: Sequence[str] | None = None
    ) -> tuple[Variable, ...]:
        typed, tensors = with_seed(typed, tensors)
        try:
            reads = tuple(map(self.lift, tensors))
        except OpwireError as error:
            raise error.within(typed.op.name) from None
        node, stem = Node(typed, tuple(map(_ir_of, reads))), typed.op.name
        results = []
        for y in node.outputs:
            results.append(self._join(_RESULT, y, names and names[y.position], stem, reads))
        self._by_node[node] = joined = tuple(results)
        return joined

    def adopt(
        self, values: Sequence[Value], adopted: dict[Node, tuple[Variable, ...]]
    ) -> list[Variable]:
        """Copy in values that were built on the graph's own. `adopted` has earlier copies."""

        def variables(node: Node) -> tuple[Variable, ...]:
            return self._by_node.get(node) or adopted.get(node, ())

        new, waiting = set[Node](), [value.node for value in values]
        while waiting:
            if (node := waiting.pop()) not in new and not variables(node):
                new.add(node)
                waiting += [value.node for value in node.inputs]
        for node in sorted(new, key=lambda node: node.index):
            if node.op is CONSTANT:
                adopted[node] = (self.lift(node.attrs["array"]),)
            else:
                assert not node.op.internal, f"a graph cannot hold {node}, which has no wire name"
                reads = [variables(value.node)[value.position] for value in node.inputs]
                adopted[node] = self.apply(node.typed, reads)
        return [variables(value.node)[value.position] for value in values]

    def count_inner(self, size: int) -> None:
        """Called for each op that is read into a body of the next node. A server limits them."""

    def tracer(self) -> GraphTracer:
        return GraphTracer(self)

    def added_since(self, index: int) -> list[Variable]:
        return self._members[bisect_left(self._members, index, key=attrgetter("index")) :]

    def is_unnamed(self, variable: Variable) -> bool:
        """Whether it is a constant that `lift` made of an array."""
        value = variable.value
        return isinstance(value, np.ndarray) and self._lifted.get(content_key(value)) is variable

    def variables_of(self, node: Node) -> tuple[Variable, ...]:
        return self._by_node[node]

    def declare(self, kind: Kind, spec: Spec, name: str | None = None, stem: str = "") -> Variable:
        """A new placeholder, variable or constant, with no value yet."""
        variable = self._join(kind, parameter(spec), name, stem or kind)
        self._by_node[variable.ir.node] = (variable,)
        return variable

    def rename(self, variable: Variable, name: str) -> None:
        if name != variable.name:
            self._claim(checked_name(name), variable)
            del self._by_name[variable.name]
            if self.state.get(variable.name) is variable:
                self.state[name] = self.state.pop(variable.name)
            variable.name = name
            self.residency.revision += 1

    def forget_name(self, variable: Variable) -> None:
        """Give it a name that is made up, so that nothing finds it by its old one."""
        self.rename(variable, self._unused_name(variable.kind, variable.index))

    @property
    def inputs(self) -> list[Variable]:
        """The placeholders that callers feed, without the ones that `inlet` has made."""
        inlets = set(self._inlets.values())
        return [v for v in self if v.kind is Kind.PLACEHOLDER and v not in inlets]

    def inlet(self, variable: Variable) -> Variable:
        """The placeholder through which a run gives a variable a new value."""
        if variable not in self._inlets:
            self._inlets[variable] = self.declare(
                Kind.PLACEHOLDER, spec_like(variable), stem="update"
            )
        return self._inlets[variable]

    def lift(self, tensor: Tensor) -> Variable:
        """The tensor as a member. Equal arrays share a constant, and a handle has one variable."""
        if isinstance(tensor, Variable):
            return tensor if tensor.graph is self else self[tensor]
        if isinstance(tensor, Value):
            return self.adopt([tensor], {})[0]
        key = content_key(tensor) if isinstance(tensor, np.ndarray) else tensor
        if key not in self._lifted:
            kind = Kind.VARIABLE if isinstance(tensor, RemoteTensor) else Kind.CONSTANT
            self._lifted[key] = self._holding(kind, None, tensor)
        return self._lifted[key]

    @contextmanager
    def naming(self, prefix: str) -> Iterator[None]:
        """Start the names that the graph makes up in this block with a prefix."""
        outer, self._prefix = self._prefix, prefix
        try:
            yield
        finally:
            self._prefix = outer

    def _listed(self, names: Iterable[Variable | str]) -> list[Variable]:
        if isinstance(names, Variable | str) or not isinstance(names, Iterable):
            raise mismatch("a list of variables", names)
        return [self[name] for name in names]

    def _join(
        self, kind: Kind, ir: Value, name: Any, stem: str, reads: tuple[Variable, ...] = ()
    ) -> Variable:
        index, self.next_index = self.next_index, self.next_index + 1
        variable = Variable(self, index, kind, name or self._unused_name(stem, index), ir, reads)
        self._claim(variable.name, variable)
        self._members.append(variable)
        return variable

    def _given(
        self, kind: Kind, name: str, value: TensorLike, dtype: npt.DTypeLike | None
    ) -> Variable:
        with Naming(kind, name):
            wanted = None if dtype is None else as_dtype(dtype)
            tensor = typed(value, wanted)
            if wanted is not None and isinstance(tensor, np.ndarray) and _converts(tensor, wanted):
                tensor = narrowed(tensor, wanted)
            if wanted is not None and tensor.dtype != wanted:
                raise InvalidArgumentError(f"expected {wanted}, got {describe(tensor)}; cast it")
            variable = self._holding(kind, checked_name(name), tensor)
        if isinstance(tensor, RemoteTensor):
            self._lifted.setdefault(tensor, variable)
        return variable

    def _holding(self, kind: Kind, name: str | None, value: Tensor) -> Variable:
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.setflags(write=False)
        elif isinstance(value, RemoteTensor):
            value.owner.track(self)
        else:
            raise mismatch("an array or a RemoteTensor", value)
        variable = self.declare(kind, spec_like(value), name)
        variable.value = value
        return variable

    def _unused_name(self, stem: str, index: int) -> str:
        name = f"{self._prefix}{stem}_{index}"
        while name in self._by_name or name in self.reserved:
            name += "_"
        return name

    def _claim(self, name: str, variable: Variable) -> None:
        if self._by_name.setdefault(name, variable) is not variable:
            raise InvalidArgumentError(f"the graph already has a value named {excerpt(name)}")

    @contextmanager
    def keeping_only(self) -> Iterator[list[Variable]]:
        """Of what the block adds, keep only what goes into the list that it fills."""
        start, lifted, since = len(self._members), len(self._lifted), self.next_index
        kept: list[Variable] = []
        try:
            yield kept
        finally:
            needed, added = set(needed_for(kept, since)), self._members[start:]
            self._members[start:] = [variable for variable in added if variable in needed]
            for variable in added:
                if variable not in needed:
                    del self._by_name[variable.name]
                    self._by_node.pop(variable.ir.node, None)
                    if self.state.get(variable.name) is variable:
                        del self.state[variable.name]
            for key in list(islice(reversed(self._lifted), len(self._lifted) - lifted)):
                if self._lifted[key] not in needed:
                    del self._lifted[key]


def content_key(array: Array) -> Any:
    content = array.tobytes() if array.nbytes < 32 else hashlib.sha256(raw_bytes(array)).digest()
    return array.dtype, array.shape, content


def _converts(array: Array, dtype: DType) -> bool:
    """Whether the array takes this dtype with no more loss than a rounding."""
    return is_complex(dtype) or (is_float(dtype) and not is_complex(array.dtype))
