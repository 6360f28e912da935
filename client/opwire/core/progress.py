"""Progress bars for long transfers. They show only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SHOWN_AT_ONCE, _SHOWN_IF_SLOW = 64 << 20, 1 << 20


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each count of bytes done. The bar is erased at the end."""
    if total < _SHOWN_IF_SLOW or not (sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm  # It would slow `import opwire`.

    delay = 0 if total >= _SHOWN_AT_ONCE else 1
    with tqdm(desc=label, total=total, unit="B", unit_scale=True, delay=delay, leave=False) as bar:
        yield bar.update
