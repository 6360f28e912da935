"""Tensors between the executor and the state folder, a bounded amount at a time."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from opwire import OpwireError
from opwire.core.spec import Array
from opwire.wire.tensors import raw_bytes
from opwire_service.disk.committer import Committer
from opwire_service.disk.folder import StateFolder
from opwire_service.disk.records import Blob, Changes
from opwire_service.runtime.jobs import Resident
from opwire_service.runtime.transfers import Transfers
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import MAX_THREADS
from opwire_service.scheduling.fair_queue import FairQueue
from opwire_service.workspaces.entries import StoredTensor

T = TypeVar("T")
Sized = TypeVar("Sized", Resident, StoredTensor)

_THREADS = 8
_CHUNK_BYTES, _CHUNK_TENSORS = 1 << 24, 4096


class Blobs:
    def __init__(self, folder: StateFolder, committer: Committer, transfers: Transfers) -> None:
        self._folder, self._committer, self._transfers = folder, committer, transfers
        self._queue = FairQueue(_THREADS, MAX_THREADS)
        self._threads = ThreadPoolExecutor(MAX_THREADS, "opwire-disk")

    async def offload(self, work: Callable[[], T], context: RequestContext) -> T:
        """Run work that waits for the disk on a thread. Tenants take turns."""
        async with self._queue.turn(context):
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def store(
        self, residents: Sequence[Resident], changes: Changes, context: RequestContext
    ) -> list[Blob]:
        blobs: list[Blob] = []
        for chunk in _chunks(residents):
            await self._commit_if_long(changes)
            with context.child() as step:
                arrays = await self._transfers.download(chunk, step)
                write = partial(self._write, arrays, changes, step)
                blobs += await self.offload(write, step)
        return blobs

    async def load(
        self, tensors: Sequence[StoredTensor], context: RequestContext
    ) -> dict[StoredTensor, Resident | OpwireError]:
        """Load each tensor. One that cannot be read gets an error, and the others still load."""
        found: dict[StoredTensor, Resident | OpwireError] = {}
        for chunk in _chunks(tensors):
            with context.child() as step:
                arrays, errors = await self.offload(partial(self._read_all, chunk), step)
                residents = await self._transfers.upload([*arrays.values()], step) if arrays else []
            for tensor, resident in zip(arrays, residents, strict=True):
                found[tensor] = tensor.loaded = resident
            found |= errors
        return found

    async def _commit_if_long(self, changes: Changes) -> None:
        """Commit a large write's blobs early and in parts, since a commit holds up all writers."""
        rows = changes.small_blobs
        if len(rows) >= _CHUNK_TENSORS or sum(len(data) for _, data in rows) >= _CHUNK_BYTES // 2:
            changes.small_blobs = []
            if error := await asyncio.shield(self._committer.submit(Changes(small_blobs=rows))):
                raise error.copy()

    def _write(
        self, arrays: Sequence[Array], changes: Changes, context: RequestContext
    ) -> list[Blob]:
        return self._folder.write(list(map(raw_bytes, arrays)), changes, context.check)

    def _read_all(
        self, tensors: Sequence[StoredTensor]
    ) -> tuple[dict[StoredTensor, Array], dict[StoredTensor, OpwireError]]:
        arrays, errors = {}, {}
        for tensor in tensors:
            try:
                arrays[tensor] = read_array(self._folder, tensor)
            except OpwireError as error:
                errors[tensor] = error.within(tensor.title)
        return arrays, errors


def read_array(folder: StateFolder, tensor: StoredTensor) -> Array:
    return np.ndarray(tensor.shape, tensor.dtype, folder.read(tensor.blob))  # type: ignore[arg-type]


def _chunks(tensors: Sequence[Sized]) -> Iterator[list[Sized]]:
    chunk: list[Sized] = []
    size = 0
    for tensor in tensors:
        if chunk and (size + tensor.nbytes > _CHUNK_BYTES or len(chunk) == _CHUNK_TENSORS):
            yield chunk
            chunk, size = [], 0
        chunk.append(tensor)
        size += tensor.nbytes
    if chunk:
        yield chunk
