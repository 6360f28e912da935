"""How the scheduler's process and a worker's begin and end."""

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
"""That of a worker that has lost its scheduler or its device, and may be started again."""

_LONGEST_MESSAGE = 500

folders: list[str] = []
"""To be removed at the end."""


def configure_dask() -> None:
    """Its profilers take the GIL all the time, and only a dashboard would show what they find."""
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
    """Dask gives a traceback for each connection that closes, and lists every key that is lost."""
    if not record.name.startswith(distributed.__name__):
        return True
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, asyncio.CancelledError | CommClosedError):
        return False
    record.msg, record.args = record.getMessage()[:_LONGEST_MESSAGE], None
    return True


def end_with_stdin() -> None:
    """The pipe closes however its other end goes, by SIGKILL too."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        end(0)

    threading.Thread(target=watch, name="opwire-stdin", daemon=True).start()


def end(status: int) -> NoReturn:
    """Python would wait for the threads, and nothing can stop a kernel."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    logging.shutdown()
    os._exit(status)
