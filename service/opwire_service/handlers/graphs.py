"""Graphs: checked whole, and then run at once or registered."""

import copy
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from opwire import ForbiddenError, InvalidArgumentError, Variable
from opwire.core.cache import LruCache
from opwire.core.convert import typed
from opwire.core.errors import Naming, excerpt
from opwire.core.names import checked_name, known_as
from opwire.core.spec import describe, spec_like
from opwire.graph.reader import Reader, find
from opwire.graph.variable import Kind
from opwire.ir.rules import check_like
from opwire.wire.tensors import write_spec
from opwire_service.answers import Output
from opwire_service.compiler.folding import FOLDED_ELEMENTS
from opwire_service.compiler.program import Program
from opwire_service.compiler.rows.proofs import RowProofs
from opwire_service.config.limits import Limits
from opwire_service.handlers.bounded_graph import BoundedGraph
from opwire_service.handlers.descriptors import are_quick_to_read
from opwire_service.handlers.graph_documents import Feeds, OneRun, Registration, Targets
from opwire_service.handlers.large_graph import BYTES_PER_VALUE, LargeGraph
from opwire_service.handlers.resolver import PreparedJob, Ref, Resolver, kept
from opwire_service.runtime.jobs import Job, Outputs, Resident
from opwire_service.workspaces.entries import EntryKind, StoredTensor
from opwire_service.workspaces.workspace import Workspace

# Measured: what a program takes for each value, what a plan does, and a name to fetch or keep.
_BYTES_PER_NODE, _BYTES_PER_STEP, _BYTES_PER_TARGET = 512, 2048, 512
_PROGRAMS_PER_GRAPH = 8
_FREED_AT_ONCE = 4096 * BYTES_PER_VALUE
_BRIEF = 4096
# Up to these, handing the work to a thread takes longer than doing it.
_QUICK_OPS, _QUICK_SOURCES = 8, 512


class _Compiled(NamedTuple):
    program: Program
    sources: list[Variable]
    fetch: list[int]
    keep: list[int]
    held: list[Any]
    """Once the weights are all on this process's device: the inputs, with None for each feed."""

    @property
    def targets(self) -> int:
        return len(self.fetch) + len(self.keep)


