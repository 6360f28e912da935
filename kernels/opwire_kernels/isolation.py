"""Makes a long library call in a child process, since only a process can be stopped in mid-call.

Arguments and results are pickled over the child's standard input and output.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_info

from opwire_kernels.cancellation import checkpoint

Child: TypeAlias = "subprocess.Popen[bytes]"

is_wanted = False
"""Set by the server. A program that embeds the kernels has no other requests to hold up."""
CHILD_BYTES = 96 << 20
"""The memory that Python, NumPy and SciPy take in a child."""

_SECONDS_BETWEEN_CHECKPOINTS = 0.05
_MAX_IDLE = 1

# Starting a child takes some tenths of a second, so it is kept for the next call.
_idle: deque[Child] = deque()


def isolated(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call an importable function in a child, which is killed if the work is cancelled."""
    blas_threads = {entry["filepath"]: entry["num_threads"] for entry in threadpool_info()}
    request = function, _contiguous(args), options, blas_threads
    child = _take_child()
    reply: list[Any] = []
    exchange = threading.Thread(target=_exchange, args=(child, request, reply), daemon=True)
    try:
        exchange.start()
        while exchange.is_alive():
            checkpoint()
            exchange.join(_SECONDS_BETWEEN_CHECKPOINTS)
    finally:
        if reply and len(_idle) < _MAX_IDLE:
            _idle.append(child)
        else:
            _end(child)
    if not reply:  # A system that runs out of memory kills its largest process.
        kind = MemoryError if child.returncode == -9 else RuntimeError
        raise kind(f"the process that ran the call ended with {child.returncode}")
    if isinstance(reply[0], Exception):
        raise reply.pop()  # Left in the list, it would form a cycle with its traceback.
    return reply[0]


def _take_child() -> Child:
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _end(child)
        return child
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pipesize=1 << 18,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _exchange(child: Child, request: Any, reply: list[Any]) -> None:
    """Send the request and append the reply, unless the child dies first."""
    with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
        _send(request, child.stdin)
        reply.append(_receive(child.stdout))
        return
    with suppress(subprocess.TimeoutExpired):  # So that its own exit status is the one reported.
        child.wait(1)


def _end(child: Child) -> None:
    with suppress(BrokenPipeError), child:
        child.kill()
        child.wait()


def _send(message: Any, pipe: Any) -> None:
    """The contents of arrays follow the pickle, so that neither side copies them."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    pickle.dump((pickled, [buffer.raw().nbytes for buffer in buffers]), pipe)
    pipe.writelines([buffer.raw() for buffer in buffers])
    pipe.flush()


def _receive(pipe: Any) -> Any:
    pickled, sizes = pickle.load(pipe)
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if list(map(pipe.readinto, buffers)) != sizes:
        raise EOFError
    return pickle.loads(pickled, buffers=buffers)


def _contiguous(value: Any) -> Any:
    """Copy strided arrays now, since pickle would hold the GIL while it copied them."""
    if isinstance(value, tuple):
        return tuple(map(_contiguous, value))
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.forc else value


def _serve() -> None:
    """The child's main loop. It leaves signals to the parent, which may finish its work first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    np.seterr(all="ignore")
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # LAPACK prints warnings, which must not mix with the replies.
        while True:
            _send(_outcome(*requests.get()), replies)


def _listen(requests: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends, and the child then ends too, even in mid-call."""
    try:
        while True:
            requests.put(_receive(sys.stdin.buffer))
    finally:
        os._exit(1)


def _outcome(
    function: Callable[..., Any], args: Any, options: Any, blas_threads: dict[str, int]
) -> Any:
    for library in ThreadpoolController().lib_controllers:
        library.set_num_threads(blas_threads.get(library.filepath, library.num_threads))
    try:
        return _contiguous(function(*args, **options))
    except Exception as error:
        return error


@atexit.register
def _end_idle_children() -> None:
    while _idle:
        _end(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)

if __name__ == "__main__":
    _serve()
