"""Rules for Python's arithmetic on sizes and other numbers, and for assertions about them."""

import operator
from typing import Any

from opwire.core.dtypes import FLOAT64, INT64, is_float
from opwire.importers.torch.rules.elementwise import truncated
from opwire.importers.torch.rules.table import add_rules, cast, rule
from opwire.ir import Value
from opwire.primitives.arithmetic import maximum, minimum
from opwire.primitives.checks import LONGEST_MESSAGE, check_true
from opwire.primitives.comparison import logical_not, where
from opwire.primitives.exponential import sqrt
from opwire.primitives.rounding import ceil, floor, rint
from opwire.primitives.shape import axis_size, size

_OPERATORS = "add and_ eq floordiv ge getitem gt le lt mod mul ne neg or_ pow sub truediv"

add_rules({f"python.{name}": getattr(operator, name) for name in _OPERATORS.split()})
add_rules(
    {
        "sym_size.int": lambda x, axis: axis_size(x, axis),
        "sym_numel": lambda x: size(x),
        "item _local_scalar_dense": lambda x: _as_number(x.reshape(())),
        "python.sym_max": lambda x, y: maximum(x, y),
        "python.sym_min": lambda x, y: minimum(x, y),
        "python.sym_not": lambda x: logical_not(x),
        "python.sym_ite": lambda flag, x, y: where(flag, x, y),
        "python.sym_sum": lambda terms: sum(terms),
        "python.sym_float": lambda x: cast(x, FLOAT64),
        "python._sym_sqrt": lambda x: sqrt(cast(x, FLOAT64)),
        "python.sym_int python.trunc": lambda x: truncated(x).astype(INT64),
        "python.floor": lambda x: floor(x).astype(INT64),
        "python.ceil": lambda x: ceil(x).astype(INT64),
        "python.round": lambda x: rint(x).astype(INT64),
        "_assert_tensor_metadata sym_constrain_range_for_size": lambda *_, **__: None,
    }
)


def _as_number(x: Value) -> Value:
    return x if x.dtype.kind == "b" else x.astype(FLOAT64 if is_float(x.dtype) else INT64)


@rule("_assert_scalar _assert_async")
def assertion(holds: Any, message: str = "") -> Value:
    return check_true(holds, message=message[:LONGEST_MESSAGE])
