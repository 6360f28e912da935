"""The node, and what it is made of: an op that is checked against its inputs, and values."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import FrozenInstanceError, dataclass, field
from itertools import count
from operator import attrgetter
from typing import Any, NoReturn, TypeAlias

import numpy as np

from opwire.core.dtypes import FLOAT64, INT32, INT64, DType, is_complex
from opwire.core.spec import Array, Spec, Tensor, describe, spec_like, spec_of
from opwire.core.symint import SymInt, has_symbols, hashable
from opwire.ir.opdef import KernelCall, OpDef
from opwire.ir.operators import Symbolic
from opwire.ir.registry import DEFINITIONS

Ref: TypeAlias = tuple["Node", int]
"""A value's node and position, by which dicts and sets know it."""
Rule: TypeAlias = Callable[["Node", tuple["Value", ...]], Sequence["Value"]]
"""Given a node and new inputs for it, gives the values that take the place of its outputs."""

PARAMETER, CONSTANT = OpDef("parameter", internal=True), OpDef("constant", internal=True)
SIZES = OpDef("sizes", internal=True)
"""A constant with symbolic sizes among its `elements`. Only the compiler meets one."""

next_index = count().__next__


@dataclass(frozen=True, slots=True, eq=False)
class TypedOp:
    """An op with its attributes, checked against its inputs' specs. Like nodes share one."""

    op: OpDef
    outputs: tuple[Spec, ...]
    inputs: Mapping[str, Spec] = field(default_factory=dict)
    """By key. They end with the dynamic attributes, whose values only the run will tell."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    key: Hashable = None
    """Equal for two that compute the same from the same inputs."""
    dtype: DType = FLOAT64
    """The dtype to which the operands are promoted."""
    body: "Function | None" = None
    """The same in simpler ops: a composite's formula, or casts around the op itself."""
    call: KernelCall | None = None
    """For a primitive whose inputs need no cast."""
    size: int = 1
    """How many nodes it counts as, against a limit on a graph's size."""
    _is_static: bool | None = field(default=None, init=False, repr=False)

    @property
    def is_static(self) -> bool:
        """Whether every input's shape and every attribute is known, and so what it will run."""
        if self._is_static is None:
            dynamic, inputs = self.op.signature.dynamic, self.inputs.items()
            is_open = any(None in spec.shape or key in dynamic for key, spec in inputs)
            object.__setattr__(self, "_is_static", not (is_open or self.op.has_bodies))
        return self._is_static is True

    @property
    def is_complex(self) -> bool:
        """Whether it works on complex numbers, or gives any."""
        found = self.op.signature.first_complex(self.inputs, self.attrs)
        return bool(found) or any(is_complex(spec.dtype) for spec in self.outputs)

    def retyped(self, tensors: Iterable[Tensor], known: Mapping[str, Array]) -> "TypedOp":
        """For inputs of other shapes, and with the values of some dynamic attributes."""
        fields = self.op.signature.by_field(zip(self.inputs, tensors, strict=True))
        typed: TypedOp = self.op.check({**fields, **self.attrs, **known})[0]
        return typed

    def __reduce__(self) -> tuple[Any, ...]:
        return self.op.typed, (dict(self.inputs), dict(self.attrs))


class _Immutable:
    __slots__ = ()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __deepcopy__(self, memo: Any) -> Any:
        return self


class Node(_Immutable):
    """One use of an op. Its outputs refer to it and not it to them, so nodes form no cycles."""

    __slots__ = ("index", "inputs", "origin", "typed")
    typed: TypedOp
    inputs: tuple["Value", ...]
    index: int
    """Higher than that of any node that it depends on."""
    origin: "Node | None"
    """What errors name: the user's node that this is a part of, or a lazy array's line of code."""

    def __init__(
        self, typed: TypedOp, inputs: tuple["Value", ...] = (), origin: "Node | None" = None
    ) -> None:
        _set_typed(self, typed)
        _set_inputs(self, inputs)
        _set_index(self, next_index())
        _set_origin(self, origin)

    @property
    def op(self) -> OpDef:
        return self.typed.op

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self.typed.attrs

    @property
    def origins(self) -> list["Node"]:
        """Its `origin`, or all of the user's nodes that were fused into it."""
        return [node for node in self.attrs.get("origins", [self.origin]) if node]

    @property
    def outputs(self) -> tuple["Value", ...]:
        specs = self.typed.outputs
        if len(specs) == 1:
            return (Value(self, 0, specs[0]),)
        return tuple([Value(self, position, spec) for position, spec in enumerate(specs)])

    def attribute_to(self, origin: "Node") -> None:
        """Give it its `origin`, which has no part in what it computes."""
        _set_origin(self, origin)

    def copy(self, inputs: tuple["Value", ...]) -> tuple["Value", ...]:
        """The outputs of the same op on other inputs, which have the same specs."""
        return (Node(self.typed, inputs, self.origin) if self.op is not CONSTANT else self).outputs

    def __repr__(self) -> str:
        attrs = [f"{name}={value!r}" for name, value in self.attrs.items()]
        return f"{self.op.name}({', '.join([*map(describe, self.inputs), *attrs])})"


