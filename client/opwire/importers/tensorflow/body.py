"""The nodes of a graph or a function: their order, and which of them must be built.

A node is built if an output needs its value, or if a check does. Control inputs are followed only
to find checks, since with nothing to change, the order of nodes makes no difference.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from opwire.core.errors import InvalidArgumentError, excerpt, suggest

CHECKS = frozenset({"Assert", "CheckNumerics", "CheckNumericsV2", "EnsureShape"})
_NESTING = {"Switch": 1, "Merge": -1}


class Body:
    """`wanted` may name control inputs, such as "^check". `given` are the inputs that have values.

    `checked_inputs` gives the inputs that the checks in a node's functions need, or None if those
    have no checks.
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
        self.order = list(self._reached(wanted, given))
        self.in_branches = self._in_branches()
        """The nodes that run only if a `Switch` chooses them."""
        self.readers: dict[str, list[str]] = defaultdict(list)
        """For each node whose value is needed, the ops that read it, with "" if it is wanted."""
        self.built: set[str] = set()
        """Those, and the checks, and the nodes whose functions hold some."""
        self._read("", values_among(wanted))
        for node in reversed(self.order):
            needs: Sequence[str] | None
            if node.op == "Assert":  # Its other inputs are only for its message.
                needs = [self.condition(node)]
            elif node.op in CHECKS or node.name in self.readers:
                needs = values_among(node.input)
            else:
                needs = checked_inputs(node)
            if needs is not None:
                self.built.add(node.name)
                self._read(node.op, needs)

    def condition(self, assertion: Any) -> str:
        """What an `Assert` tests. `tf.Assert` puts it in a branch for when that is false."""
        own = next(iter(values_among(assertion.input)), "")
        name = self._behind_identities(own)
        if self.in_branches.get(name) == 1 and (switch := self.nodes[name]).op == "Switch":
            tested = set(map(self._behind_identities, values_among(switch.input)))
            return tested.pop() if len(tested) == 1 else own
        return own

    def maker(self, name: str) -> Any:
        """The node that computes a value, or None."""
        return self.nodes.get(source(self._behind_identities(name)))

    def _behind_identities(self, name: str) -> str:
        for _ in self.nodes:  # A damaged graph may have a loop of them.
            node = self.nodes.get(source(name))
            if not (node and node.op == "Identity" and node.input):
                break
            name = node.input[0]
        return name.removesuffix(":0") if name.count(":") == 1 else name

    def _read(self, op_type: str, names: Iterable[str]) -> None:
        for name in names:
            self.readers[source(name)].append(op_type)

    def _reached(self, wanted: Sequence[str], given: Container[str]) -> Iterator[Any]:
        """Each node after its inputs, which a file need not have it."""
        seen: set[str] = set()
        waiting = [(name, False) for name in reversed(wanted)]
        while waiting:
            read, is_ready = waiting.pop()
            name = source(read)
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
            around = max([depths.get(source(name), 0) for name in node.input], default=0)
            if (depth := around + _NESTING.get(node.op, 0)) > 0:
                depths[node.name] = depth
        return depths


def values_among(inputs: Iterable[str]) -> list[str]:
    return [name for name in inputs if not name.startswith("^")]


def source(name: str) -> str:
    return name.removeprefix("^").partition(":")[0]
