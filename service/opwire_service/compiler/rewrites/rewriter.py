"""Applies rules to each node in turn, and counts every value's readers as it goes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from opwire.core.dtypes import FLOAT32, FLOAT64
from opwire.core.spec import Array
from opwire.ir.definition import Definition
from opwire.ir.node import Function, Node, Value, needed_for, next_index
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.decompose import Decomposer
from opwire_service.compiler.folding import Folder
from opwire_service.compiler.rewrites.patterns import Match, Matcher, Pattern, name_of

Rule: TypeAlias = Callable[["Rewriter", Value], Value | Sequence[Value] | None]
"""Takes the first output of a node whose inputs are already rewritten, and may give new outputs."""


class Rewriter:
    def __init__(
        self,
        function: Function,
        backend: Backend,
        known: Mapping[Node, Array],
        rules: Mapping[str, Sequence[Rule]],
    ) -> None:
        """The rules are by `name_of` the nodes that they take."""
        self._backend, self._function, self._rules = backend, function, rules
        fold = Folder(known)
        self._matcher, self._decomposer = Matcher(fold), Decomposer(backend, fold, fuses=True)
        self._readers = Counter([x.node for node in function.nodes for x in node.inputs])
        self._readers.update([y.node for y in function.outputs])
        self._origin: Node | None = None

    def rewritten(self) -> Function:
        has_changed = False

        def rule(node: Node, inputs: tuple[Value, ...]) -> Sequence[Value]:
            nonlocal has_changed
            checkpoint()
            # Nodes run in the order of their making, so all that follow a new one are made again.
            outputs: Sequence[Value] = node.copy(inputs) if has_changed else node.outputs
            self._readers[outputs[0].node] = self._readers[node]
            while better := self._improved(outputs):
                outputs, has_changed = better, True
            return outputs

        return self._function.rewritten(rule)

    def find(self, pattern: Pattern, value: Value) -> Iterator[Match]:
        """The matches whose inner values nothing else reads, so that replacing them saves work.

        Only float32 and float64 match, since other types round or wrap at each step.
        """
        if value.dtype not in (FLOAT32, FLOAT64):
            return
        for match in self._matcher.matches(pattern, value, Match({}, ())):
            nodes = dict.fromkeys(match.nodes)
            reads = Counter([x.node for node in nodes for x in node.inputs])
            if all(reads[node] == self._readers[node] for node in nodes if node is not value.node):
                # A profile should name the product, and not a reshape that follows it.
                products = [node for node in nodes if name_of(node) == "matmul"]
                self._origin = (products or [value.node])[0].origin
                yield match

    def has_one_reader(self, value: Value) -> bool:
        return self._readers[value.node] <= 1

    def emit(self, op: Definition, *args: Any, **attrs: Any) -> Value:
        """The op's output, compiled as far as the function has been."""
        typed, inputs = op.check(op.signature.bind(args, attrs))
        return self._decomposer.opened(typed, tuple(inputs.values()), self._origin)[0]  # type: ignore[arg-type]

    def emit_whole(self, op: Definition, *args: Any, **attrs: Any) -> Value | None:
        """Like `emit`, for a composite that is only worth having as one kernel."""
        result = self.emit(op, *args, **attrs) if op.kernel in self._backend.tuned_names else None
        return result if result is not None and result.node.op is op else None

    def _improved(self, outputs: Sequence[Value]) -> Sequence[Value]:
        node = outputs[0].node
        if len(outputs) != len(node.typed.outputs):
            return ()
        for rule in self._rules.get(name_of(node), ()):
            self._origin = node.origin
            since, given = next_index(), rule(self, outputs[0])
            better = [given] if isinstance(given, Value) else given or []
            # A constant of one element may have added axes.
            if tuple([x.spec for x in better]) == node.typed.outputs:
                self._replace(node, better, since)
                return better
        return ()

    def _replace(self, old: Node, new: Sequence[Value], since: int) -> None:
        readers, count = self._readers, self._readers.pop(old)
        made = [node for node in needed_for(new, since) if node.index >= since]
        readers.update([x.node for node in made for x in node.inputs])
        for x in new:
            readers[x.node] += count
        dead = [old]
        while dead:
            for x in dead.pop().inputs:
                readers[x.node] -= 1
                if not readers[x.node]:
                    dead.append(x.node)
