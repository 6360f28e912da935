"""Child processes that never outlive their `with` block, and what Linux's /proc says of them."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

ROOT = Path(__file__).resolve().parent.parent


def leave_cleanly_on_signals() -> None:
    """By an exception, so that the `with` blocks stop every child."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


class Process:
    def __init__(
        self,
        command: Sequence[object],
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._command = [str(word) for word in command]
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._child = subprocess.Popen(
            self._command,
            cwd=ROOT,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            pass_fds=pass_fds,
            start_new_session=True,  # So that its own children can be stopped with it.
        )
        self.pid = self._child.pid
        self._proc = Path("/proc", str(self.pid))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._log.close()

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def failure(self, what: str) -> RuntimeError:
        self._log.seek(0)
        return RuntimeError(f"`{' '.join(self._command)}` {what}:\n{self._log.read()[-4000:]}")

    def settle(self) -> None:
        """Wait for every thread to sleep. Pools spin after a job, on the next contender's cores."""
        deadline = time.monotonic() + 10
        quiet_looks = 0
        while quiet_looks < 3:
            if time.monotonic() > deadline:
                raise self.failure("stays busy when it has no work")
            time.sleep(0.001)
            busy = any(map(_is_runnable, (self._proc / "task").iterdir()))
            quiet_looks = 0 if busy else quiet_looks + 1

    def reset_peak(self) -> int:
        """Lower the high-water mark to the bytes that are resident now, and return those."""
        (self._proc / "clear_refs").write_text("5")
        return self.peak()

    def peak(self) -> int:
        """The most bytes that have been resident at once."""
        status = (self._proc / "status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _is_runnable(thread: Path) -> bool:
    try:
        return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"
    except (FileNotFoundError, ProcessLookupError):  # The thread has just ended.
        return False
