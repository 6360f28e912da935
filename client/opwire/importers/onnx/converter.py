"""Converts a model's nodes in order, and inlines the functions that they call."""

import inspect
import math
import warnings
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, OperatorSetIdProto, defs
from onnx.reference import ReferenceEvaluator
from onnx.shape_inference import InferenceError

from opwire.core.dtypes import BOOL, is_float, is_half
from opwire.core.errors import InvalidArgumentError, TooLargeError, excerpt
from opwire.graph.variable import Variable
from opwire.importers.base import Imported, RuleResult, UnsupportedError
from opwire.importers.builder import MAX_VALUES, GraphBuilder
from opwire.importers.control import IncompleteError
from opwire.importers.numerics import widened
from opwire.importers.onnx import protos
from opwire.importers.onnx.control import CONTROL, Subgraph, batched_scan
from opwire.importers.onnx.extensions import schema_of
from opwire.importers.onnx.rules import (
    FOLDED_ON_FLOATS,
    KEEP_HALF_TYPES,
    NEVER_FOLDED,
    RULES,
    TAKE_NEWEST_FUNCTION,
)
from opwire.importers.onnx.rules.legacy import LEGACY_RULES, OBSOLETE
from opwire.importers.onnx.rules.table import EXTENSIONS
from opwire.importers.shapes import as_arg

NEWEST_OPSET = 29
_RULES_FROM = 11
"""Rules are written for this opset and later ones. An older node gets its defaults too."""
_MAX_DEPTH, _TIED_FROM = 32, 1 << 16

Values: TypeAlias = MutableMapping[str, Imported]


class _Scope(NamedTuple):
    """The main graph, or one call of a function or branch."""

    values: Values
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]
    """Inside a function: the attributes of the node that called it."""
    depth: int
    caller: str
    """Inside a standard function: a prefix for errors, such as `Gelu needs `."""
    named_from: float = math.inf
    """The index from which values take the model's names. A function's names are not unique."""


