"""The files that `opwire run` reads and writes, with progress shown for big ones."""

import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, Self

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from opwire import InvalidArgumentError, OpwireError
from opwire.core.spec import Array
from opwire.wire import json_text

BIG_BYTES = 16 << 20


class Meter(Progress):
    """Progress bars on stderr. They appear only once a step is large."""

    def __init__(self) -> None:
        label = TextColumn("{task.description}", markup=False)
        columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        super().__init__(*columns, console=Console(stderr=True), redirect_stdout=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self.live.is_started:
            self.stop()

    @contextmanager
    def step(self, label: str, size: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with each count of bytes done. Until then the bar pulses."""
        if size >= BIG_BYTES:
            self.start()
        task = self.add_task(label, total=None, visible=size >= BIG_BYTES)
        yield lambda count: self.update(task, total=size, advance=count)
        self.update(task, total=size, completed=size)


class _Counted:
    """Wraps a file to report progress. NumPy would read or write a real file in one call."""

    def __init__(self, file: BinaryIO, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def read(self, size: int = -1, /) -> bytes:
        data = self._file.read(size)
        self._advance(len(data))
        return data

    def write(self, data: bytes, /) -> None:
        self._advance(self._file.write(data))


def read_npy(path: Path, meter: Meter) -> Array:
    with (
        naming(path),
        path.open("rb") as file,
        meter.step(f"Reading {path.name}", path.stat().st_size) as advance,
    ):
        try:
            return np.lib.format.read_array(_Counted(file, advance), allow_pickle=False)
        except (ValueError, MemoryError, OverflowError, TokenError) as error:
            raise InvalidArgumentError(f"expected a whole .npy file of numbers: {error}") from None


def read_json(path: Path, meter: Meter) -> Any:
    """The path `-` is standard input."""
    with naming(path):
        if str(path) == "-":
            return json_text.parse(sys.stdin.buffer.read())
        with meter.step(f"Reading {path.name}", path.stat().st_size):
            return json_text.parse(path.read_bytes())


def write_all(paths: Sequence[Path], contents: Sequence[Array | bytes], meter: Meter) -> None:
    """Write to temporary files, and rename them only once all are complete."""
    paths = [path.resolve() if path.is_symlink() else path for path in paths]
    drafts = [path.with_name(f".{secrets.token_hex(8)}.part") for path in paths]
    with ExitStack() as cleanup:
        for path, draft, content in zip(paths, drafts, contents, strict=True):
            size = len(content) if isinstance(content, bytes) else content.nbytes
            with naming(path), draft.open("xb") as file:
                cleanup.callback(draft.unlink, missing_ok=True)
                if path.exists():
                    shutil.copymode(path, draft)
                with meter.step(f"Writing {path.name}", size) as advance:
                    if isinstance(content, bytes):
                        file.write(content)
                    else:
                        np.lib.format.write_array(_Counted(file, advance), content)
        for path, draft in zip(paths, drafts, strict=True):
            with naming(path):
                draft.replace(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidArgumentError(f"{path}: {error.strerror}") from None
    except OpwireError as error:
        raise error.within(str(path)) from None
