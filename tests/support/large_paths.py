"""The CPU backend with its size thresholds lowered, so that small inputs run as large ones do."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from opwire_kernels import cpu

LOWERED = {
    # From these sizes on, a kernel changes its method.
    "backend._CHECKPOINTS_FROM": 0,
    "cpu.backend._REMEMBERED_FROM": 1,
    "pool.POOLED_FROM": 16,
    "cpu.codegen.launch.MIN_ELEMENTS": 1,
    "cpu.codegen.launch._MIN_SAVING": 0,
    "cpu.codegen.launch.STREAMED_FROM": 1,
    "cpu.attention._MIN_ELEMENTS": 0,
    "cpu.fourier._LONGEST_PLANNED": 3,
    "cpu.gemm.convolution.MIN_ELEMENTS": 0,
    "cpu.gemm.convolution._MIN_POOLED_CHANNELS": 1,
    "cpu.gemm.product.MIN_ELEMENTS": 0,
    "prepacked._MIN_BYTES": 1,
    "cpu.library._LONG_COPY": 2,
    "cpu.library._SHARED_SEARCH": 2,
    "cpu.matmul._UNTHREADED_BY_BLAS": 1,
    "cpu.reduction._BLOCKS_FROM": 2,
    "cpu.scan._MIN_LENGTH": 1,
    "cpu.scan._MIN_ROWS": 1,
    "cpu.sorting._PACKED_FROM": 2,
    "cpu.standardizing._MIN_ROW": 2,
    # These cut the work into blocks, and the blocks among threads.
    "cpu.attention._BLOCK_KEYS": 2,
    "cpu.blocks._MIN_BLOCK_SIZE": 2,
    "cpu.codegen.launch._MAX_ROW": 2,
    "cpu.codegen.parallel._MIN_WORK": 1,
    "cpu.codegen.tiling._MIN_TILE": 1,
    "cpu.copying._BLOCK": 3,
    "cpu.correlation._BLOCK": 2,
    "cpu.formula_blocks._BLOCK": 2,
    "cpu.formula_blocks._MIN_RUN": 1,
    "cpu.fourier._BLOCK": 8,
    "cpu.gemm.blocking._BLOCK_DEPTH": 2,
    "cpu.gemm.blocking._MIN_BLOCK_WORK": 1,
    "cpu.matmul._ELEMENTS_PER_TILE": 2,
    "cpu.power._STRIP": 2,
    "cpu.reduction._BLOCK": 3,
    "cpu.scaling._BLOCK": 4,
    "cpu.scaling._PORTABLE_BLOCK": 2,
    "cpu.segment.fold._STRIP": 2,
    "cpu.sorting._LONGEST_PIECE": 9,
    "cpu.sorting._PIECE": 4,
    "cpu.threads._MIN_WORK": 1,
}


@cache
def _patches():
    places = [(*f"opwire_kernels.{path}".rsplit(".", 1), value) for path, value in LOWERED.items()]
    patches = [(import_module(module), name, value) for module, name, value in places]
    # Many modules import this threshold by name.
    modules = [import_module(m.name) for m in walk_packages(cpu.__path__, f"{cpu.__name__}.")]
    return patches + [(m, "WORTH_FROM", 2) for m in modules if hasattr(m, "WORTH_FROM")]


def lower_thresholds(monkeypatch):
    """Plans are cached, so a client that runs under this patch must never run without it."""
    for module, name, value in _patches():
        monkeypatch.setattr(module, name, value)
