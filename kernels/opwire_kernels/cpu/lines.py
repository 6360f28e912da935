"""The lines that a scan runs along, in a flat array of the shape (outer, length, inner)."""

from opwire_kernels.cpu.compiler import inlined

Lines = tuple[int, int, int, int, int, int]
"""(length, inner, first, count, step, lag), in elements.

A line has `count` terms, `step` apart, from `first` past its origin. Each running total is stored
`lag` past its last term.
"""


def lines_of(shape: tuple[int, ...], exclusive: bool, reverse: bool) -> Lines:
    _, length, inner = shape
    first, step = ((length - 1) * inner, -inner) if reverse else (0, inner)
    return length, inner, first, length - exclusive, step, step * exclusive


@inlined
def origin_of(line: int, length: int, inner: int) -> int:
    """The offset of a line's element 0."""
    return line * length if inner == 1 else line // inner * length * inner + line % inner
