"""The default backend: Numba kernels and generated loops, on all usable cores."""

import pickle
from functools import lru_cache, partial
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np

from opwire_kernels import cpu, pool, prepacked, rounding
from opwire_kernels.backend import HOST, Backend, Call, DType, Function
from opwire_kernels.codegen.interpreter import evaluator
from opwire_kernels.cpu import blas, blocks, segment
from opwire_kernels.cpu.codegen import launch, target
from opwire_kernels.cpu.copying import copied
from opwire_kernels.cpu.gemm import integer
from opwire_kernels.cpu.gemm.convolution import Convolution, TransposedConvolution, WindowMax
from opwire_kernels.cpu.gemm.launch import FloatKernel, without_epilogue
from opwire_kernels.cpu.gemm.product import Product
from opwire_kernels.cpu.library import FastLibrary
from opwire_kernels.cpu.matmul import partial_sum_bytes
from opwire_kernels.cpu.table import kernel
from opwire_kernels.cpu.tape import replay
from opwire_kernels.cpu.threads import CORES
from opwire_kernels.folding import Fold, Operation
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array
from opwire_kernels.tape import Script, Tape

for _module in iter_modules(cpu.__path__):  # Each registers its kernels.
    import_module(f"{cpu.__name__}.{_module.name}")

_GENERATED: dict[Any, type[FloatKernel]] = {
    PORTABLE["matmul"].run: Product,
    PORTABLE["convolution"].run: Convolution,
    PORTABLE["convolution_transpose"].run: TransposedConvolution,
    PORTABLE["window_max"].run: WindowMax,
}
_REMEMBERED_FROM = 1 << 15  # In bytes.
_SCAN_ARGS = {"exclusive": False, "reverse": False, "axis": (0,)}


