"""Compiles a loop's body for a backend that can replay it without Python."""

from collections.abc import Sequence

from opwire import OpwireError
from opwire.core.cache import LruCache
from opwire.core.dtypes import is_complex
from opwire.core.spec import Array, Spec, spec_like, spec_of
from opwire.ir.liveness import live_values, must_run
from opwire.ir.node import CONSTANT, Node
from opwire.primitives.control import cond
from opwire_kernels.backend import Backend
from opwire_kernels.cancellation import checkpoint
from opwire_kernels.tape import Block, Branch, Script, Step, Tape
from opwire_service.compiler.bodies import Subprogram, subprogram
from opwire_service.compiler.kernels import call_for
from opwire_service.compiler.pipeline import compile_program

_MAX_NODES = 1024


class _FusingEverything(Backend):
    """A tape calls a generated kernel at no cost, so even scalars are fused."""

    @property
    def fuses_from(self) -> int:
        return 1


class _UnsuitedError(Exception):
    """The body has a loop, a complex value, or a shape that is empty or may change."""


_FUSING = _FusingEverything()
# In kernels. A body that has no tape is remembered too.
_tapes: LruCache[tuple[Tape | None]] = LruCache(capacity=2048)


def tape_for(sub: Subprogram, operands: Sequence[Array], backend: Backend) -> Tape | None:
    if not backend.has_tapes or sub.program.opened_size > _MAX_NODES:
        return None
    shapes = tuple([x.shape[k in sub.rows :] for k, x in enumerate(operands)])
    strides = tuple(
        [() if k in sub.carried else x.strides[k in sub.rows :] for k, x in enumerate(operands)]
    )
    if (found := _tapes.get(key := (sub.program, backend, shapes, strides))) is None:
        specs = [spec_of(shape, x.dtype) for shape, x in zip(shapes, operands, strict=True)]
        try:
            tape = backend.record(_Scripter(backend).script(sub, specs, strides))
        except (OpwireError, _UnsuitedError):  # The usual plan will raise any error again.
            checkpoint()
            tape = None
        found = _tapes.put(key, (tape,), 1 + (tape.size if tape else 0) + sub.program.size // 16)
    return found[0]


class _Scripter:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._specs, self._constants = backend, list[Spec](), dict[int, Array]()

    def script(
        self, sub: Subprogram, specs: Sequence[Spec], strides: Sequence[tuple[int, ...]]
    ) -> Script:
        body = self._block(sub, [*map(self._slot, specs)], "")
        conditions = body.outputs[len(sub.carried) + len(sub.stacked) :]
        self._check_alike(body.outputs, sub.carried)
        if any(self._specs[slot].size != 1 for slot in conditions):
            raise _UnsuitedError
        layout = sub.carried, sub.rows, bool(conditions)
        return Script(body, self._specs, strides, self._constants, *layout)

    def _block(self, sub: Subprogram, arguments: list[int], place: str) -> Block:
        arguments = [*arguments, *map(self._constant, sub.constants)]
        function = compile_program(sub.program, [self._specs[k] for k in arguments], _FUSING)
        slots = {x.ref: slot for x, slot in zip(function.parameters, arguments, strict=True)}
        live, steps = live_values(function, function.outputs), list[Step | Branch]()
        for node in function.nodes:
            if node.op is CONSTANT:
                slots[node, 0] = self._constant(node.attrs["array"])
                continue
            reads, writes = (
                [slots[x.ref] for x in node.inputs],
                [*map(self._slot, node.typed.outputs)],
            )
            slots |= {(node, k): slot for k, slot in enumerate(writes)}
            label = place + sub.program.label(node.origin or node)
            if node.op is cond:
                wanted = {k: slot for k, slot in enumerate(writes) if (node, k) in live}
                steps.append(self._branch(node, reads, wanted, label))
            elif not node.typed.is_static:
                raise _UnsuitedError
            elif must_run(node, live):
                call = call_for(node.typed, self._backend)
                steps.append(Step(node.op.kernel, call, reads, writes, label))
        return Block(steps, [slots[y.ref] for y in function.outputs])

    def _branch(self, node: Node, reads: list[int], wanted: dict[int, int], label: str) -> Branch:
        (flag, *arguments), writes, blocks = reads, [*wanted.values()], []
        for name in "if_true", "if_false":
            sub = subprogram(node.typed, name, tuple(wanted))
            blocks.append(self._block(sub, arguments, f"{label}: {name}: "))
            self._check_alike(blocks[-1].outputs, writes)
        if self._specs[flag].size != 1:
            raise _UnsuitedError
        return Branch(flag, blocks[0], blocks[1], writes)

    def _check_alike(self, first: Sequence[int], second: Sequence[int]) -> None:
        if any(self._specs[a] != self._specs[b] for a, b in zip(first, second, strict=False)):
            raise _UnsuitedError

    def _slot(self, spec: Spec) -> int:
        if not all(spec.shape) or is_complex(spec.dtype):
            raise _UnsuitedError
        self._specs.append(spec)
        return len(self._specs) - 1

    def _constant(self, array: Array) -> int:
        self._constants[slot := self._slot(spec_like(array))] = array
        return slot
