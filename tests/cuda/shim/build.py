"""CUDA source, built by g++ into a library with the scheduler."""

import atexit
import ctypes
import shutil
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent
_FLAGS = ("-std=c++17", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique", "-ffp-contract=off")
# These turn each memory access, and each undefined operation, into a call to the scheduler.
_CHECKS = (
    "-fsanitize=kernel-address,bounds,alignment,shift",
    "-fsanitize=integer-divide-by-zero,signed-integer-overflow,float-cast-overflow",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
)
_building = threading.Lock()


def build(source, name_expressions, optimizes):
    """The library, whose `kernel_N` describes the Nth name expression."""
    with _building:
        return _build(source, name_expressions, optimizes)


@cache
def _build(source, name_expressions, optimizes):
    folder = Path(tempfile.mkdtemp(dir=_workshop()))
    entries = [
        f'extern "C" const shim::Kernel kernel_{number} = shim::Entry<{name}>::kernel;'
        for number, name in enumerate(name_expressions)
    ]
    (folder / "kernels.cpp").write_text("\n".join(['#include "shim.hpp"', source, *entries]))
    _gxx(folder, "-O1" if optimizes else "-O0", f"-I{_HERE}", *_CHECKS, "-c", "kernels.cpp")
    _gxx(folder, "-shared", "kernels.o", _workshop() / "scheduler.o", "-o", "kernels.so")
    # PyDLL keeps the GIL during a call, and the scheduler can run only one grid at a time.
    return ctypes.PyDLL(str(folder / "kernels.so"))


@cache
def _workshop():
    folder = Path(tempfile.mkdtemp(prefix="opwire-shim-"))
    atexit.register(shutil.rmtree, folder)
    _gxx(folder, "-O1", "-c", _HERE / "scheduler.cpp")
    return folder


def _gxx(folder, *args):
    done = subprocess.run(["g++", *_FLAGS, *args], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"g++ failed:\n{done.stderr}")
