"""Where a scan finds its lines, in a flat array of the shape (outer, length, inner)."""

from opwire_kernels.cpu.compiler import inlined

Course = tuple[int, int, int, int]


def course_of(length: int, inner: int, exclusive: bool, reverse: bool) -> Course:
    """A line's first term, its number of terms, their step, and how far on each total is stored."""
    first, step = ((length - 1) * inner, -inner) if reverse else (0, inner)
    return first, length - exclusive, step, step * exclusive


@inlined
def origin_of(line: int, length: int, inner: int) -> int:
    return line * length if inner == 1 else line // inner * length * inner + line % inner
