"""Compiles LLVM's IR to machine code for this CPU, and caches the code in memory and on disk."""

import os
import threading
from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from typing import Any

from llvmlite import binding as llvm

from opwire_kernels.cancellation import checkpoint
from opwire_kernels.cpu.codegen import disk_cache, target

_RELOCATION = "static" if target.IS_X86 else "default"
_MAX_KERNELS = 1024  # At about 50 KB each.

# llvmlite locks each call into LLVM, which is all that sharing it with Numba needs. This lock
# lets our own threads share one target machine.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # A child has no other thread to finish a compilation.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Compiled:
    """A function's machine code, which is freed with the last reference to this."""

    def __init__(self, source: str) -> None:
        key = "\n".join([str(llvm.llvm_version_info), target.CPU, target.FEATURES, source])
        with _lock:
            checkpoint()
            machine = _host_machine()
            if (code := disk_cache.read(key)) is None:
                disk_cache.write(key, code := _object_code(source, machine))
            self._engine = _load(code)
            self.address: int = self._engine.get_function_address("main")


@lru_cache(_MAX_KERNELS)
def compiled(render: Callable[..., str], *args: Hashable) -> Compiled:
    """The function whose source is `render(*args)`."""
    return Compiled(render(*args))


def _object_code(source: str, machine: Any) -> bytes:
    """The IR is vectorized already, so the only pass that it needs puts variables in registers."""
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = target.TRIPLE, str(machine.target_data)
        module.verify()
        with (
            llvm.create_pipeline_tuning_options(0) as options,
            llvm.create_pass_builder(machine, options) as analyses,
            llvm.create_new_module_pass_manager() as passes,
        ):
            passes.add_sroa_pass()
            passes.run(module, analyses)
        return bytes(machine.emit_object(module))


def _load(object_code: bytes) -> Any:
    """Each function has its own engine, since a shared one never frees all that it took."""
    machine = llvm.Target.from_triple(target.TRIPLE).create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    return engine


@cache
def _host_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The default code model for a JIT is the large one, so code and constants may lie far apart.
    return llvm.Target.from_triple(target.TRIPLE).create_target_machine(
        target.CPU, target.FEATURES, reloc=_RELOCATION, jit=True
    )
