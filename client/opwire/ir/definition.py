"""The kinds of op. A primitive has a kernel, and a composite is a formula over other ops."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from opwire.core.dtypes import BOOL, FLOAT32, DType, is_half
from opwire.core.errors import InvalidArgumentError, OpwireError
from opwire.core.spec import Spec, Tensor, describe, spec_like, spec_of
from opwire.core.symint import ShapeCache, hashable
from opwire.ir.body import bodies_of
from opwire.ir.node import Function, TypedOp, Value, parameter
from opwire.ir.opdef import KernelCall, OpDef
from opwire.ir.operators import Symbolic
from opwire.ir.registry import DEFINITIONS
from opwire.ir.rules import broadcast
from opwire.ir.signature import Role, field_of

D = TypeVar("D", bound="Definition")

_typed_ops: ShapeCache[TypedOp] = ShapeCache(capacity=1 << 17)
# By a call's arguments as they were given, so that a call like an earlier one is not checked again.
_checked_calls: ShapeCache[tuple[TypedOp, dict[str, Tensor]]] = ShapeCache(capacity=1 << 14)


class Definition(OpDef):
    """Calling one checks its arguments, and makes a node."""

    def __call__(self, *args: Any, **named: Any) -> Value:
        (output,) = self._apply(args, named)
        return output

    def outputs(self, *args: Any, **named: Any) -> tuple[Value, ...]:
        """The call for an op that may have several outputs."""
        return self._apply(args, named)

    def _apply(self, args: Sequence[Any], named: Mapping[str, Any]) -> tuple[Value, ...]:
        typed, keyed = self.check(self.signature.bind(args, named))
        tensors = [*keyed.values()]
        for tensor in tensors:
            if isinstance(tensor, Symbolic):
                return tensor.emit(typed, tensors)  # type: ignore[return-value]
        return Value.emit(typed, tensors)

    def check(
        self, fields: Mapping[str, Any], numbers: dict[str, Any] | None = None
    ) -> tuple[TypedOp, dict[str, Tensor]]:
        """Operands that are bare numbers become arrays, and are noted in `numbers`."""
        key = self.signature.key_of(fields)
        if key and (seen := _checked_calls.get(key := (self, key))):
            typed, scalars = seen
            tensors = {name: fields[name] for name in typed.inputs}
            if scalars and numbers is not None:
                numbers |= {name: fields[name] for name in scalars}
            return typed, tensors | scalars if scalars else tensors
        numbers = {} if numbers is None else numbers
        try:
            tensors, attrs = self.signature.check(fields, numbers)
            typed = self.typed(tensors, attrs)
        except OpwireError as error:
            raise error if self.internal else error.within(self.name) from error.__cause__
        if key and all(name in numbers or x is fields[name] for name, x in tensors.items()):
            _checked_calls.put(key, (typed, {n: tensors[n] for n in numbers}), cache_weight(typed))
        return typed, tensors

    def typed(self, tensors: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> TypedOp:
        key: tuple[Any, ...] = self, *[(name, t.shape, t.dtype) for name, t in tensors.items()]
        if attrs:
            key += tuple(map(_hashable, attrs.values()))
        if (typed := _typed_ops.get(key)) is None:
            specs = {name: spec_like(t) for name, t in tensors.items()}
            typed = self._infer(hashable(key), specs, attrs)
            typed = _typed_ops.put(key, typed, cache_weight(typed))
        return typed

    @property
    def is_quick_to_check(self) -> bool:
        """Whether checking it takes well under a millisecond. Tracing a long formula does not."""
        return isinstance(self, Primitive) or self.elementwise or "vjp" in self.rules

    def renamed(self, name: str, doc: str = "", **defaults: Any) -> Self:
        """The same op under another name, and perhaps with other defaults."""
        return _registered(replace(self, name=name, doc=doc or self.doc, defaults=defaults))

    def working_dtypes(self, specs: Mapping[str, Tensor], dtype: DType) -> list[DType]:
        """The dtype in which the op's function takes each tensor. `dtype` is the operands'."""
        signature = self.signature
        operands = [spec.dtype for k, spec in specs.items() if field_of(k) in signature.operands]
        if self.widens and is_half(dtype):
            dtype = FLOAT32
        elif self.exact_integers and all(operand.kind in "iu" for operand in operands):
            common = np.result_type(*operands)
            dtype = common if common.itemsize >= self.exact_integers else dtype
        conditions = {name: BOOL for name, r in signature.inputs.items() if r is Role.CONDITION}
        wanted = dict.fromkeys(signature.operands, dtype) | conditions
        return [wanted.get(field_of(key), spec.dtype) for key, spec in specs.items()]

    def _infer(self, key: Hashable, specs: dict[str, Spec], attrs: Mapping[str, Any]) -> TypedOp:
        dtype = self.signature.operand_dtype(specs)
        if (complex_key := self.signature.first_complex(specs, attrs)) and not self.accepts_complex:
            got = describe(specs[complex_key]) if complex_key in specs else attrs[complex_key]
            raise InvalidArgumentError(f"{complex_key}: expected a real dtype, got {got}")
        typed = TypedOp(self, (), MappingProxyType(specs), MappingProxyType(attrs), key, dtype)
        values = {name: parameter(spec) for name, spec in specs.items()}
        working = self.working_dtypes(specs, dtype)
        if working == [spec.dtype for spec in specs.values()]:
            inputs = {k: v for k, v in values.items() if k not in self.signature.attrs}
            shape = broadcast(**inputs) if self.elementwise else ()
            fields = self.signature.by_field(values.items())
            if complex_key and (formula := self.rules.get("complex")):
                built = formula(**fields, **attrs)
                body = Function(values.values(), [built] if isinstance(built, Value) else built)
                return replace(typed, outputs=tuple(map(spec_like, body.outputs)), body=body)
            returned = self.function(**fields, **attrs)
            return self._complete(typed, [*values.values()], returned, shape)
        cast = {k: v.astype(to) for (k, v), to in zip(values.items(), working, strict=True)}
        outputs = Value.emit(inner := self.typed(cast, attrs), [*cast.values()])
        if self.widens and is_half(dtype):
            outputs = tuple([y.astype(dtype) if y.dtype == FLOAT32 else y for y in outputs])
        body = Function(values.values(), outputs)
        return replace(typed, outputs=tuple(map(spec_like, outputs)), body=body, size=inner.size)

    def _complete(self, typed: TypedOp, inputs: list[Value], returned: Any, shape: Any) -> TypedOp:
        """Add what the op's function returned. `shape` is an elementwise op's."""
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Primitive(Definition):
    """Its function is its shape rule: it checks the arguments, and gives the outputs' specs.

    It gives a `KernelCall` to tell the kernel more. An elementwise one may give nothing, and
    then its output has the operands' dtype.
    """

    is_scalar: bool = False
    """Its kernel is one of the scalar operations that generated kernels are made of."""

    def _complete(self, typed: TypedOp, inputs: list[Value], returned: Any, shape: Any) -> TypedOp:
        if returned is None or isinstance(returned, np.dtype):
            returned = spec_of(shape, typed.dtype if returned is None else returned)
        if not isinstance(call := returned, KernelCall):
            call = KernelCall(returned)
            call.attrs = dict(typed.attrs)
        return replace(typed, outputs=call.outputs, call=call)


class Composite(Definition):
    """Its function checks the arguments, and builds the outputs from other ops.

    If it cannot build them while a shape or an attribute is unknown, it gives their specs. It
    is called again once all are known, and needs a gradient rule of its own.
    """

    def _complete(self, typed: TypedOp, inputs: list[Value], returned: Any, shape: Any) -> TypedOp:
        outputs: Sequence[Any] = [returned] if isinstance(returned, Value | Spec) else returned
        typed = replace(typed, outputs=tuple(map(spec_like, outputs)))
        if not all(isinstance(output, Value) for output in outputs):
            return typed
        body = Function(inputs, outputs)
        if not typed.is_static and any(node.op.internal and node.inputs for node in body.nodes):
            return typed
        is_whole = self.elementwise or "vjp" in self.rules
        size = 1 if is_whole else max(sum(node.typed.size for node in body.nodes if node.inputs), 1)
        return replace(typed, body=body, size=size)


class Control(Definition):
    """A loop or a branch. Its function is its shape rule, and the runtime runs its bodies.

    Its gradient rule is `rule(node, gradients, varying)`, which is told the places of the inputs
    whose gradients are wanted, since a body may have no gradient for the others.
    """

    @property
    def is_quick_to_check(self) -> bool:
        return False

    def _complete(self, typed: TypedOp, inputs: list[Value], returned: Any, shape: Any) -> TypedOp:
        size = 1 + sum(body.size for body in bodies_of(typed).values())
        return replace(typed, outputs=tuple(returned), size=size)


class _Decorator(Generic[D]):
    """Makes a function an op. The op's name and doc are the function's, unless they are given."""

    def __init__(self, kind: type[D], **traits: Any) -> None:
        self._kind, self._traits = kind, traits

    @overload
    def __call__(self, function: Callable[..., Any], /, **traits: Any) -> D: ...
    @overload
    def __call__(self, /, **traits: Any) -> Callable[[Callable[..., Any]], D]: ...
    def __call__(self, function: Callable[..., Any] | None = None, /, **traits: Any) -> Any:
        if function is None:
            return partial(self, **traits)
        name = traits.pop("name", function.__name__)
        traits = {"doc": inspect.cleandoc(function.__doc__ or ""), "kernel": name} | traits
        return _registered(self._kind(name, function, **self._traits, **traits))


primitive, composite = _Decorator(Primitive), _Decorator(Composite)
elementwise = _Decorator(Composite, elementwise=True)
"""Makes a formula a composite that runs as one generated kernel."""
COMPLEX: dict[str, Any] = {"takes_complex": True, "complex_vjp": True}
"""The traits of an op that is right for complex dtypes, as is any gradient rule that it has."""
control = _Decorator(Control, has_bodies=True, sized_by_values=True, widens=False, **COMPLEX)


@dataclass(frozen=True)
class by_name:  # noqa: N801
    """Stands in for an op whose module imports the caller's, and so cannot be imported by it."""

    name: str

    def __call__(self, *args: Any, **named: Any) -> Value:
        return self.outputs(*args, **named)[0]

    def outputs(self, *args: Any, **named: Any) -> tuple[Value, ...]:
        definition: Definition = DEFINITIONS[self.name]
        return definition.outputs(*args, **named)


def _registered(definition: D) -> D:
    if DEFINITIONS.setdefault(definition.name, definition) is not definition:
        raise TypeError(f"an op is already named {definition.name!r}")
    return definition


def cache_weight(typed: TypedOp) -> int:
    """Roughly how many objects a cache keeps alive through it."""
    own = 1 + len(typed.inputs) + len(typed.body.nodes if typed.body else typed.outputs)
    return own + typed.size * typed.op.has_bodies


def _hashable(attr: Any) -> Hashable:
    """It tells apart what Python takes for equal: 0.0 and -0.0, or 1 and 1.0."""
    kind: Any = type(attr)
    if kind is tuple or kind is list:
        return tuple([n if type(n) is int else _hashable(n) for n in attr])
    if kind is float:
        return kind, attr.hex()
    if kind is slice:
        return kind, _hashable((attr.start, attr.stop, attr.step))
    return kind, (repr(attr) if isinstance(attr, np.generic) else attr)
