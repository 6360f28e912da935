"""One module for each library, imported only in that library's own process.

`native(array)` makes the library's tensor. Each op is a function of such tensors that returns the
plausible ways to spell it, by name; the fastest is the one that is timed. A spelling must return a
fresh, finished output and be right on the workload's data. It need not handle edge cases as we do.
"""

from benchmarks.timing import Call

Spellings = dict[str, Call]

POWERS = {"mean": 1, "sqrt_n": 0.5}
"""The reductions that are sums, over their number of rows to a power."""


def scatter_operation(name: str) -> str:
    """One of add, sub, mul, div, max, min and upd."""
    return "add" if name == "scatter_nd" else name.rpartition("_")[2][:3]