def opset_versions(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


class Converter:
    def __init__(self, builder: GraphBuilder, functions: Iterable[FunctionProto]) -> None:
        self._builder, self._visited = builder, 0
        self._functions = {(f.domain, f.name, f.overload): f for f in functions}
        self._sizes: dict[tuple[str, str, str], int] = {}
        self._reads = Counter[str]()

    def convert(
        self,
        nodes: Sequence[NodeProto],
        outputs: Sequence[str],
        values: Values,
        opsets: Mapping[str, int],
    ) -> dict[str, Imported]:
        self._expanded_size(nodes, 0)
        self._reads.update([name for node in nodes for name in node.input])
        self._nodes(nodes, _Scope(values, opsets, {}, 0, "", 0))
        return {name: _find(values, name) for name in outputs}

    def _expanded_size(self, nodes: Iterable[NodeProto], depth: int) -> int:
        """Count the nodes with functions inlined, to refuse a huge model before building it."""
        count = 0
        for node in nodes:
            _check_size(count, depth)
            key = node.domain, node.op_type, node.overload
            if key in self._functions and key not in self._sizes:
                self._sizes[key] = self._expanded_size(self._functions[key].node, depth + 1)
            branches = [self._expanded_size(a.g.node, depth + 1) for a in node.attribute]
            count += 1 + self._sizes.get(key, 0) + max(branches, default=0)
        _check_size(count, 0)
        return count

    def _nodes(self, nodes: Iterable[NodeProto], scope: _Scope) -> None:
        for node in nodes:
            self._visited += 1
            _check_size(self._visited, scope.depth)
            results = self._node(_with_attributes(node, scope.attributes), scope)
            if results is None:
                self._list_unsupported_inside(node, scope)
            for position, name in enumerate(node.output):
                if name and results is not None and position >= len(results):
                    self._builder.refuse(_display_name(node, scope), f"its output {position + 1}")
                result = results[position] if results and position < len(results) else None
                scope.values[name] = result
                if name and result is not None and result.index >= scope.named_from:
                    self._builder.name(result, name)

    def _node(self, node: NodeProto, scope: _Scope) -> Sequence[Imported] | None:
        """A node's outputs, or None. It is checked even if its inputs could not be imported."""
        inputs = [_find(scope.values, name) if name else None for name in node.input]
        if local := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._call(local, node, inputs, _by_name(local.attribute_proto), scope)
        has_inputs = all(
            v is not None or not name for name, v in zip(node.input, inputs, strict=True)
        )
        try:
            schema = _schema(
                _domain(node.domain), node.op_type, scope.opsets.get(_domain(node.domain))
            )
            _check_node(node, schema)
            if not has_inputs:
                return None
            if not schema.domain and node.op_type in CONTROL:
                return self._control(node, schema, inputs, scope)
            if _rule(schema):
                ignored = OBSOLETE | {"seed"} if self._builder.ignores_seeds else OBSOLETE
                build = partial(_by_rule, node, schema, inputs, ignored)
                evaluate: Callable[[], list[Any]] = partial(_evaluate, node, inputs, scope.opsets)
                if self._is_tied(node, inputs):
                    evaluate = list
                return self._builder.node(_display_name(node, scope), inputs, build, evaluate)
            widens = node.op_type not in KEEP_HALF_TYPES
            wide = [widened(x) if widens and x is not None else x for x in inputs]
            function, schema = _function(node, schema, wide)
        except UnsupportedError as refusal:
            self._builder.refuse(_display_name(node, scope), refusal.detail)
            return None
        inside = scope._replace(caller=scope.caller or f"{node.op_type} needs ")
        return _narrowed(
            self._call(function, node, wide, _defaults(schema), inside), schema, inputs
        )

    def _is_tied(self, node: NodeProto, inputs: Sequence[Any]) -> bool:
        """Whether it transposes a weight that others read too, which folding would store twice."""
        is_shared = node.op_type == "Transpose" and self._reads[node.input[0]] > 1
        return is_shared and inputs[0].size >= _TIED_FROM

    def _list_unsupported_inside(self, node: NodeProto, scope: _Scope) -> None:
        """Also report the unsupported ops in the body of an unsupported loop or branch."""
        for part in [part for attribute in node.attribute for part in attribute.g.node]:
            missing: Values = dict.fromkeys(part.input)  # So that it is checked, but not built.
            self._nodes([part], scope._replace(values=missing, depth=scope.depth + 1))

    def _call(
        self,
        function: FunctionProto,
        node: NodeProto,
        inputs: Sequence[Imported],
        defaults: dict[str, AttributeProto],
        scope: _Scope,
    ) -> list[Imported]:
        given = {
            own: v for own, v, name in zip(function.input, inputs, node.input, strict=False) if name
        }
        absent = set(function.input) - given.keys()
        inner = _Scope(
            given,
            {**scope.opsets, **opset_versions(function.opset_import)},
            defaults | {attribute.name: attribute for attribute in node.attribute},
            scope.depth + 1,
            scope.caller,
        )
        with self._builder.graph.naming(f"{node.output[0][:100]}/" if node.output else ""):
            self._nodes([_without_inputs(absent, part) for part in function.node], inner)
        return [given.get(name) for name in function.output]

    def _control(
        self, node: NodeProto, schema: Any, inputs: Sequence[Imported], scope: _Scope
    ) -> Sequence[Imported] | None:
        named: dict[str, Any] = {
            a.name: Subgraph(a.g, partial(self._subgraph, a.g, scope))
            if a.type == AttributeProto.GRAPH
            else protos.value_of(a)
            for a in node.attribute
        }
        rule: Any = (
            batched_scan
            if (schema.name, schema.since_version) == ("Scan", 8)
            else CONTROL[schema.name]
        )
        if any(x is None for x in inputs[2 if schema.name == "Loop" else rule is batched_scan :]):
            raise UnsupportedError("an input is missing")
        try:
            with self._builder.inside(is_loop=schema.name != "If"):
                return list(rule(self._builder.graph, *inputs, **named))
        except IncompleteError:
            return [None] * len(node.output)
        except InvalidArgumentError as error:
            raise UnsupportedError(error.detail) from None

    def _subgraph(
        self, body: GraphProto, scope: _Scope, inputs: Sequence[Variable]
    ) -> list[Imported]:
        graph = self._builder.graph
        own: dict[str, Imported] = {
            t.name: graph.lift(protos.array_of(t)) for t in body.initializer
        }
        own |= {given.name: x for given, x in zip(body.input, inputs, strict=True)}
        inner = scope._replace(
            values=ChainMap(own, scope.values), depth=scope.depth + 1, named_from=graph.next_index
        )
        self._nodes(body.node, inner)
        return [_find(inner.values, output.name) for output in body.output]


def _check_size(nodes: int, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise TooLargeError(f"the model's functions nest past the limit of {_MAX_DEPTH}")
    if nodes > MAX_VALUES:
        raise TooLargeError(f"the model expands past the limit of {MAX_VALUES} nodes")


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _display_name(node: NodeProto, scope: _Scope) -> str:
    name = f"{node.domain}.{node.op_type}" if _domain(node.domain) else node.op_type
    return scope.caller + (name if name.isprintable() else repr(name))[:100]


def _find(values: Values, name: str) -> Imported:
    if name not in values:
        raise InvalidArgumentError(f"the model reads {excerpt(name)} before anything defines it")
    return values[name]


def _by_name(attributes: Iterable[AttributeProto]) -> dict[str, AttributeProto]:
    return {attribute.name: attribute for attribute in attributes if attribute.name}


def _defaults(schema: defs.OpSchema) -> dict[str, AttributeProto]:
    return _by_name(attribute.default_value for attribute in schema.attributes.values())


def _rule(schema: defs.OpSchema) -> Callable[..., RuleResult] | None:
    if schema.domain or (schema.domain, schema.name) in EXTENSIONS:
        return EXTENSIONS.get((schema.domain, schema.name))
    until, legacy = LEGACY_RULES.get(schema.name, (0, None))
    return legacy if schema.since_version < until else RULES.get(schema.name)


@cache
def _schema(domain: str, op_type: str, opset: int | None) -> defs.OpSchema:
    """The op's schema in that opset. Raises if the op is unsupported."""
    if opset is None and not domain:
        raise UnsupportedError("the model names no opset")
    if opset is not None and (rule := EXTENSIONS.get((domain, op_type))):
        return schema_of(rule, domain, op_type)
    if opset is not None and op_type == "LayerNormalization":
        opset = max(opset, 17)  # onnxruntime's optimizers write it in any opset.
    if opset is None or opset >= 2**31 or not defs.has(op_type, opset, domain):
        raise UnsupportedError("")
    schema: Any = defs.get_schema(op_type, opset, domain)
    is_function = schema.has_function or schema.has_context_dependent_function
    if not (_rule(schema) or is_function or op_type in {*CONTROL, *TAKE_NEWEST_FUNCTION}):
        raise UnsupportedError("")
    if not domain and (schema.since_version > NEWEST_OPSET or opset > defs.onnx_opset_version()):
        raise UnsupportedError(f"opset {opset}, which is newer than this release knows")
    found: defs.OpSchema = schema
    return found


def _check_node(node: NodeProto, schema: Any) -> None:
    """Check the attributes and the number of inputs against the schema, so rules need not."""
    given = {attribute.name: attribute.type for attribute in node.attribute}
    for name, attribute in schema.attributes.items():
        if (
            given.pop(name, None if attribute.required else attribute.type.value)
            != attribute.type.value
        ):
            raise UnsupportedError(f"its attribute {name} is missing or of the wrong type")
    for name in given:
        raise UnsupportedError(f"it has no attribute {excerpt(name)}")
    firsts = zip(node.input[: schema.min_input], schema.inputs, strict=False)
    is_missing = any(not name and own.option.name != "Optional" for name, own in firsts)
    if is_missing or len(node.input) < schema.min_input or len(node.input) > schema.max_input:
        raise UnsupportedError(f"it has {len(node.input)} inputs")


def _by_rule(
    node: NodeProto, schema: defs.OpSchema, inputs: Sequence[Imported], ignored: frozenset[str]
) -> RuleResult:
    """Call the op's rule with attributes by name, plus `opset` and `outputs` if it takes them."""
    rule, given = _rule(schema), _defaults(schema) | _by_name(node.attribute)
    assert rule is not None
    if schema.since_version < _RULES_FROM and defs.has(schema.name, _RULES_FROM, schema.domain):
        given = _defaults(defs.get_schema(schema.name, _RULES_FROM, schema.domain)) | given
    named = {name: protos.value_of(a) for name, a in given.items() if name not in ignored}
    extras = {"opset": schema.since_version, "outputs": len(node.output)}
    named |= {name: extras[name] for name in extras.keys() & _parameters(rule)}
    return rule(*inputs, **named)


@cache
def _parameters(rule: Any) -> frozenset[str]:
    return frozenset(inspect.signature(rule).parameters)


def _evaluate(node: NodeProto, inputs: Sequence[Imported], opsets: Mapping[str, int]) -> list[Any]:
    """The outputs by ONNX's reference evaluator, or none if they might differ from a run's."""
    if _domain(node.domain) or "broadcast" in _by_name(node.attribute):  # It knows neither.
        return []
    feeds = {name: as_arg(value) for name, value in zip(node.input, inputs, strict=True) if name}
    if any(is_float(array.dtype) for array in feeds.values()):
        if node.op_type not in FOLDED_ON_FLOATS:
            return []
    elif node.op_type in NEVER_FOLDED or (
        node.op_type in ("Div", "Mod") and not feeds[node.input[1]].all()
    ):
        return []
    with warnings.catch_warnings(action="ignore"):
        return list(ReferenceEvaluator(node, opsets=dict(opsets)).run(None, feeds))


def _function(
    node: NodeProto, schema: Any, inputs: Sequence[Variable | None]
) -> tuple[FunctionProto, Any]:
    """ONNX's own definition of an op in terms of others, and the schema that it came from."""
    if node.op_type in TAKE_NEWEST_FUNCTION:
        schema = defs.get_schema(node.op_type, NEWEST_OPSET)
    if schema.has_function:
        text = schema.get_function_with_opset_version(max(schema.function_opset_versions))
    else:
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                max(schema.context_dependent_function_opset_versions),
                node.SerializeToString(),
                [protos.type_of(variable).SerializeToString() for variable in inputs],
            )
        except (InferenceError, RuntimeError, ValueError) as error:
            raise UnsupportedError(f"ONNX cannot expand it: {excerpt(str(error))}") from None
    function = FunctionProto.FromString(text)
    if not function.node:
        raise UnsupportedError("ONNX gives no definition of it for these inputs")
    return function, schema


def _narrowed(
    results: Sequence[Imported], schema: Any, inputs: Sequence[Imported]
) -> list[Imported]:
    """Cast each result back to a half type, if an input of the same type parameter had one.

    If all such inputs are absent, as a recurrence's first state may be, the first input decides.
    """
    pairs = zip(schema.inputs, inputs, strict=False)
    given = {own.type_str: x.dtype for own, x in pairs if x is not None}
    bound = {
        own.type_str: given.get(own.type_str, next(iter(given.values()), BOOL))
        for own in schema.inputs
    }
    halves = {name: dtype for name, dtype in bound.items() if is_half(dtype)}
    dtypes = [halves.get(own.type_str) for own in schema.outputs]
    return [
        y if y is None or dtype is None else y.astype(dtype)
        for y, dtype in zip_longest(results, dtypes[: len(results)])
    ]


def _with_attributes(node: NodeProto, outer: Mapping[str, AttributeProto]) -> NodeProto:
    """The node, with references to its function's attributes replaced by their values."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    copy = NodeProto()
    copy.CopyFrom(node)
    del copy.attribute[:]
    for attribute in node.attribute:
        if source := outer.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            copy.attribute.add().CopyFrom(source)
            copy.attribute[-1].name = attribute.name
    return copy


def _without_inputs(absent: set[str], node: NodeProto) -> NodeProto:
    """The node, without the optional inputs that its function's caller left out."""
    if absent.isdisjoint(node.input):
        return node
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = ["" if name in absent else name for name in node.input]
    return copy
