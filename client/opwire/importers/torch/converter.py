"""Converts the nodes of an exported program, each by its rule."""

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from opwire.core.dtypes import BOOL, FLOAT32, DType, is_half
from opwire.core.errors import OpwireError
from opwire.importers.base import UnsupportedError
from opwire.importers.builder import GraphBuilder
from opwire.importers.torch.rules import Rule, find_rule
from opwire.importers.torch.rules.table import cast, name_of
from opwire.importers.torch.tensors import dtype_of, spec_of
from opwire.ir import Value
from opwire.ir.rules import agree
from opwire.primitives.checks import check_true, ensure_shape
from opwire.primitives.shape import reshape_as


class Converter:
    def __init__(self, builder: GraphBuilder) -> None:
        self._builder = builder
        self.values: dict[Node, Any] = {}
        """A value, a number or a list of those, for each node that could be imported."""
        self.checks: list[Value] = []
        """The model's assertions, which no output reads."""

    def convert(self, node: Node) -> None:
        if (rule := find_rule(node.target)) is None:
            self._builder.refuse(name_of(node.target))
        elif all(source in self.values for source in node.all_input_nodes):
            try:
                with self._builder.graph.naming(_prefix(node)):
                    self.values[node] = self._adopted(self._results(node, rule), {})
            except OpwireError as error:
                self._builder.refuse(name_of(node.target), error.detail)

    def _results(self, node: Node, rule: Rule) -> Any:
        if any(map(_is_complex, node.all_input_nodes)):
            raise UnsupportedError("complex numbers")
        args, kwargs = map_arg((node.args, node.kwargs), self.values.__getitem__)
        args, kwargs = rule.arguments(node.target, args, kwargs)
        traced = node.meta.get("val")
        if rule.wants_dtype:
            kwargs["dtype"] = dtype_of(traced.dtype)
        if rule.operands:
            dtype = _operand_dtype(node)
            args[rule.operands] = [x if x is None else cast(x, dtype) for x in args[rule.operands]]
        result = rule.function(*args, **kwargs)
        if result is None and node.target is operator.getitem and node.users:
            raise UnsupportedError(f"output {node.args[1]} of {name_of(node.args[0].target)}")
        return _conformed(result, traced)

    def _adopted(self, result: Any, copies: dict[Any, Any]) -> Any:
        """The result, as values of the graph."""
        if isinstance(result, list | tuple):
            return [self._adopted(part, copies) for part in result]
        if not isinstance(result, Value):
            return result
        value = self._builder.graph.adopt([result], copies)[0].ir
        if value.node.op is check_true:
            self.checks.append(value)
        return value


def _prefix(node: Node) -> str:
    """The path of the submodule that made a node, by which errors and profiles will name it."""
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    return f"{paths[-1][-200:]}/" if paths else ""


def _is_complex(node: Node) -> bool:
    return bool(torch.is_tensor(traced := node.meta.get("val")) and traced.is_complex())


def _operand_dtype(node: Node) -> DType:
    """The dtype in which PyTorch computes an elementwise op."""
    dtype = dtype_of(node.meta["val"].dtype)
    if dtype == BOOL and len(node.args) == 2:
        return dtype_of(torch.result_type(*map_arg(node.args, _example)))
    return FLOAT32 if is_half(dtype) else dtype


def _example(node: Node) -> Any:
    """Something that promotes as the node's value does."""
    traced = node.meta["val"]
    if torch.is_tensor(traced):
        return torch.empty([0] * traced.ndim, dtype=traced.dtype)
    return 0.0 if isinstance(traced, float | torch.SymFloat) else 0


def _conformed(result: Any, traced: Any) -> Any:
    """A rule's result with PyTorch's dtype, and with every size that PyTorch knows."""
    if isinstance(traced, list | tuple):
        return [_conformed(*pair) for pair in zip(result, traced, strict=True)]
    if result is None or not torch.is_tensor(traced):
        return result
    spec = spec_of(traced)
    y = cast(result, spec.dtype)
    if not agree(y.shape, spec.shape):
        raise UnsupportedError(f"its result has the shape {list(y.shape)}, not {list(spec.shape)}")
    if any(own is None and n is not None for own, n in zip(y.shape, spec.shape, strict=True)):
        return reshape_as(y, ensure_shape(y, [-1 if n is None else n for n in spec.shape]))
    return y
