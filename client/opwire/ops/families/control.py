"""Loops and branches. In Python, `opwire.while_loop`, `scan` and `cond` build them."""

from collections.abc import Sequence

from opwire.core.errors import Naming
from opwire.core.spec import Tensor
from opwire.ops.api import declare
from opwire.ops.api.convention import Fields
from opwire.primitives.control import cond, scan, scan_length, while_loop, with_rows


def _rows(operands: Sequence[Tensor], fields: Fields) -> Sequence[Tensor]:
    counts = []
    for attr in map(scan.signature.attrs.__getitem__, ("num_carries", "num_xs")):
        with Naming(attr.name):
            counts.append(attr.check(fields.get(attr.name, attr.default)))
    scan_length(operands, *counts)
    return with_rows(operands, *counts)


declare("WhileLoop", while_loop, body_inputs=lambda operands, fields: operands)
declare("Scan", scan, body_inputs=_rows)
declare("Cond", cond, body_inputs=lambda operands, fields: operands[1:])
