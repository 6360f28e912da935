"""The passes, in their order. A `Function` drops its dead nodes by itself."""

from collections.abc import Sequence

from opwire.core.spec import Spec
from opwire.ir.node import Function
from opwire_kernels.backend import Backend
from opwire_service.compiler.bodies import merge_loops
from opwire_service.compiler.decompose import decompose
from opwire_service.compiler.duplicates import merge_duplicates
from opwire_service.compiler.epilogues import fuse_epilogues
from opwire_service.compiler.folding import fold_constants
from opwire_service.compiler.fusion import fuse
from opwire_service.compiler.half_products import skip_widening
from opwire_service.compiler.layouts import keep_channels_last
from opwire_service.compiler.program import Program
from opwire_service.compiler.rewrites import rewrite


def compile_program(program: Program, specs: Sequence[Spec], backend: Backend) -> Function:
    """The program for sources of these shapes, with a node for each kernel call."""
    function = decompose(program, specs, backend)
    function = fold_constants(function)
    function = merge_duplicates(function)
    function = merge_loops(function)
    known = {function.parameters[place].node: array for place, array in program.known.items()}
    function = rewrite(function, backend, known)
    function = keep_channels_last(function)
    function = skip_widening(function, backend)
    function = fuse(function, backend, known)
    return fuse_epilogues(function, backend)
