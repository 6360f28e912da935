"""Finds the kernel of a node that the passes have left."""

from functools import lru_cache

from opwire.ir.node import TypedOp
from opwire.ir.signature import field_of
from opwire_kernels.backend import Backend, Call, working_dtype
from opwire_kernels.codegen.interpreter import interpreted
from opwire_service.compiler.fusion import FUSED

_interpreted = lru_cache(maxsize=4096)(interpreted)


def call_for(typed: TypedOp, backend: Backend) -> Call:
    assert typed.call is not None
    inputs, attrs = [*typed.inputs.values()], typed.call.attrs
    if typed.op is FUSED:
        kernel, attrs = _interpreted(attrs["program"]), {"constants": attrs["constants"]}
    else:
        kernel = backend.kernel(typed.op.kernel, inputs)
    unread = typed.op.signature.shape_only
    dtypes = [None if field_of(key) in unread else x.dtype for key, x in typed.inputs.items()]
    if hasattr(typed.op, "legacy") and not kernel.moves:
        is_operand = [field_of(key) in typed.op.signature.operands for key in typed.inputs]
        dtypes = [
            working_dtype(d) if d is not None and o else d
            for d, o in zip(dtypes, is_operand, strict=True)
        ]
    read = [x for x, dtype in zip(inputs, dtypes, strict=True) if dtype is not None]
    outputs = typed.call.at_most or typed.outputs
    extent = max(typed.call.extent, *[tensor.size for tensor in (*read, *outputs)])
    if hasattr(typed.op, "legacy"):
        extent = typed.call.extent
    return Call(kernel, attrs, inputs, dtypes, outputs, extent)
