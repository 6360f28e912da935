"""The SQLite file of records and small blobs."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson
import xxhash

from opwire_service.disk.records import Address, Blob, Changes, Record, new_id

FORMAT = 1

_SCHEMA = f"""
CREATE TABLE folder (id TEXT NOT NULL, run TEXT NOT NULL, is_stopped INTEGER NOT NULL);
CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE records (
    id TEXT PRIMARY KEY,
    address BLOB NOT NULL UNIQUE,
    body BLOB NOT NULL,
    checksum TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
"""
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 4194304;
"""


def checksum(data: bytes | memoryview) -> str:
    return xxhash.xxh3_64_hexdigest(data)


class Database:
    """Thread-safe. It locks the file against other servers until it is closed."""

    def __init__(self, path: Path) -> None:
        path.touch(0o600)
        self._lock, self._log = threading.Lock(), Path(f"{path}-wal")
        self._sql = sqlite3.connect(path, timeout=1, check_same_thread=False)
        self._sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        self.format: int = self._sql.execute("PRAGMA user_version").fetchone()[0]
        """0 for a new file."""

    def open(self) -> None:
        if not self.format:
            self._sql.execute("PRAGMA auto_vacuum = FULL")
        self._sql.executescript(_SETTINGS)
        if not self.format:
            first_row = f"INSERT INTO folder VALUES ('{new_id()[:8]}', '', 0);"
            self._sql.executescript(f"BEGIN; {_SCHEMA} {first_row} COMMIT;")

    def begin_run(self) -> tuple[str, str, bool]:
        """The folder's id, an id that changes after a crash, and whether it closed cleanly."""
        with self._sql as sql:
            if not (row := sql.execute("SELECT id, run, is_stopped FROM folder").fetchone()):
                raise sqlite3.DatabaseError("the table `folder` is empty")
            folder, run, was_stopped = row
            run = run if was_stopped else new_id()[:16]
            sql.execute("UPDATE folder SET run = ?, is_stopped = 0", [run])
        return folder, run, bool(was_stopped)

    def end_run(self) -> None:
        with self._lock, self._sql as sql:
            sql.execute("UPDATE folder SET is_stopped = 1")

    def records(self) -> list[Record]:
        rows = self._sql.execute("SELECT id, address, body, checksum FROM records ORDER BY rowid")
        return [_read(*row) for row in rows]

    def blob_ids(self) -> set[str]:
        return {blob for (blob,) in self._sql.execute("SELECT id FROM blobs")}

    def blob(self, blob: str) -> bytes:
        """The blob's bytes, or b"" if it is missing."""
        with self._lock:
            row = self._sql.execute("SELECT data FROM blobs WHERE id = ?", [blob]).fetchone()
        return row[0] if row and isinstance(row[0], bytes) else b""

    def commit(
        self, group: Sequence[Changes], old_records: Iterable[str], old_blobs: Iterable[str]
    ) -> None:
        with self._lock, self._sql as sql:
            sql.executemany("DELETE FROM blobs WHERE id = ?", zip(old_blobs))
            for changes in group:
                removed = zip(map(_address, changes.removed))
                sql.executemany("DELETE FROM records WHERE address = ?", removed)
                sql.executemany("INSERT INTO blobs VALUES (?, ?)", changes.small_blobs)
                sql.executemany(
                    "REPLACE INTO records VALUES (?, ?, ?, ?)", map(_row, changes.records)
                )
            # Last, since a record may be discarded while its own commit still waits.
            sql.executemany("DELETE FROM records WHERE id = ?", zip(old_records))

    @property
    def logged_bytes(self) -> int:
        """The size of the write-ahead log. Checkpointing it may take as much space again."""
        return self._log.stat().st_size

    def shrink(self) -> None:
        """Return the space of the write-ahead log and of deleted rows to the file system."""
        with self._lock:
            self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._sql.close()


def _address(address: Address) -> bytes:
    return orjson.dumps(list(address))


def _row(record: Record) -> tuple[str, bytes, bytes, str]:
    address = _address(record.address)
    body = orjson.dumps(
        {"details": record.details, "blobs": record.blobs, "is_scratch": record.is_scratch}
    )
    return record.id, address, body, checksum(address + body)


def _read(record: str, address: Any, body: Any, expected: str) -> Record:
    if not (type(address) is type(body) is bytes and checksum(address + body) == expected):
        raise sqlite3.DatabaseError("a record does not match its checksum")
    fields = orjson.loads(body)
    fields["blobs"] = [Blob(**blob) for blob in fields["blobs"]]
    return Record(Address(*orjson.loads(address)), **fields, id=record)
