"""Group commit: the writes that arrive during one sync share the next."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from opwire import OpwireError, StorageError
from opwire_service.disk.folder import StateFolder
from opwire_service.disk.records import Changes
from opwire_service.logs import report_bug

Commit = asyncio.Future[OpwireError | None]
"""Resolves to None once the changes are on disk, or to the error that prevented it."""


class _Waiting(NamedTuple):
    changes: Changes
    after: Commit | None
    commit: Commit


class Committer:
    """Commits finish in the order of submission. Use it only from the event loop."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "opwire-commit")
        self._waiting: list[_Waiting] = []
        self._running: asyncio.Task[None] | None = None

    def submit(self, changes: Changes, after: Commit | None = None) -> Commit:
        """`after` is an earlier commit that this one builds on. If that fails, so does this."""
        commit: Commit = asyncio.get_running_loop().create_future()
        self._enqueue(_Waiting(changes, after, commit))
        if self._running is None:
            self._running = asyncio.create_task(self._run())
        return commit

    async def drain(self) -> None:
        await asyncio.shield(self.submit(Changes()))

    def _enqueue(self, waiting: _Waiting) -> None:
        if waiting.after and waiting.after.done() and (error := waiting.after.result()):
            waiting.commit.set_result(error)
        else:
            self._waiting.append(waiting)

    async def _run(self) -> None:
        while self._waiting:
            await self._commit_group()
        self._running = None

    async def _commit_group(self) -> None:
        group, self._waiting = self._waiting, []
        error = await asyncio.wrap_future(self._thread.submit(self._write, group))
        for waiting in group:
            waiting.commit.set_result(error)
        if error:
            later, self._waiting = self._waiting, []
            for waiting in later:
                self._enqueue(waiting)

    def _write(self, group: list[_Waiting]) -> OpwireError | None:
        try:
            self._folder.commit([waiting.changes for waiting in group])
        except StorageError as error:
            return error.copy()
        except Exception as bug:
            return report_bug(bug, "commit")
        return None