class CheckedGraph:
    def __init__(
        self,
        graph: LargeGraph,
        named: dict[str, Variable],
        values: Mapping[Variable, Any],
        targets: Targets,
        limits: Limits,
    ) -> None:
        self.graph, self.named, self._limits = graph, named, limits
        leftovers = graph.free_with(self)
        self.values = {v: v.value for v in graph if v.value is not None} | dict(values)
        # Copies, since the others may be views of the body, and will move to the device.
        self.known = {
            variable: value.copy()
            for variable, value in self.values.items()
            if isinstance(value, np.ndarray) and value.size <= FOLDED_ELEMENTS
        }
        """The small constants, which planning may read."""
        self.fetch = list(dict.fromkeys(targets.get("fetch", ())))
        self.keep = targets.get("keep", {})
        self.serving: dict[str, Any] = {}
        """`shared` and `max_batch`, if it was registered with them."""
        self.whole: CheckedGraph | None = None
        """The owner's graph, if this is a guest's view of it."""
        self._pinned: dict[str, Ref] = {}
        self._compiled: LruCache[_Compiled] = LruCache(_PROGRAMS_PER_GRAPH)
        self._own = self._compile({})
        self._kept_as = list(self._bindings(self.keep))
        leftovers += [named, self._compiled, self._own]
        self._size = sum(1 if v.ir.position else v.ir.node.typed.size for v in graph)
        self.nbytes = BYTES_PER_VALUE * self._size + _BYTES_PER_TARGET * self._own.targets

    @classmethod
    def read(cls, document: OneRun | Registration, resolver: Resolver) -> Self:
        limits = resolver.limits
        for key in ("ops", "tensors", "placeholders"):
            entries: Any = document.get(key, ())
            limits.check("max_graph_nodes", len(entries), f"the graph has {{}} {key}")
        graph = BoundedGraph(limits, len(document.get("ops", ())))
        reader = Reader(graph, resolver.read)
        graph.reserve = resolver.reserve
        try:
            reader.read(document)
            named = reader.variables()
            limits.name(max(named, key=len, default="any"))
        except BaseException:
            graph.free_with(reader)
            raise
        finally:
            graph.reserve = None  # A registered graph must not keep the body alive.
        return cls(graph, named, reader.values, document, limits)

    @property
    def cached_bytes(self) -> int:
        """What its programs and plans take, beyond the one of each that the owner pays for."""
        total = _BYTES_PER_TARGET * len(self.named)
        if self.whole is None:
            total = -(_BYTES_PER_STEP + _BYTES_PER_NODE) * self._size
        for compiled in (self._own, *self._compiled.values()):
            for program in (compiled.program, *compiled.program.regions):
                total += program.size * _BYTES_PER_NODE
                total += _BYTES_PER_STEP * program.planned_size
            total += _BYTES_PER_TARGET * compiled.targets * (compiled is not self._own)
        return max(total, 0)

    def clear_cache(self) -> None:
        self._compiled.clear()
        self._own.program.clear_plans()

    def for_guests(self) -> Self:
        """A view that has only the placeholders and outputs by name, and plans of its own."""
        view, (fed, _) = copy.copy(self), self.ends()
        outputs = [known_as(name, self.named) for name in self.fetch]
        view.named, view.whole = fed | {name: self.named[name] for name in outputs}, self
        view._compiled, view._own = LruCache(_PROGRAMS_PER_GRAPH), view._compile({})
        return view

    def unloaded(self) -> list[StoredTensor]:
        return [x for x in self.values.values() if type(x) is StoredTensor and x.resident is None]

    def constants(self) -> dict[Variable, Any]:
        """The values that it holds itself, as against the refs that it follows."""
        held = np.ndarray | Resident | StoredTensor
        return {v: value for v, value in self.values.items() if isinstance(value, held)}

    def pin_refs(self) -> None:
        """From now on, a run may write to a ref's name only what the graph could read back."""
        self._pinned = {ref.name: ref for ref in self.values.values() if type(ref) is Ref}

    @property
    def is_lost(self) -> bool:
        return any(value.is_lost for value in self.values.values() if isinstance(value, Resident))

    def writes(self, feeds: Feeds) -> bool:
        return bool(feeds.get("keep", self.keep))

    def is_quick_to_start(self, feeds: Feeds) -> bool:
        found = self._found(feeds)
        return found is not None and len(found.sources) + found.targets <= _QUICK_SOURCES

    def describe(self) -> dict[str, Any]:
        specs = {name: write_spec(variable) for name, variable in self.named.items()}
        return {
            "placeholders": {
                n: specs[n] for n, v in self.named.items() if v.kind is Kind.PLACEHOLDER
            },
            "refs": sorted(self._pinned),
            "values": specs,
            "fetch": self.fetch,
            "keep": self.keep,
            **self.serving,
        }

    def ends(self) -> tuple[dict[str, Variable], dict[str, Variable]]:
        """By name: its placeholders, and what it fetches by default."""
        fed = {name: v for name, v in self.named.items() if v.kind is Kind.PLACEHOLDER}
        return fed, {name: self._find(name) for name in self.fetch}

    def is_placeholder(self, name: str) -> bool:
        found = self.named.get(known_as(name, self.named))
        return found is not None and found.kind is Kind.PLACEHOLDER

    def needed_inputs(self) -> dict[str, Variable]:
        """The placeholders that its own `fetch` and `keep` need, or all if it has neither."""
        sources = zip(self._own.sources, self._own.program.sources, strict=True)
        needed = {x for x, need in sources if need is not None or None in x.shape}
        return {n: x for n, x in self.ends()[0].items() if x in needed or not self._own.targets}

    def with_lone_feed_renamed(self, feeds: Feeds) -> Feeds:
        """If it needs just one input, the request's lone tensor feeds that, whatever its name."""
        if len(needed := self.needed_inputs()) != 1:
            return feeds
        return {**feeds, "tensors": dict(zip(needed, feeds["tensors"].values(), strict=True))}

    def register(self, name: str, resolver: Resolver, document: Registration) -> PreparedJob:
        """Its constants move to the device, where they count as part of it."""
        if document.get("capture"):
            self.values = {v: resolver.value(value) for v, value in self.values.items()}
        constants = self.constants()
        program = Program.identity([*constants], [excerpt(v.name) for v in constants])
        job = Job(program, list(constants.values()), [], range(len(constants)))
        transaction = resolver.transaction
        self.pin_refs()
        self._serve(document)

        def finish(outputs: Outputs) -> Any:
            self.values.update(zip(constants, outputs.kept, strict=True))
            self.nbytes += sum(resident.nbytes for resident in outputs.kept)
            assert transaction is not None
            transaction.bind(EntryKind.GRAPHS, {name: self})
            return {"name": name}

        return PreparedJob(job, finish)

    def run(
        self, feeds: Feeds, resolver: Resolver, home: Workspace, lists_kept: bool
    ) -> PreparedJob:
        """`home` is the workspace of the refs that the graph follows."""
        fetch, keep = self._targets(feeds)
        if self.whole and feeds.get("profile"):
            raise ForbiddenError("profile: only its owner may profile a shared graph")
        if not (fetch or keep):
            raise InvalidArgumentError("expected something to fetch or keep, got neither")
        compiled = self._found(feeds) or self._compile_and_remember(feeds)
        with Naming("keep"):
            kept_as = self._kept_as if keep is self.keep else self._bindings(keep)
        fed = {}
        for name, node in feeds.get("tensors", {}).items():
            with Naming("tensor", name):
                placeholder = self._find(name)
                fed[placeholder] = resolver.value(_fitting(placeholder, resolver.read(node)))
        with resolver.within(home) as at_home:
            inputs = self._inputs(compiled, fed, at_home)
        transaction, encoding = resolver.transaction, feeds.get("encoding", "json")
        pinned = self._pinned if transaction and transaction.workspace is home else {}

        def finish(outputs: Outputs) -> Any:
            residents = dict(zip(kept_as, outputs.kept, strict=True))
            for name in residents.keys() & pinned.keys():
                with Naming("keep", name):  # The graph could never read another shape back.
                    check_like(residents[name], pinned[name])
            refs = kept(transaction, residents)
            arrays = [Output(array, encoding) for array in outputs.fetched]
            answer = {
                "outputs": dict(zip(dict.fromkeys(fetch), arrays, strict=True)),
                "device": outputs.device,
            }
            if outputs.profile:
                answer["profile"] = outputs.profile
            return answer | {"kept": refs} if lists_kept else answer

        is_profiled = feeds.get("profile", False)
        job = Job(compiled.program, inputs, compiled.fetch, compiled.keep, is_profiled)
        return PreparedJob(job, finish)

    def _inputs(
        self, compiled: _Compiled, fed: Mapping[Variable, Any], resolver: Resolver
    ) -> list[Any]:
        """Resolving a model's hundreds of weights takes as long as the rest of a small call."""
        values, sources, needs = self.values, compiled.sources, compiled.program.sources
        if held := compiled.held:
            return [_fed(sources[k], needs[k], fed) if x is None else x for k, x in enumerate(held)]
        pairs = zip(sources, needs, strict=True)
        given = [values[x] if x in values else _fed(x, need, fed) for x, need in pairs]
        inputs, weights = resolver.values(given), compiled.program.weights
        if all(type(given[k]) is not Ref and type(inputs[k]) is Resident for k in weights):
            held[:] = [x if v in values else None for v, x in zip(sources, inputs, strict=True)]
        return inputs

    def _serve(self, document: Registration) -> None:
        self.serving = {k: v for k, v in document.items() if k in ("shared", "max_batch") and v}
        for option in self.serving:
            if self.keep or self._pinned or not self.fetch:
                raise InvalidArgumentError(
                    f"{option}: expected a graph with a fetch and no keep, that captures any refs"
                )
        if max_rows := self.serving.get("max_batch"):
            with Naming("max_batch"):
                RowProofs.of(self._own.program, max_rows).check(self._own.program)

    def _targets(self, feeds: Feeds) -> tuple[list[str], dict[str, Any]]:
        return feeds.get("fetch", self.fetch), feeds.get("keep", self.keep)

    def _found(self, feeds: Feeds) -> _Compiled | None:
        if "fetch" not in feeds and "keep" not in feeds:
            return self._own
        return self._compiled.get(_key(*self._targets(feeds))) if self._is_brief(feeds) else None

    def _is_brief(self, feeds: Feeds) -> bool:
        """Whether its targets are few enough to look up on the event loop, and to keep for free."""
        fetch, keep = self._targets(feeds)
        kept = sum(
            len(names) if isinstance(names, list) else 1 for names in islice(keep.values(), _BRIEF)
        )
        return len(fetch) + kept < _BRIEF

    def _compile_and_remember(self, feeds: Feeds) -> _Compiled:
        compiled = self._compile(feeds)
        if self._is_brief(feeds):
            self._compiled.put(_key(*self._targets(feeds)), compiled)
        return compiled

    def _compile(self, feeds: Feeds) -> _Compiled:
        fetch, keep = self._targets(feeds)
        with Naming("fetch"):
            fetched = list(map(self._find, dict.fromkeys(fetch)))
        with Naming("keep"):
            bound = self._bindings(keep)
        program, sources = Program.of_graph([*fetched, *bound.values()], self.known)
        places = list(range(len(fetched) + len(bound)))
        return _Compiled(program, sources, places[: len(fetched)], places[len(fetched) :], [])

    def _bindings(self, keep: Mapping[str, Any]) -> dict[str, Variable]:
        bound = {}
        for value, names in keep.items():
            for name in _listed(names):
                if self._limits.name(name) in bound:
                    raise InvalidArgumentError(
                        f"expected each name once, got {excerpt(name)} again"
                    )
                bound[name] = self._find(value)
                self._limits.check("max_graph_nodes", len(bound), "there are at least {} names")
        return bound

    def _find(self, name: str) -> Variable:
        return find(self.named, known_as(name, self.named))


