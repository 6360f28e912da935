"""Rules for TensorFlow's fused LSTMs. Keras's layers are loops of ordinary ops."""

from functools import partial
from typing import Any

from opwire import ops
from opwire.composites.cells import Lstm, masked
from opwire.composites.lstm import block_steps, check_block
from opwire.graph.variable import Variable
from opwire.importers.base import RuleResult
from opwire.importers.numerics import widened
from opwire.importers.shapes import arange, size_at
from opwire.importers.tensorflow.rules.table import RULES, DirectRule
from opwire.ir.rules import check_ndim


def block_lstm(
    order: str,
    length: Variable,
    *tensors: Variable,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0,
) -> RuleResult:
    """From step `length` on, every output is 0. TensorFlow leaves all but two uninitialized."""
    wide: list[Any] = [*map(widened, tensors)]
    x, c0, h0, w, *peepholes, b = wide
    check_ndim("x", x, 3, 3)
    check_block(x, c0, h0, w, b)
    cell = Lstm(order, peepholes if use_peephole else (), forget_bias, max(cell_clip, 0))
    is_run: Any = arange(x.graph, size_at(x, 0), 2) < length
    outputs: list[Any] = [masked(y, is_run) for y in block_steps(cell, x, c0, h0, w, b)]
    return outputs


RULES |= {
    "BlockLSTM": partial(block_lstm, "icfo"),
    "BlockLSTMV2": partial(block_lstm, "ifco"),
    "LSTMBlockCell": DirectRule(ops.LSTMBlockCell, use_peephole="peephole"),
}
