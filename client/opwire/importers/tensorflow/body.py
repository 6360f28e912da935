"""The nodes of a graph or a function: their order, and which of them must be built.

A node is built if an output needs its value, or if a check does. Control inputs are followed only
to find checks: an imported graph has no side effects, so the order of its nodes does not matter.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from opwire.core.errors import InvalidArgumentError, excerpt, suggest

CHECKS = frozenset({"Assert", "CheckNumerics", "CheckNumericsV2", "EnsureShape"})
_NESTING = {"Switch": 1, "Merge": -1}


class Body:
    """The nodes that `wanted` depends on. It may name control inputs, such as "^check".

    `given` names the inputs that already have values. For a node that calls functions,
    `checked_inputs` returns the inputs that their checks need, or None if they have no checks.
    """

    def __init__(
        self,
        nodes: Iterable[Any],
        given: Container[str],
        wanted: Sequence[str],
        checked_inputs: Callable[[Any], Sequence[str] | None],
    ) -> None:
        self.nodes: dict[str, Any] = {}
        for node in nodes:
            if self.nodes.setdefault(node.name, node) is not node:
                raise InvalidArgumentError(f"the model has two nodes named {excerpt(node.name)}")
        self.order = list(self._sorted_nodes(wanted, given))
        self.in_branches = self._in_branches()
        """For each node that runs only if a `Switch` chooses it, how many branches it is inside."""
        self.readers: dict[str, list[str]] = defaultdict(list)
        """For each node whose value is needed, the ops that read it. "" stands for an output."""
        self.built: set[str] = set()
        """The nodes to build: needed values, checks, and calls of functions that have checks."""
        self._read("", data_inputs(wanted))
        for node in reversed(self.order):
            needs: Sequence[str] | None
            if node.op == "Assert":  # Its other inputs are only for its message.
                needs = [self.condition(node)]
            elif node.op in CHECKS or node.name in self.readers:
                needs = data_inputs(node.input)
            else:
                needs = checked_inputs(node)
            if needs is not None:
                self.built.add(node.name)
                self._read(node.op, needs)

    def condition(self, assertion: Any) -> str:
        """The tensor that an `Assert` tests. `tf.Assert` hides it behind a `Switch` on itself."""
        own = next(iter(data_inputs(assertion.input)), "")
        name = self._skip_identities(own)
        if self.in_branches.get(name) == 1 and (switch := self.nodes[name]).op == "Switch":
            tested = set(map(self._skip_identities, data_inputs(switch.input)))
            return tested.pop() if len(tested) == 1 else own
        return own

    def producer_of(self, name: str) -> Any:
        """The node that computes a tensor, skipping `Identity` nodes, or None."""
        return self.nodes.get(node_name(self._skip_identities(name)))

    def _skip_identities(self, name: str) -> str:
        for _ in self.nodes:  # A damaged graph may have a loop of them.
            node = self.nodes.get(node_name(name))
            if not (node and node.op == "Identity" and node.input):
                break
            name = node.input[0]
        return name.removesuffix(":0") if name.count(":") == 1 else name

    def _read(self, op_type: str, names: Iterable[str]) -> None:
        for name in names:
            self.readers[node_name(name)].append(op_type)

    def _sorted_nodes(self, wanted: Sequence[str], given: Container[str]) -> Iterator[Any]:
        """The needed nodes, each after its inputs. A file may list them in any order."""
        seen: set[str] = set()
        waiting = [(name, False) for name in reversed(wanted)]
        while waiting:
            read, is_ready = waiting.pop()
            name = node_name(read)
            if is_ready:
                yield self.nodes[name]
            elif name in self.nodes and name not in seen and name not in given:
                seen.add(name)
                waiting.append((name, True))
                waiting += [(read, False) for read in reversed(self.nodes[name].input)]
            elif not (name in self.nodes or name in given or read.startswith("^")):
                raise InvalidArgumentError(
                    f"the model has no node named {excerpt(name)}{suggest(name, self.nodes)}"
                )

    def _in_branches(self) -> dict[str, int]:
        depths: dict[str, int] = {}
        for node in self.order:
            around = max([depths.get(node_name(name), 0) for name in node.input], default=0)
            if (depth := around + _NESTING.get(node.op, 0)) > 0:
                depths[node.name] = depth
        return depths


def data_inputs(inputs: Iterable[str]) -> list[str]:
    """The inputs that carry tensors, which leaves out control inputs."""
    return [name for name in inputs if not name.startswith("^")]


def node_name(name: str) -> str:
    """The node that an input such as `node:1` or `^node` refers to."""
    return name.removeprefix("^").partition(":")[0]