def is_quick_to_check(document: OneRun | Registration) -> bool:
    ops = document.get("ops", ())
    return "gradients" not in document and len(ops) <= _QUICK_OPS and are_quick_to_read(ops)


def run_once(document: OneRun, resolver: Resolver, lists_kept: bool) -> PreparedJob:
    feeds: Feeds = {"encoding": document.get("encoding", "json")}
    feeds["profile"] = document.get("profile", False)
    if placeholders := document.get("placeholders"):
        document = document.copy()
        tensors = document["tensors"] = document.get("tensors", {}).copy()
        feeds["tensors"] = {name: tensors.pop(name) for name in placeholders if name in tensors}
    graph = CheckedGraph.read(document, resolver)
    if graph.nbytes > _FREED_AT_ONCE:
        resolver.context.garbage.append(graph)
    return graph.run(feeds, resolver, resolver.snapshot.workspace, lists_kept)


def _key(fetch: Sequence[str], keep: Mapping[str, Any]) -> Any:
    """The names to keep under are no part of it, since a client makes up new ones for each run."""
    with Naming("keep"):
        return tuple(fetch), tuple([(value, len(_listed(names))) for value, names in keep.items()])


def _listed(names: Any) -> list[str]:
    return list(map(checked_name, names if isinstance(names, list) and names else [names]))


def _fitting(placeholder: Variable, given: Any) -> Any:
    if placeholder.kind is not Kind.PLACEHOLDER:
        raise InvalidArgumentError(f"expected a placeholder, but this is a {placeholder.kind}")
    check_like(tensor := typed(given, placeholder.dtype), placeholder)
    return tensor


def _fed(placeholder: Variable, need: str | None, fed: Mapping[Variable, Any]) -> Any:
    if placeholder in fed:
        return fed[placeholder]
    if need is None and None not in placeholder.shape:
        return spec_like(placeholder)
    raise InvalidArgumentError(
        f"placeholder {excerpt(placeholder.name)}: expected {describe(placeholder)}, got no value"
    )
