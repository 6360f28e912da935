"""NVRTC with the options that CuPy gives it. CuPy's own route to it needs a driver."""

import io
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

from cupy._core.core import assemble_cupy_compiler_options
from cupy.cuda.compiler import _NVRTCProgram

UNOPTIMIZED = ("--Ofast-compile=max",)
"""Options that find the same errors and warnings, in about an eighth of the time."""


def compile_for(architecture, source, name_expressions=None, options=()):
    """The code, its symbols and the log. `sm_N` gives machine code, and `compute_N` gives PTX."""
    if UNOPTIMIZED[0] not in options:
        return _compile(architecture, source, name_expressions, options)
    return _child().submit(_compile, architecture, source, name_expressions, options).result()


@cache
def _child():
    """Once NVRTC has seen `UNOPTIMIZED`, it optimizes nothing more in that process."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _compile(architecture, source, name_expressions, options):
    method = "cubin" if architecture.startswith("sm_") else "ptx"
    program = _NVRTCProgram(source, name_expressions=name_expressions, method=method)
    added = ("-ftz=true", f"-arch={architecture}", "--device-as-default-execution-space")
    log = io.StringIO()
    code, symbols = program.compile(assemble_cupy_compiler_options(options) + added, log)
    return code, symbols, log.getvalue()
