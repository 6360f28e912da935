"""Single ops, alone or in a batch."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from opwire import InvalidArgumentError, Op, OpwireError, UnknownOpError
from opwire.core.errors import Naming, excerpt, mismatch
from opwire.ir.node import TypedOp
from opwire.ops.api import registry
from opwire.ops.api.build import build
from opwire.wire.envelope import Envelope, Object
from opwire.wire.tensors import read_tensor
from opwire_service.answers import Encoding, Output
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.handlers.resolver import PreparedJob, Resolver, kept
from opwire_service.handlers.seen_ops import typed_op
from opwire_service.runtime.jobs import Job, Outputs

# Finding the nearest names takes far longer than running a small op does.
_SUGGESTIONS_PER_BATCH = 16


class Descriptor(TypedDict):
    """One op. `args` is named, or holds ND4J's lists. `encoding` is the form of JSON replies.

    `keep` has a resident name for each output, or null for one that is to come back.
    """

    name: str
    args: NotRequired[Object | None]
    tensors: NotRequired[list[Any]]
    keep: NotRequired[Annotated[list[str | None], Field(fail_fast=True)] | None]
    encoding: NotRequired[Encoding]


class Batch(TypedDict):
    """Independent descriptors. `encoding` is for those that do not state their own."""

    requests: list[Any]
    encoding: NotRequired[Encoding]


DESCRIPTOR, BATCH = Envelope(Descriptor), Envelope(Batch)


def read_op(
    document: Any,
    read: Callable[[Any], Any] = read_tensor,
    count: Callable[[int], None] = lambda size: None,
) -> Op:
    descriptor = _checked(document)
    tensors, args = descriptor.get("tensors", ()), descriptor.get("args") or {}
    return build(descriptor["name"], tensors, args, read=read, count=count)


def _checked(document: Any) -> Descriptor:
    try:
        return DESCRIPTOR.check(document)
    except InvalidArgumentError as error:
        name = document.get("name") if isinstance(document, dict) else None
        is_plain_name = isinstance(name, str) and name.isidentifier() and len(name) < 60
        raise error.within(str(name)) if is_plain_name else error from None


def writes(document: Any) -> bool:
    """It may be asked of a document that has not been checked."""
    return isinstance(document, dict) and bool(document.get("keep"))


def are_quick_to_read(documents: Iterable[Any]) -> bool:
    """A composite may have to be traced, which takes milliseconds however short its JSON is."""
    for document in documents:
        name = document.get("name") if isinstance(document, dict) else None
        found = registry.find(name) if isinstance(name, str) else None
        if found and not found.definition.is_quick_to_check:
            return False
    return True


def checked_batch(document: Any, limits: Limits) -> Batch:
    batch = BATCH.check(document)
    limits.check("max_batch_entries", len(batch["requests"]), "the batch has {} entries")
    return batch


def read_all(batch: Batch, resolver: Resolver) -> list[PreparedJob | OpwireError]:
    prepared_jobs: list[PreparedJob | OpwireError] = []
    claimed: set[str] = set()
    unknown = 0
    for document in batch["requests"]:
        resolver.context.check()
        try:
            if unknown >= _SUGGESTIONS_PER_BATCH:
                _refuse_unknown(document)
            prepared_jobs.append(_read(document, resolver, batch.get("encoding", "json"), claimed))
        except OpwireError as error:
            unknown += isinstance(error, UnknownOpError)
            prepared_jobs.append(error.copy())
    return prepared_jobs


def _refuse_unknown(document: Any) -> None:
    name = document.get("name") if isinstance(document, dict) else None
    if isinstance(name, str) and registry.find(name) is None:
        registry.refuse_lacking(name)
        raise UnknownOpError(f"no op is named {excerpt(name)}")


def _read(document: Any, resolver: Resolver, encoding: Encoding, claimed: set[str]) -> PreparedJob:
    descriptor = _checked(document)
    nodes, args = descriptor.get("tensors", ()), descriptor.get("args") or {}
    typed, tensors = typed_op(descriptor["name"], nodes, args, resolver)
    encoding, names = descriptor.get("encoding", encoding), descriptor.get("keep") or ()
    return _prepare(typed, tensors, resolver, encoding, names, claimed)


def prepare_op(op: Op, resolver: Resolver) -> PreparedJob:
    return _prepare(op.typed, op.tensors.values(), resolver, "json", (), set())


def _prepare(
    typed: TypedOp,
    tensors: Iterable[Any],
    resolver: Resolver,
    encoding: Encoding,
    names: Sequence[str | None],
    claimed: set[str],
) -> PreparedJob:
    """`names` are those to keep the outputs under, and `claimed` the request's other ones."""
    program, places = Program.of_op(typed), range(len(typed.outputs))
    fetch: Sequence[int] = places
    keep: list[int] = []
    if names:
        with Naming(f"{typed.op.name}: keep"):
            _claim(names, len(places), claimed, resolver.limits)
        keep = [place for place in places if names[place] is not None]
        fetch = [place for place in places if names[place] is None]
    transaction = resolver.transaction

    def finish(outputs: Outputs) -> Any:
        nodes: list[Any] = [Output(array, encoding) for array in outputs.fetched]
        if keep:
            refs = kept(transaction, dict(zip(filter(None, names), outputs.kept, strict=True)))
            for place, ref in zip(keep, refs, strict=True):
                nodes.insert(place, ref)
        return {"outputs": nodes, "device": outputs.device}

    inputs = [*map(resolver.value, tensors)]
    return PreparedJob(Job(program, inputs, fetch, keep), finish)


def _claim(names: Sequence[str | None], count: int, claimed: set[str], limits: Limits) -> None:
    """A batch's entries do not see each other's writes, so a second one would lose the first."""
    if len(names) != count:
        raise mismatch(f"a name for each of {count} output(s)", names)
    for name in names:
        if name is not None:
            if limits.name(name) in claimed:
                raise InvalidArgumentError(f"expected each name once, got {excerpt(name)} again")
            claimed.add(name)
