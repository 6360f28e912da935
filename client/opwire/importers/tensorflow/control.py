"""TensorFlow 2's `While`, `If` and `Case`, whose bodies are functions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from opwire import ops
from opwire.core.dtypes import BOOL
from opwire.graph.graph import Graph
from opwire.graph.variable import Kind, Variable
from opwire.importers import control
from opwire.importers.base import Imported, UnsupportedError
from opwire.importers.shapes import as_arg, merge_leading_axes
from opwire.importers.tensorflow import assertions, lists
from opwire.importers.tensorflow.body import data_inputs, node_name

IFS = ("If", "StatelessIf")
CASES = ("Case", "StatelessCase")
WHILES = ("While", "StatelessWhile")


class Function(NamedTuple):
    proto: Any
    call: Callable[[Sequence[Any], list[Variable]], list[Any]]
    """Imports it on some inputs, and gives its outputs. Its checks go into the list."""


def convert(
    graph: Graph, node: Any, inputs: Sequence[Any], find: Callable[[str], Function]
) -> tuple[list[Any], Imported]:
    """The node's outputs, and a value that depends on the checks inside it, if it has any."""
    if node.op in WHILES:
        cond, body = (find(node.attr[key].func.name) for key in ("cond", "body"))
        return _Loop(graph, cond, body, inputs).outputs()
    if not inputs or isinstance(choice := inputs[0], lists.TensorList):
        raise UnsupportedError("nothing chooses its branch")
    if choice is None:
        raise control.IncompleteError
    if node.op in IFS:
        names = [node.attr[key].func.name for key in ("else_branch", "then_branch")]
        choice = _truth(choice)
    else:
        names = [function.name for function in node.attr["branches"].list.func]
    return _choose(choice, [*map(find, names)], inputs[1:])


def _truth(x: Variable) -> Variable:
    """A scalar is true unless it is 0, and any other tensor unless it is empty."""
    return ops.Size(x).result > 0 if x.ndim else x if x.kind is Kind.CONSTANT else x.astype(BOOL)


def _choose(
    choice: Variable, branches: Sequence[Function], inputs: Sequence[Any]
) -> tuple[list[Any], Imported]:
    """An index that is out of range takes the last branch."""
    if not branches or choice.ndim:
        raise UnsupportedError("it has no branch, or its index is not a scalar")
    graph, are_lists, has_checks = choice.graph, list[bool](), list[bool]()

    def taken(branch: Function) -> list[Imported]:
        checks: list[Variable] = []
        outputs = branch.call(inputs, checks)
        are_lists[:] = [isinstance(y, lists.TensorList) for y in outputs]
        has_checks.append(bool(checks))
        return [*map(_dense, outputs), assertions.join_checks(checks or [_true(graph)])]

    def among(first: int, stop: int) -> Sequence[Imported]:
        """By halves, so that branches nest little."""
        if stop - first == 1:
            return taken(branches[first])
        middle = (first + stop) // 2
        is_later = choice if choice.dtype == BOOL else (choice >= middle) | (choice < 0)
        return control.branch(is_later, partial(among, middle, stop), partial(among, first, middle))

    if choice.kind is Kind.CONSTANT:
        index = as_arg(choice).item()
        *outputs, passed = taken(branches[int(index) if index in range(len(branches)) else -1])
    else:
        *outputs, passed = among(0, len(branches))
    results = [
        lists.Rows(y) if is_list and y is not None else y
        for y, is_list in zip(outputs, are_lists, strict=True)
    ]
    return results, passed if any(has_checks) else None


