"""Compiles a scalar program to machine code for this CPU, and caches the most recent loops."""

import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm

from opwire_kernels.codegen.program import ScalarProgram
from opwire_kernels.cpu.codegen.render import render

_TRIPLE = llvm.get_process_triple()
_FEATURES = llvm.get_host_cpu_features() if _TRIPLE.startswith("x86_64") else llvm.FeatureMap()
IS_SUPPORTED = _TRIPLE.startswith(("aarch64", "arm64")) or all(
    _FEATURES.get(name) for name in ("avx2", "fma", "f16c")
)
"""Whether the CPU has the fused multiply-add and the float16 conversions that the loops use."""

_RELOCATION = "static" if _TRIPLE.startswith("x86_64") else "default"
_REGISTER_BYTES = 64 if _FEATURES.get("avx512f") else 32 if _FEATURES.get("avx2") else 16
# Independent registers keep the CPU busy while each waits for its last result.
_REGISTERS_PER_VALUE = 2
_MAX_LOOPS = 1024  # At about 50 KB each.

# llvmlite locks each call into LLVM, which is all that sharing it with Numba needs. This lock
# lets our own threads share one target machine.
_lock = threading.Lock()


class Loop(NamedTuple):
    address: int
    lanes: int
    engine: Any
    """Owns the machine code, which is freed with the last reference to it."""


@lru_cache(_MAX_LOOPS)
def compile_loop(program: ScalarProgram, accesses: tuple[int, ...]) -> Loop:
    widest = max([dtype.itemsize for dtype in program.dtypes])
    lanes = _REGISTERS_PER_VALUE * _REGISTER_BYTES // widest
    source = render(program, accesses, lanes)
    with _lock:
        engine = _load(_object_code(source))
        return Loop(engine.get_function_address("loop"), lanes, engine)


def _object_code(source: str) -> bytes:
    """The IR is vectorized already, so LLVM's optimizer is skipped and only its back end runs."""
    machine = _host_machine()
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
        module.verify()
        return bytes(machine.emit_object(module))


def _load(object_code: bytes) -> Any:
    """Each loop has its own engine, since a shared one never frees all that it took for a loop."""
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return engine


@cache
def _host_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The default code model for a JIT is the large one, so code and constants may lie far apart.
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(
        llvm.get_host_cpu_name(), _FEATURES.flatten(), reloc=_RELOCATION, jit=True
    )
