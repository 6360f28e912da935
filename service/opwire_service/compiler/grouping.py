"""Chooses the groups of nodes that each become one generated kernel.

Nodes are taken from last to first. Each joins the group of its first reader if it can, and is an
output of that group for any other readers. A group runs at its last node's position, which is
before all of its readers, so groups never form a cycle.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from opwire.ir.liveness import live_values
from opwire.ir.node import Function, Node, Ref
from opwire_kernels.cancellation import checkpoint
from opwire_service.compiler.fusible import (
    Axes,
    Fusible,
    Kind,
    Sizes,
    fusible,
    input_axes,
    kept_axes,
)

# These bound the time to compile a kernel, and the arrays that it streams at once.
MAX_COST, MAX_OPERANDS = 128, 24
# A kernel that reads a row again after reducing it needs the row to stay in the cache.
_MAX_LAST_AXES_ROW, _MAX_OTHER_ROW = 1 << 15, 512


@dataclass(eq=False)
class Group:
    position: int
    sizes: Sizes
    reduced: Axes = ()
    members: dict[Node, Axes] = field(default_factory=dict)
    """With the group's axes along which each one's output lies."""
    outputs: set[Node] = field(default_factory=set)
    inputs: set[Ref] = field(default_factory=set)
    cost: int = 0

    @property
    def every_axis(self) -> Axes:
        return tuple(range(len(self.sizes)))


def find_groups(function: Function, from_size: int) -> tuple[list[Group], dict[Node, Fusible]]:
    """The groups that work through at least `from_size` elements, and how each member fuses."""
    grouper = _Grouper(function)
    for node in reversed(grouper.fusible):
        checkpoint()
        grouper.place(node, from_size)
    return list(dict.fromkeys(grouper.homes.values())), grouper.fusible


def _rereads_rows(sizes: Sizes, reduced: Axes) -> bool:
    """Whether one kernel can reduce rows of this kind and then go over them again."""
    are_last = reduced[0] == len(sizes) - len(reduced)
    length = math.prod([sizes[axis] for axis in reduced])
    return length <= (_MAX_LAST_AXES_ROW if are_last else _MAX_OTHER_ROW)


class _Grouper:
    def __init__(self, function: Function) -> None:
        self.homes: dict[Node, Group] = {}
        self.fusible: dict[Node, Fusible] = {}
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        self._results = {output.node for output in function.outputs}
        self._reductions: dict[Node, Fusible] = {}
        """For a node whose elements each follow from a row's reduction: one such reduction."""
        live = live_values(function, function.outputs, checkpoint)
        for node in function.nodes:
            checkpoint()
            for source in dict.fromkeys([x.node for x in node.inputs]):
                self._readers[source].append(node)
            if (node, 0) in live and (member := fusible(node)):
                self._add(node, member)

    def _add(self, node: Node, member: Fusible) -> None:
        if member.kind is Kind.ALONG_ROWS and not _rereads_rows(member.sizes, member.reduced):
            return
        self.fusible[node] = member
        if member.kind is Kind.REDUCTION:
            self._reductions[node] = member
        elif not member.reduced:
            for x in node.inputs:
                if x.node in self._reductions and x.size == node.typed.outputs[0].size:
                    self._reductions[node] = self._reductions[x.node]

    def place(self, node: Node, from_size: int) -> None:
        member, readers = self.fusible[node], self._readers[node]
        groups = [self.homes[reader] for reader in readers if reader in self.homes]
        if groups:
            first, *later = sorted(set(groups), key=lambda group: group.position)
            while later and self._merge(first, later[0]):
                first = later.pop(0)
            if self._join(first, node):
                return
        size = math.prod(self._reductions.get(node, member).sizes)
        if member.kind is not Kind.VIEW and size >= from_size:
            group = Group(node.index, member.sizes, member.reduced)
            axes = member.kept if member.kind is Kind.REDUCTION else group.every_axis
            self._enter(group, node, axes, is_output=True)

    def _enter(self, group: Group, node: Node, axes: Axes, is_output: bool) -> None:
        self.homes[node], group.members[node] = group, axes
        group.inputs.discard((node, 0))
        group.inputs.update([x.ref for x in node.inputs if x.ndim])
        group.cost += self.fusible[node].cost
        if is_output:
            group.outputs.add(node)

    def _join(self, group: Group, node: Node) -> bool:
        """Add the node to a group that reads it, if it fits there."""
        member, readers = self.fusible[node], self._readers[node]
        outside = [reader for reader in readers if reader not in group.members]
        is_output = bool(outside) or node in self._results
        operands = len(group.inputs) + len(group.outputs) + len(node.inputs)
        if group.cost + member.cost > MAX_COST or operands > MAX_OPERANDS:
            return False
        if any(self._position(reader) < group.position for reader in outside):
            return False
        if (axes := self._wanted_axes(group, node)) is None or (
            member.kind is Kind.VIEW and is_output
        ):
            return False

        # A reduction, or a node that follows from one, must agree with the group on the rows.
        if member.kind is Kind.REDUCTION and axes == group.every_axis and not group.reduced:
            axes = self._widen(group, member)
        elif member.kind is Kind.ALONG_ROWS:
            if not self._adopt_rows(group, member):
                return False
        elif axes != group.every_axis and (reduction := self._reductions.get(node)):
            if self._is_broadcast(group, node) and not _rereads_rows(
                reduction.sizes, reduction.reduced
            ):
                return False
            if axes != reduction.kept or not self._adopt_rows(group, reduction):
                return False
        elif member.kind is Kind.REDUCTION or not self._is_computed_once(
            group, member, axes, is_output
        ):
            return False
        self._enter(group, node, axes, is_output)
        return True

    def _is_computed_once(self, group: Group, member: Fusible, axes: Axes, is_output: bool) -> bool:
        """False if the group would repeat the node's work for each place it is broadcast to."""
        if axes in (group.every_axis, kept_axes(group.sizes, group.reduced)):
            return True
        return member.kind is Kind.VIEW or not (axes or is_output)

    def _adopt_rows(self, group: Group, member: Fusible) -> bool:
        """All of a group's reductions must be over the same rows."""
        if member.sizes != group.sizes or group.reduced not in ((), member.reduced):
            return False
        group.reduced = member.reduced
        return True

    def _widen(self, group: Group, reduction: Fusible) -> Axes:
        """Give the group the reduced axes. Its members then run once for each row."""
        kept = reduction.kept
        group.sizes, group.reduced = reduction.sizes, reduction.reduced
        group.members = {
            node: tuple([kept[k] for k in axes]) for node, axes in group.members.items()
        }
        return kept

    def _merge(self, early: Group, late: Group) -> bool:
        """Move one group into a later one that covers the same elements, if no reader minds."""
        if early.sizes != late.sizes or len({early.reduced, late.reduced} - {()}) > 1:
            return False
        operands = len(early.inputs | late.inputs) + len(early.outputs) + len(late.outputs)
        if early.cost + late.cost > MAX_COST or operands > MAX_OPERANDS:
            return False
        outputs = set()
        for node in early.outputs:
            readers = [reader for reader in self._readers[node] if reader not in early.members]
            outside = [reader for reader in readers if reader not in late.members]
            if any(self._position(reader) < late.position for reader in outside):
                return False
            if len(outside) < len(readers) and not self._can_read(late, node, early):
                return False
            if outside or node in self._results:
                outputs.add(node)
        late.reduced = late.reduced or early.reduced
        late.members |= early.members
        late.outputs |= outputs
        late.inputs = {ref for ref in early.inputs | late.inputs if ref[0] not in late.members}
        late.cost += early.cost
        self.homes |= dict.fromkeys(early.members, late)
        return True

    def _can_read(self, group: Group, node: Node, home: Group) -> bool:
        """Whether the group could take this output of another as it is computed there."""
        axes = home.members[node]
        if self._wanted_axes(group, node) != axes:
            return False
        return axes == home.every_axis or _rereads_rows(home.sizes, home.reduced)

    def _wanted_axes(self, group: Group, node: Node) -> Axes | None:
        """Where the group's members read the node's output, or None if they disagree."""
        wanted = {
            input_axes(reader, self.fusible[reader], group.members[reader], node.outputs[0])
            for reader in self._readers[node]
            if reader in group.members
        }
        return wanted.pop() if len(wanted) == 1 else None

    def _is_broadcast(self, group: Group, node: Node) -> bool:
        return any(group.members.get(reader) == group.every_axis for reader in self._readers[node])

    def _position(self, node: Node) -> int:
        return self.homes[node].position if node in self.homes else node.index