class _Loop:
    """An input that the body passes on is not carried, nor is a list that it only writes to."""

    def __init__(self, graph: Graph, cond: Function, body: Function, inputs: Sequence[Any]) -> None:
        self._graph, self._cond, self._body, self._inputs = graph, cond, body, inputs
        signature = body.proto.signature
        if not len(inputs) == len(signature.input_arg) == len(signature.output_arg):
            raise UnsupportedError(f"its body does not take and give {len(inputs)} values")
        self._carried: list[int] = []
        self._logs: dict[int, lists.Log] = {}
        tested = _readers(cond.proto)
        unread = {k for k, own in enumerate(cond.proto.signature.input_arg) if not tested[own.name]}
        for k, (steps, is_private) in enumerate(_paths(body.proto)):
            if steps and is_private and k in unread and isinstance(inputs[k], lists.TensorList):
                self._logs[k] = lists.Log()
            elif steps != 0:
                self._carried.append(k)
        self._has_checks = False
        self._trial: list[Any] | None = None

    def outputs(self) -> tuple[list[Any], Imported]:
        start = [self._first(k) for k in self._carried]
        if any(x is None for x in start):
            self._body.call(self._inputs, [])  # It may have more to report.
            raise control.IncompleteError
        passed, *results = control.loop(
            self._graph, [_true(self._graph), *start], self._test, self._step
        )
        outputs, stacks = self._with(results), iter(results[len(start) :])
        for k, log in self._logs.items():
            write = log.writes[0]
            item, index = next(stacks), None if write.at is None else next(stacks)
            outputs[k] = lists.written(self._inputs[k], _flat(write._replace(item=item, at=index)))
        return outputs, passed if self._has_checks else None

    def _first(self, k: int) -> Any:
        """An empty list may learn the shape of its elements from a trial of the body."""
        if (
            not isinstance(items := self._inputs[k], lists.Reserved)
            or lists.sizes_in(items.element_shape) is not None
        ):
            return _dense(items)
        if self._trial is None:
            with self._graph.keeping_only():
                outputs = self._body.call(self._inputs, [])
            self._trial = [
                y.tensor.shape[1:] if isinstance(y, lists.Rows) else None for y in outputs
            ]
        shape = self._trial[k]
        return lists.rows_of(items, *[shape] * (shape is not None and None not in shape))

    def _with(self, carries: Sequence[Variable]) -> list[Any]:
        values = list(self._inputs)
        for k, carry in zip(self._carried, carries, strict=False):
            values[k] = lists.Rows(carry) if isinstance(values[k], lists.TensorList) else carry
        return values

    def _test(self, passed: Variable, *carries: Variable) -> list[Imported]:
        checks: list[Variable] = []
        flags = self._cond.call(self._with(carries), checks)
        if len(flags) != 1 or isinstance(flags[0], lists.TensorList):
            raise UnsupportedError("its condition does not give one tensor")
        flag = None if flags[0] is None else _truth(flags[0])
        return [assertions.after(flag, assertions.join_checks(checks) if checks else None)]

    def _step(self, passed: Variable, *carries: Variable) -> list[Imported]:
        given, checks = self._with(carries), list[Variable]()
        for k in self._logs:
            given[k] = lists.Log()
        outputs = self._body.call(given, checks)
        self._has_checks = bool(checks)
        results = [assertions.join_checks([passed, *checks])]
        results += [_dense(outputs[k]) for k in self._carried]
        for k in self._logs:
            if (log := outputs[k]) is None:
                raise control.IncompleteError
            self._logs[k] = log
            items, indices, resizes = zip(*log.writes, strict=True)
            if len({*zip([at is None for at in indices], resizes, strict=True)}) > 1:
                raise UnsupportedError("it writes to a list in several ways")
            results += [ops.Stack(xs).result for xs in (items, indices) if xs[0] is not None]
        return list(results)


def _flat(write: lists.Write) -> lists.Write:
    """From a row for each step, with a column for each of its writes, to a row for each write."""
    index = None if write.at is None else write.at.reshape(-1)
    return write._replace(item=merge_leading_axes(write.item, 2), at=index)


def _paths(function: Any) -> Iterator[tuple[int | None, bool]]:
    """For each output: how many writes to a list make it of the input in its place, if any do.

    With that goes whether nothing else reads the input, or the values on the way.
    """
    nodes, readers = {node.name: node for node in function.node_def}, _readers(function)
    signature = function.signature
    for given, output in zip(signature.input_arg, signature.output_arg, strict=True):
        name, writes, seen = node_name(function.ret.get(output.name, "")), 0, set()
        while name not in seen and (node := nodes.get(name)) and data_inputs(node.input):
            if node.op != "Identity" and node.op not in lists.WRITES:
                break
            seen.add(name)
            name, writes = node_name(node.input[0]), writes + (node.op != "Identity")
        is_private = all(readers[on_the_way] == 1 for on_the_way in (*seen, name))
        yield writes if name == given.name else None, is_private


def _readers(function: Any) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    for names in [*[node.input for node in function.node_def], function.ret.values()]:
        for name in data_inputs(names):
            counts[node_name(name)] += 1
    return counts


def _dense(value: Any) -> Any:
    return lists.rows_of(value) if isinstance(value, lists.TensorList) else value


def _true(graph: Graph) -> Variable:
    return graph.lift(np.ones((), BOOL))
