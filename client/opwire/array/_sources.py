"""The values that pending work starts from, and the lines of code that built the work.

A source is a small constant, or a parameter that carries what it stands for. So a resident tensor
lives exactly as long as some array, or some pending work, still refers to it.
"""

import os
import sys
from functools import lru_cache
from pathlib import Path
from types import FrameType

import numpy as np

from opwire.core.remote import RemoteTensor
from opwire.core.spec import Array, Tensor, spec_like
from opwire.ir.node import CONSTANT, PARAMETER, Node, TypedOp, Value, constant
from opwire.ir.opdef import OpDef

_SMALL_BYTES = 1 << 10
_LINE = OpDef("line", internal=True)
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_TRACED = (
    "this array has no value: it was built inside a function that opwire traces (jit, grad, "
    "a loop or a branch). Return it from there; to choose by it, use xp.where or opwire.cond"
)


def is_small(tensor: Tensor) -> bool:
    """Whether it is cheaper to send with each request than to keep on the server."""
    return tensor.size * tensor.dtype.itemsize <= _SMALL_BYTES and None not in tensor.shape


def is_source(value: Value) -> bool:
    op = value.node.typed.op
    return op is PARAMETER or op is CONSTANT


def holding(tensor: Array | RemoteTensor) -> Value:
    """Nothing else may write to the tensor afterwards."""
    return constant(tensor) if isinstance(tensor, np.ndarray) else _carrying(tensor, tensor=tensor)


def failed(like: Tensor, error: Exception) -> Value:
    return _carrying(like, error=error)


def standing_for(value: Value) -> Value:
    """A parameter to differentiate by, whose elements are known to be those of another value."""
    return _carrying(value, value=value)


def error_of(source: Node) -> Exception | None:
    """Why a source has no elements, if it has none."""
    if source.typed.op is not PARAMETER or "tensor" in source.attrs:
        return None
    error: Exception = source.attrs.get("error") or TypeError(_TRACED)
    return error


def _carrying(like: Tensor, **attrs: object) -> Value:
    return Node(TypedOp(PARAMETER, (spec_like(like),), attrs=attrs)).outputs[0]


def calling_line() -> Node:
    """The innermost line outside opwire, as a node that can be the `origin` of others."""
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
        frame = frame.f_back
    return _line(frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)


@lru_cache(maxsize=4096)
def _line(file: str, number: int, instruction: int) -> Node:
    return Node(TypedOp(_LINE, (), attrs={"place": f"{file}, line {number}"}))
