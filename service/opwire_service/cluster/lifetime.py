"""How the scheduler's process and a worker's begin and end."""

import logging
import os
import shutil
import sys
import threading
from typing import NoReturn

import dask
import distributed

CANNOT_START = 1
"""The exit status of a process that has printed why it cannot work."""
CUT_OFF = 3
"""That of a worker that has lost its scheduler or its device, and may be started again."""

folders: list[str] = []
"""To be removed at the end."""


def quieten_dask() -> None:
    """Its profilers take the GIL all the time, and only a dashboard would show what they find."""
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.admin.system-monitor.gil.enabled": False,
            "distributed.diagnostics.nvml": False,
        }
    )
    logging.getLogger(distributed.__name__).setLevel(logging.WARNING)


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
