"""Turns a scalar program into machine code for this CPU, and keeps the loops last used."""

import threading
from functools import cache, lru_cache
from itertools import count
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

_REGISTER_BYTES = 64 if _FEATURES.get("avx512f") else 32 if _FEATURES.get("avx2") else 16
# Independent registers keep the CPU busy while each waits for its last result.
_REGISTERS_PER_VALUE = 2
_MAX_LOOPS = 1024

_lock = threading.Lock()
_numbers = count()


class Loop(NamedTuple):
    address: int
    lanes: int
    library: Any
    """Owns the machine code, which is freed with the last reference to it."""


@lru_cache(_MAX_LOOPS)
def compile_loop(program: ScalarProgram, accesses: tuple[int, ...]) -> Loop:
    widest = max([dtype.itemsize for dtype in program.dtypes])
    lanes = _REGISTERS_PER_VALUE * _REGISTER_BYTES // widest
    source = render(program, accesses, lanes)
    # llvmlite locks each call into LLVM, and nothing here is shared with Numba.
    with _lock:
        machine, linker = _toolchain()
        builder = llvm.JITLibraryBuilder().add_object_img(object_code(source, machine))
        builder.add_current_process().export_symbol("loop")
        library = builder.link(linker, f"loop{next(_numbers)}")
    return Loop(library["loop"], lanes, library)


def object_code(source: str, machine: Any) -> bytes:
    """The IR is vectorized already, so LLVM's optimizer is skipped and only its back end runs."""
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        return bytes(machine.emit_object(module))


@cache
def _toolchain() -> tuple[Any, Any]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(
        llvm.get_host_cpu_name(), _FEATURES.flatten(), reloc="pic", codemodel="small", jit=True
    )
    return machine, llvm.create_lljit_compiler()