class Value(_Immutable, Symbolic):
    """One of a node's outputs."""

    __slots__ = ("dtype", "node", "position", "shape")
    node: Node
    position: int

    def __init__(self, node: Node, position: int, spec: Spec) -> None:
        _set_node(self, node)
        _set_position(self, position)
        _set_shape(self, spec.shape)
        _set_dtype(self, spec.dtype)

    @property
    def spec(self) -> Spec:
        return self.node.typed.outputs[self.position]

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.spec.size

    @property
    def ref(self) -> Ref:
        return self.node, self.position

    @property
    def array(self) -> Array | None:
        """Its elements, if it is a constant."""
        return self.node.attrs["array"] if self.node.op is CONSTANT else None

    @staticmethod
    def emit(typed: TypedOp, tensors: Sequence[Tensor]) -> tuple["Value", ...]:
        typed, tensors = with_seed(typed, tensors)
        return Node(typed, tuple([t if type(t) is Value else constant(t) for t in tensors])).outputs

    def __repr__(self) -> str:
        return f"<{describe(self)}>"


def _setters(cls: type, *slots: str) -> list[Callable[[Any, Any], None]]:
    """They get past `_Immutable` in half the time that `object.__setattr__` takes."""
    return [getattr(cls, slot).__set__ for slot in slots]


_set_index, _set_inputs, _set_origin, _set_typed = _setters(Node, *Node.__slots__)
_set_dtype, _set_node, _set_position, _set_shape = _setters(Value, *Value.__slots__)


def parameter(like: Tensor) -> Value:
    """An input of a function, with the shape and dtype of a tensor."""
    return Node(TypedOp(PARAMETER, (spec_like(like),))).outputs[0]


def constant(array: Any, dtype: Any = None) -> Value:
    """It shares the array, which must not change afterwards."""
    if has_symbols(array) and dtype in (INT32, INT64):
        return sizes(array, spec_of(() if type(array) is SymInt else (len(array),), dtype))
    array = np.asarray(array, dtype)
    return Node(TypedOp(CONSTANT, (spec_like(array),), attrs={"array": array})).outputs[0]


def sizes(elements: Any, spec: Spec) -> Value:
    """A constant of integers, some of them symbolic. Several come as a flat sequence."""
    elements = (elements,) if type(elements) is SymInt else tuple(elements)
    limit = 1 << 8 * spec.dtype.itemsize - 1
    if not all(-limit <= n < limit for n in elements):
        raise OverflowError(f"a size is outside {spec.dtype}")
    key = hashable((SIZES, spec.shape, spec.dtype, elements))
    return Node(TypedOp(SIZES, (spec,), attrs={"elements": elements}, key=key)).outputs[0]


def with_seed(typed: TypedOp, tensors: Sequence[Tensor]) -> tuple[TypedOp, Sequence[Tensor]]:
    """A random op with no seed gets one from a node of its own, which its gradient then shares."""
    if not typed.op.signature.is_random or typed.attrs.get("seed", 0) is not None:
        return typed, tensors
    typed, keyed = typed.op.check(
        typed.op.signature.by_field(zip(typed.inputs, tensors, strict=True))
        | {**typed.attrs, "seed": DEFINITIONS["get_seed"]()}
    )
    return typed, [*keyed.values()]


def needed_for(values: Iterable[Value], since: int = 0) -> list[Node]:
    """The nodes that the values come from, in the order that they were made.

    It does not look behind a node whose index is below `since`.
    """
    found = {value.node for value in values}
    waiting = list(found)
    while waiting:
        if (node := waiting.pop()).index >= since:
            for value in node.inputs:
                if value.node not in found:
                    found.add(value.node)
                    waiting.append(value.node)
    return sorted(found, key=attrgetter("index"))


class Function:
    """Outputs in terms of parameters. It has only the nodes that its outputs need."""

    __slots__ = ("nodes", "outputs", "parameters")

    def __init__(self, parameters: Iterable[Value] | None, outputs: Iterable[Value]) -> None:
        """With None, it has the parameters that the outputs depend on."""
        self.outputs = tuple(outputs)
        nodes = needed_for(self.outputs)
        if parameters is None:
            parameters = [node.outputs[0] for node in nodes if node.op is PARAMETER]
        self.parameters = tuple(parameters)
        self.nodes = [node for node in nodes if node.op is not PARAMETER]

    def inline(self, arguments: Iterable[Value], rule: Rule = Node.copy) -> list[Value]:
        """Its outputs, built afresh on the arguments. The rule builds each node in turn."""
        built: dict[Node, Sequence[Value]] = {
            own.node: (given,) for own, given in zip(self.parameters, arguments, strict=True)
        }
        for node in self.nodes:
            built[node] = rule(node, tuple([built[x.node][x.position] for x in node.inputs]))
        return [built[output.node][output.position] for output in self.outputs]

    def rewritten(self, rule: Rule) -> "Function":
        return Function(self.parameters, self.inline(self.parameters, rule))
