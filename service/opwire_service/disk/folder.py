"""A state folder: a database of records, and a file for each large blob."""

import errno
import logging
import os
import shutil
import sqlite3
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from opwire import GoneError, StorageError
from opwire_service.disk.database import FORMAT, Database, checksum
from opwire_service.disk.records import Blob, Changes, Record, new_id

logger = logging.getLogger("opwire")

T = TypeVar("T")

DATABASE = "state.sqlite"
# Larger blobs become files. SQLite writes each byte twice, but each file needs its own sync.
_MAX_ROW_BYTES = 1 << 18
_PIECE_BYTES = 1 << 26
# Deleting needs room too, so new blobs leave this much of the disk free, or an eighth of it.
_RESERVE_BYTES = 1 << 25


class StateFolder:
    """Thread-safe. Its methods block."""

    def __init__(self, path: Path) -> None:
        self.path, self._files = path, path / "blobs"
        self._old_records: deque[str] = deque()
        self._old_blobs: deque[tuple[str, bool]] = deque()

    def open(self) -> list[Record]:
        """Lock or create the folder, and return its records. On failure, nothing is deleted."""
        try:
            records = self._open()
            folder, run, was_stopped = self._database.begin_run()
            self.id, self.epoch = folder, f"{folder}-{run}"
            if not was_stopped:
                self._old_records.extend(record.id for record in records if record.is_scratch)
                records = [record for record in records if not record.is_scratch]
            self._find_unused_blobs(records)
            self._commit(())
        except (OSError, sqlite3.Error, StorageError) as error:
            raise StorageError(
                f"cannot use the state folder {self.path}: {_why_not_opened(error)}. Name another "
                "with --state-dir (OPWIRE_STATE_DIR), or pass --state-dir none to store nothing"
            ) from None
        return records

    def write(
        self, buffers: Sequence[memoryview], changes: Changes, check: Callable[[], None]
    ) -> list[Blob]:
        """Large blobs are on the disk when this returns, and small ones are added to `changes`.

        `check` raises if the writing should stop.
        """
        blobs = [Blob(new_id(), len(b), checksum(b), len(b) > _MAX_ROW_BYTES) for b in buffers]
        with self._reporting("write to"):
            if not changes.removed:  # Deleting must work on a full disk, so it may use the reserve.
                self._make_room(sum(blob.size for blob in blobs))
            if large := [pair for pair in zip(blobs, buffers, strict=True) if pair[0].is_file]:
                self._write_files(large, check)
        changes.new_blobs += blobs
        changes.small_blobs += [
            (blob.id, data) for blob, data in zip(blobs, buffers, strict=True) if not blob.is_file
        ]
        return blobs

    def read(self, blob: Blob) -> memoryview:
        with self._reporting("read from"):
            try:
                data = self._read(blob)
            except (FileNotFoundError, sqlite3.DatabaseError) as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                data = memoryview(b"")
        if checksum(data) != blob.checksum:
            place = self._files / blob.id if blob.is_file else self.path / DATABASE
            logger.error("A stored value is damaged or missing: %s", place)
            raise GoneError("its copy in the server's state folder is damaged", "damaged")
        return data

    def commit(self, group: Sequence[Changes]) -> None:
        """One transaction and one sync. Whatever has been discarded is deleted along with it."""
        with self._reporting("write to"):
            self._commit(group)

    def discard(self, record: Record) -> None:
        """Delete the record with a later commit. This does not block."""
        self._old_records.append(record.id)
        self.discard_blobs(record.blobs)

    def discard_blobs(self, blobs: Iterable[Blob]) -> None:
        """Delete each blob once nothing refers to it, since a running request may still read it."""
        for blob in blobs:
            weakref.finalize(blob, self._old_blobs.append, (blob.id, blob.is_file)).atexit = False

    @property
    def has_garbage(self) -> bool:
        return bool(self._old_records or self._old_blobs)

    def close(self, *, is_complete: bool) -> None:
        """`is_complete` says that all scratch was saved, so the next start may restore it."""
        with self._reporting("write to"):
            try:
                self._commit(())
                if is_complete:
                    self._database.end_run()
            finally:
                self._database.close()

    def _open(self) -> list[Record]:
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self._database = database = Database(self.path / DATABASE)
        if database.format > FORMAT:
            raise StorageError(
                f"expected format {FORMAT}, got {database.format}; upgrade opwire to open it"
            )
        if not database.format and self._files.exists():
            raise StorageError(f"it has a folder of blobs, but its {DATABASE} is missing or empty")
        database.open()
        self._files.mkdir(0o700, exist_ok=True)
        for folder in (self.path, self.path.parent):
            with suppress(PermissionError):  # The parent need not be ours to read.
                _sync(folder)
        return database.records()

    def _find_unused_blobs(self, records: Sequence[Record]) -> None:
        """A crash leaves the blobs of unfinished writes, and of values that were just replaced."""
        used = {blob.id for record in records for blob in record.blobs}
        files = {file.name for file in self._files.glob("[0-9a-f]" * len(new_id()))}
        self._old_blobs.extend((blob, True) for blob in files - used)
        self._old_blobs.extend((blob, False) for blob in self._database.blob_ids() - used)

    def _commit(self, group: Sequence[Changes]) -> None:
        # Blobs are taken first, so that none is deleted before the record that lists it.
        with _draining(self._old_blobs) as blobs, _draining(self._old_records) as records:
            self._database.commit(group, records, [blob for blob, is_file in blobs if not is_file])
        for blob, is_file in blobs:
            if is_file:
                with suppress(OSError):  # The commit stands, and the next start tries again.
                    (self._files / blob).unlink()

    def _make_room(self, size: int) -> None:
        def has_room() -> bool:
            total, _, free = shutil.disk_usage(self.path)
            return free - size - self._database.logged_bytes >= min(_RESERVE_BYTES, total // 8)

        if not has_room():
            self._database.shrink()
            if not has_room():
                raise OSError(errno.ENOSPC, "the disk is full")

    def _write_files(
        self, large: Sequence[tuple[Blob, memoryview]], check: Callable[[], None]
    ) -> None:
        paths = [self._files / blob.id for blob, _ in large]
        try:
            for path, (_, data) in zip(paths, large, strict=True):
                with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
                    for start in range(0, len(data), _PIECE_BYTES):
                        check()
                        file.write(data[start : start + _PIECE_BYTES])
            # Syncing only now lets the file system write them all in one go.
            for path in [*paths, self._files]:
                _sync(path)
        except BaseException:
            for path in paths:
                with suppress(OSError):
                    path.unlink()
            raise

    def _read(self, blob: Blob) -> memoryview:
        if not blob.is_file:
            return memoryview(self._database.blob(blob.id))
        data = np.empty(blob.size, np.uint8).data
        with (self._files / blob.id).open("rb") as file:
            return data[: file.readinto(data)]

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        """Turn I/O errors into StorageError. Only the log shows the folder's path."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            logger.error("Cannot %s %s: %s", action, self.path, error)
            cause = getattr(error, "strerror", error)
            raise StorageError(f"the server cannot {action} its state folder: {cause}") from None


@contextmanager
def _draining(queue: deque[T]) -> Iterator[list[T]]:
    """Empty a queue that other threads add to. An error puts everything back."""
    taken = [queue.popleft() for _ in range(len(queue))]
    try:
        yield taken
    except BaseException:
        queue.extend(taken)
        raise


def _sync(path: Path) -> None:
    is_folder = path.is_dir()
    if os.name == "posix" or not is_folder:  # Windows cannot open a folder.
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_WRONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _why_not_opened(error: Exception) -> str:
    if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
        return "another server is using it"
    if type(error) is sqlite3.DatabaseError:
        return f"{DATABASE} is damaged ({error}); restore the folder from a backup"
    return str(getattr(error, "strerror", error))
