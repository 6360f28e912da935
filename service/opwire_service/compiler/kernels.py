"""Finds the kernel of a node that the passes have left."""

from functools import lru_cache

from opwire.core.symint import maximum
from opwire.ir.node import TypedOp
from opwire.ir.signature import field_of
from opwire_kernels.backend import Backend, Call
from opwire_kernels.codegen.interpreter import interpreted
from opwire_service.compiler.scalar_programs import FUSED

_interpreted = lru_cache(maxsize=4096)(interpreted)


def call_for(typed: TypedOp, backend: Backend) -> Call:
    assert typed.call is not None
    inputs, attrs = [*typed.inputs.values()], typed.call.attrs
    if typed.op is FUSED:
        attrs = dict(attrs)
        kernel = _interpreted(attrs.pop("program"))
    else:
        kernel = backend.kernel(typed.op.kernel, inputs)
    fields = typed.op.signature.shape_only
    shape_only = [k for k, key in enumerate(typed.inputs) if field_of(key) in fields]
    read = [x for k, x in enumerate(inputs) if k not in shape_only]
    outputs = typed.call.at_most or typed.outputs
    extent = maximum(typed.call.extent, *[tensor.size for tensor in (*read, *outputs)])
    return Call(kernel, attrs, inputs, outputs, extent, shape_only)