class CpuBackend(Backend):
    description = f"Numba on {CORES} core{'s' * (CORES > 1)}"
    epilogue_names = frozenset({"matmul", "matmul_integer", "convolution"})

    def __init__(self) -> None:
        super().__init__(FastLibrary(), kernel)
        pool.keep_temporaries()
        self._warmed = False

    @property
    def fuses_from(self) -> int | None:
        return launch.MIN_ELEMENTS if target.IS_SUPPORTED else None

    def takes_epilogue(self, call: Call) -> bool:
        return call.kernel is integer.KERNEL or _GENERATED[call.kernel.run].suits(call)

    @property
    def has_tapes(self) -> bool:
        return target.IS_SUPPORTED

    def record(self, script: Script) -> Tape | None:
        return replay.record(script, self)

    def warm_up(self) -> None:
        """Narrow and wide rows take different loops. One fold operation compiles all the others."""
        ids = np.array([1, 0])
        for dtype in (np.float32, np.float64):
            narrow, wide = np.ones((2, 1), dtype), np.ones((2, 64), dtype)
            for x in (narrow, wide):
                kernel["cumsum"].run(np, x, **_SCAN_ARGS)
                kernel["linear_scan"].run(np, x, x, **_SCAN_ARGS)
                segment.run_fold(np, Fold(Operation.ADD, x, ids, segments=64, power=1))
                segment.run_fold(np, Fold(Operation.ASSIGN, x, 0 * ids, segments=1, start=x[:1]))
                segment.unsorted_segment_prod_bp(np, x, ids, x, num_segments=2)
                segment.unsorted_segment_prod_hvp(np, x, ids, x, num_segments=2)
                kernel["Pow_bp"].run(np, wide, x, wide)
                kernel["betainc"].run(np, x, x, x)
                kernel["softmax_grad"].run(np, x, x, axis=(0,))
            kernel["normalize"].run(np, wide, axis=(1,), epsilon=0.0, centers=True)
            _warm_up_extended_paths(np.full((12, 1), np.finfo(dtype).max))
        kernel["softmax"].run(np, np.ones(2, np.float32), axis=(0,))
        kernel["invert_permutation"].run(np, ids)
        self.xp.special.gammaln(1)  # SciPy takes a while to import.
        self.xp.fft.fft(np.ones(1), 1, 0, "backward")
        # Never undone: otherwise a matmul in one request would change the number of BLAS threads,
        # and so the rounding, of a factorization in another.
        blas.one_thread.__enter__()
        self._warmed = True

    def is_warm(self, dtype: DType) -> bool:
        return self._warmed and dtype.kind == "f"

    def bind(self, call: Call) -> tuple[Function, int]:
        if call.is_invariant and len(call.outputs) == 1 and not call.shape_only:
            return _remembering(call, *self.bind(call._replace(is_invariant=False)))
        if view := _view(call):
            return view, 0
        if call.kernel.program and launch.is_worthwhile(call):
            return launch.bind(call)
        if (
            call.kernel.program
            and call.kernel.elementwise
            and call.outputs[0].size < blocks.WORTH_FROM
        ):
            return _bind_interpreter(call)
        if generated := _GENERATED.get(call.kernel.run):
            return self._bind_generated(call, generated)
        if call.kernel is integer.KERNEL:
            return (run := integer.IntegerProduct(call)), run.scratch_bytes
        whole, scratch = super().bind(call)
        if call.kernel.splits:
            return whole, scratch + partial_sum_bytes(call.flops, call.outputs[0].size)
        if not call.kernel.elementwise or call.outputs[0].size < blocks.WORTH_FROM:
            return whole, scratch
        # A tuned kernel splits its own work. It needs blocks only to bound a temporary.
        if not scratch and call.kernel in kernel.values():
            return whole, scratch
        return blocks.bind(call, whole, scratch)

    def _bind_generated(self, call: Call, generated: type[FloatKernel]) -> tuple[Function, int]:
        own = without_epilogue(call)
        portable, scratch = super().bind(own)
        scratch += partial_sum_bytes(own.flops, own.outputs[0].size)
        if not generated.suits(own):
            return portable, scratch
        run = generated(call, portable)
        return run, scratch + run.scratch_bytes

    def cast(self, array: Array, dtype: DType) -> Array:
        if array.dtype == dtype:
            return np.asarray(array)
        if array.nbytes < pool.POOLED_FROM or rounding.rounds_twice(array.dtype, dtype):
            return super().cast(array, dtype)
        return copied(array, dtype)

    def copy_on_host(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        return np.asarray(copied(array))

    def lasting(self, array: Array, is_borrowed: bool) -> Array:
        own = super().lasting(copied(array) if is_borrowed else self.download(array), False)
        prepacked.copies.register(own)
        return own

    def download(self, array: Array) -> np.ndarray[Any, Any]:
        return np.asarray(array if array.flags.c_contiguous else copied(array))


def _remembering(call: Call, run: Function, scratch: int) -> tuple[Function, int]:
    """The call, with its result kept for as long as the residents that it reads."""
    (out,), size = call.outputs, call.outputs[0].size * call.outputs[0].dtype.itemsize
    if not call.inputs or size < _REMEMBERED_FROM:
        return run, scratch
    recipe = call.kernel, pickle.dumps(dict(call.args)), out.shape, out.dtype

    def remembered(*inputs: Array) -> list[Array]:
        def fill(copy: Array, _: Array) -> None:
            copy.view(out.dtype).reshape(out.shape)[...] = run(*inputs)[0]

        if (copy := prepacked.copies.find_result(inputs, recipe, size, fill)) is None:
            # In a copy's layout, since that may affect how a later sum rounds.
            return [np.asarray(run(*inputs)[0], order="C")]
        return [copy.view(out.dtype).reshape(out.shape)]

    return remembered, scratch + size


_host_evaluator = lru_cache(1024)(partial(evaluator, xp=HOST))


def _view(call: Call) -> Function | None:
    """Half of a model's steps are these, and each takes far less time than the usual wrappers."""
    kernel, args = call.kernel, call.args
    if kernel is PORTABLE["permute"]:
        order = args["order"]
        return lambda x: [x.transpose(order)]
    if kernel is PORTABLE["reshape"] and args["order"] == "c":
        shape = args["shape"]
        return lambda x: [x.reshape(shape)]
    return None


def _bind_interpreter(call: Call) -> tuple[Function, int]:
    """A small program needs no casts and no checkpoints, which would cost more than it does."""
    evaluate = _host_evaluator(call.kernel.program)
    constants = tuple(map(np.asarray, call.args.get("constants", ())))
    scratch = call.kernel.scratch_bytes(call.extent, call.inputs, call.args)
    return lambda *inputs: [np.asarray(evaluate(*inputs + constants))], scratch


def _warm_up_extended_paths(huge: Array) -> None:
    """Compile the loops that run only after an overflow."""
    ids = np.zeros(len(huge), np.int64)
    kernel["cumprod"].run(np, huge, **_SCAN_ARGS)
    kernel["reduce_prod_bp"].run(np, huge, huge[0], axis=(0,))
    kernel["cumprod_bp"].run(np, huge, huge, **_SCAN_ARGS)
    segment.run_fold(np, Fold(Operation.MULTIPLY, huge, ids, segments=1))
    segment.unsorted_segment_prod_bp(np, huge, ids, huge[:1], num_segments=1)
    segment.unsorted_segment_prod_hvp(np, huge, ids, huge, num_segments=1)
