"""Compiles and launches the kernels that `emitter.py` writes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opwire_kernels.backend import Call
from opwire_kernels.codegen.chunks import Chunked, Launch, is_one_pass
from opwire_kernels.codegen.program import Domain, ScalarProgram
from opwire_kernels.codegen.stages import Staged
from opwire_kernels.cuda import checks, disk_cache, emitter
from opwire_kernels.cuda.emitter import Variant
from opwire_kernels.cuda.grid import INLINE_AXES, chunk_length, grid_for
from opwire_kernels.cuda.module import RawFunction
from opwire_kernels.table import Array, Namespace

Loader: TypeAlias = Callable[[Variant], RawFunction]

_LAUNCHES_IF_STAGED = 4


def compiled(xp: Namespace, variant: Variant) -> RawFunction:
    """The kernel, which is unloaded from the GPU once nothing refers to it."""
    disk_cache.make_room()
    # RawModule makes this same call, but then keeps the module for the life of the process.
    module = xp._core.core.compile_with_cache(
        emitter.source([variant]), emitter.OPTIONS, prepend_cupy_headers=False
    )
    function: RawFunction = module.get_function(emitter.kernel_name(0))
    return function


class Generated:
    """Runs a call that has a scalar program. Its kernels compile when it first runs."""

    def __init__(self, xp: Namespace, call: Call, load: Loader) -> None:
        self._xp, self._load = xp, load
        self._outputs = [(output.shape, output.dtype) for output in call.outputs]
        self.variants: list[Variant] = []
        self.scratch_bytes = 0
        domain = call.args.get("domain") or Domain.of_broadcast(
            [x.shape for x in call.inputs], call.outputs[0].shape
        )
        constants = call.args.get("constants", ())
        self._launch = self._launcher(call.kernel.program, constants, domain)
        self._is_empty = not domain.size

    def __call__(self, *inputs: Array) -> list[Array]:
        outputs = [self._xp.empty(shape, dtype) for shape, dtype in self._outputs]
        if not self._is_empty:
            self._launch(inputs, outputs)
        return outputs

    def _launcher(self, program: ScalarProgram, constants: Sequence[Any], domain: Domain) -> Launch:
        launch: Chunked | Staged | _Kernel
        is_simple = bool(domain.reduced) and is_one_pass(program, domain)
        length = chunk_length(domain, 1 if is_simple else _LAUNCHES_IF_STAGED)
        if length is None:
            launch = _Kernel(self._xp, program, constants, domain, self._load)
            self.variants.append(launch.variant)
        elif is_simple:
            launch = Chunked(program, constants, domain, length, self._launcher, self._xp.empty)
        else:
            launch = Staged(program, constants, domain, self._launcher, self._xp.empty)
        self.scratch_bytes += launch.scratch_bytes
        return launch


class _Kernel:
    """A `Launch` of one kernel."""

    def __init__(
        self,
        xp: Namespace,
        program: ScalarProgram,
        constants: Sequence[Any],
        domain: Domain,
        load: Loader,
    ) -> None:
        shapes = (*domain.inputs, *domain.outputs)
        is_inner = tuple(map(domain.varies_in_rows, shapes)) if domain.reduced else None
        self.variant = Variant(program, is_inner)
        self.scratch_bytes = 8 * (1 + len(shapes)) * max(0, len(domain.shape) - INLINE_AXES)
        self._xp, self._domain, self._load = xp, domain, load
        self._lanes, self._watchable = emitter.lanes(program), emitter.watchable(program)
        # CuPy passes a host array with one element by value, whatever its dtype is.
        pairs = zip(constants, program.constants, strict=True)
        self._constants = [np.array([value], dtype) for value, dtype in pairs]

    def __call__(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        operands = (*inputs, *outputs)
        steps = [
            tuple([step // x.itemsize for n, step in zip(x.shape, x.strides, strict=True) if n > 1])
            for x in operands
        ]
        blocks, threads, layout, more_axes = grid_for(self._domain, tuple(steps), self._lanes)
        uploaded = self._xp.asarray(more_axes) if more_axes.size else None
        kernel, flag = self._load(self.variant), checks.current()
        watched = flag.hand_over(inputs, self._watchable) if flag else 0
        args = layout, uploaded, watched, flag.argument() if flag and watched else None, *operands
        kernel(blocks, threads, (*args, *self._constants))
