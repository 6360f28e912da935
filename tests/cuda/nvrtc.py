"""NVRTC with the options that CuPy gives it. CuPy's own route to it needs a driver."""

import io

from cupy._core.core import assemble_cupy_compiler_options
from cupy.cuda.compiler import _NVRTCProgram

UNOPTIMIZED = ("--Ofast-compile=max",)
"""Options that find the same errors and warnings, in about an eighth of the time."""


def compile_for(architecture, source, name_expressions=None, options=()):
    """The code, its symbols and the log. `sm_N` gives machine code, and `compute_N` gives PTX."""
    method = "cubin" if architecture.startswith("sm_") else "ptx"
    program = _NVRTCProgram(source, name_expressions=name_expressions, method=method)
    added = ("-ftz=true", f"-arch={architecture}", "--device-as-default-execution-space")
    log = io.StringIO()
    code, symbols = program.compile(assemble_cupy_compiler_options(options) + added, log)
    return code, symbols, log.getvalue()
