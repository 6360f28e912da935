"""Start-up and exit of the scheduler's and the workers' processes."""

import asyncio
import logging
import os
import shutil
import sys
import threading
from typing import NoReturn

import dask
import distributed
from distributed.comm import CommClosedError

CANNOT_START = 1
"""The exit status of a process that has printed why it cannot work."""
DISCONNECTED = 3
"""The exit status of a worker that has lost its scheduler or device, and may be restarted."""

_MAX_MESSAGE_LENGTH = 500

folders: list[str] = []
"""Temporary folders to remove at exit."""


def configure_dask() -> None:
    """Quieten Dask's logs, and turn off its profilers, which keep taking the GIL."""
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.gil.enabled": False,
            "distributed.diagnostics.nvml": False,
        }
    )
    logging.getLogger(distributed.__name__).setLevel(logging.WARNING)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_shorten)


def _shorten(record: logging.LogRecord) -> bool:
    """Dask logs a traceback for each closed connection, and lists every lost key."""
    if not record.name.startswith(distributed.__name__):
        return True
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, asyncio.CancelledError | CommClosedError):
        return False
    record.msg, record.args = record.getMessage()[:_MAX_MESSAGE_LENGTH], None
    return True


def end_with_stdin() -> None:
    """Exit when standard input closes, which happens however the parent ends, even by SIGKILL."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        end(0)

    threading.Thread(target=watch, name="opwire-stdin", daemon=True).start()


def end(status: int) -> NoReturn:
    """Exit at once. A normal exit would wait for threads, and a kernel cannot be interrupted."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    logging.shutdown()
    os._exit(status)
