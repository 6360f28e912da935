"""Starts `opwire` commands by forking a process that has already loaded them.

A new interpreter spends over two seconds on imports and on loading the kernels, and the tests
start hundreds of commands. A fork is still a real process, with its own arguments, environment,
folder and standard streams. A forked gateway gets its local cluster's processes in the same way.
"""

import asyncio
import atexit
import gc
import json
import logging
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

_MAX_REQUEST_BYTES = 1 << 18
# Tests watch a cluster while it lacks a process, so a replacement must not come at once.
_AS_A_CHILD = "import os, time; os.setsid(); time.sleep(1)"


class Forked:
    """A running `opwire` command, with the part of `subprocess.Popen` that the tests use.

    `prelude` is Python code that runs first, in the new process.
    """

    def __init__(self, words, *, env, cwd, stdin, stdout, stderr, prelude="", server=None):
        self.args, self.returncode = [*map(str, words)], None
        request = {"words": self.args, "env": env, "cwd": str(cwd), "prelude": prelude}
        self._reports, writer = os.pipe()
        server = server or _fork_server()
        files = [writer, *[stream.fileno() for stream in (server, stdin, stdout, stderr)]]
        socket.send_fds(server, [json.dumps(request, default=str).encode()], files)
        os.close(writer)
        self.pid = _read_number(self._reports)

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            self.returncode = _read_number(self._reports)
            os.close(self._reports)
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def _start_child(server, *words, env, stdout, **_):
    """In place of `asyncio.create_subprocess_exec`, for the processes of a local cluster."""
    (stdin, to_stdin), (from_stdout, piped) = _pipe(), _pipe()
    output = asyncio.StreamReader()
    with stdin, piped:
        protocol = partial(asyncio.StreamReaderProtocol, output)
        await asyncio.get_running_loop().connect_read_pipe(protocol, from_stdout)
        streams = {"stdin": stdin, "stdout": piped if stdout else sys.stdout, "stderr": sys.stderr}
        words = words[words.index("opwire_service") + 1 :]
        child = Forked(
            words, env=env, cwd=Path.cwd(), prelude=_AS_A_CHILD, server=server, **streams
        )

    async def wait():
        while child.poll() is None:
            await asyncio.sleep(0.05)
        return child.returncode

    return SimpleNamespace(pid=child.pid, kill=child.kill, wait=wait, stdin=to_stdin, stdout=output)


def _pipe():
    reader, writer = os.pipe()
    return os.fdopen(reader, "rb", 0), os.fdopen(writer, "wb", 0)


def _read_number(pipe):
    data = os.read(pipe, 4)
    assert data, "the fork server has ended; its error is on stderr"
    return int.from_bytes(data, signed=True)


def _write_number(pipe, number):
    os.write(pipe, number.to_bytes(4, signed=True))


@cache
def _fork_server():
    """A socket to the fork server, which starts on first use and ends when the socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        words = [sys.executable, "-m", __name__, str(theirs.fileno())]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        root = Path(__file__).parents[2]
        process = subprocess.Popen(words, cwd=root, pass_fds=[theirs.fileno()], **streams)
    atexit.register(lambda: (ours.close(), process.kill(), process.wait()))
    return ours


def _load():
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # As the command does, before NumPy.
    gc.disable()
    import_module("opwire_service.cli.app")
    import_module("opwire_service.transports.server")
    import_module("opwire_kernels.devices").open_backend("cpu").warm_up()
    # The command starts logging first, which keeps Dask from adding handlers of its own.
    logging.root.addHandler(handler := logging.NullHandler())
    with suppress(ImportError):  # A GPU's machine has no Dask.
        for name in ("gateway", "scheduler", "worker"):
            import_module(f"opwire_service.cluster.{name}")
    logging.root.removeHandler(handler)
    gc.freeze()
    gc.enable()


def _serve(requests):
    """Returns only in a new process, with the request that the process was made for.

    Each command has a parent of its own, which reports its id and then its exit status.
    """
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Those parents then need no reaping.
    while True:
        request, files, *_ = socket.recv_fds(requests, _MAX_REQUEST_BYTES, 5)
        if not request:
            os._exit(0)
        if not os.fork():
            break
        for file in files:
            os.close(file)
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    reports, server, *streams = files
    if pid := os.fork():
        try:
            _write_number(reports, pid)
            _write_number(reports, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for file in (reports, *streams):
        os.close(file)
    return json.loads(request) | {"server": socket.socket(fileno=server)}


def _run(words, env, cwd, prelude, server):
    from opwire_service.__main__ import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if dask := sys.modules.get("dask"):
        dask.config.update(dask.config.config, dask.config.collect_env())
    asyncio.create_subprocess_exec = partial(_start_child, server)
    sys.argv = ["opwire", *words]
    exec(prelude, {})
    main()


if __name__ == "__main__":
    _load()
    _run(**_serve(socket.socket(fileno=int(sys.argv[1]))))
