"""What the state folder costs a write, beside a plain file that is written and synced."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import opwire
from benchmarks.report import Score, Table, ms, times
from benchmarks.servers import launch
from benchmarks.suites import Options
from benchmarks.suites.graphs import TRAINING, train_step
from benchmarks.timing import Call, interleave, turn
from opwire import ops

WRITERS, UPDATES = 16, 10


class Write(NamedTuple):
    prepare: Callable[[opwire.Client], Call]
    size: int
    """The bytes that one update stores."""
    updates: int = 1


def durability(options: Options) -> list[Score]:
    columns = "No folder", "Scratch", "Ratio", "Durable", "Ratio", "A plain write and sync"
    table = Table("Durability", "Work", *columns)
    with ExitStack() as stack:
        without = stack.enter_context(launch.opwire("--state-dir", "none"))
        server = stack.enter_context(launch.opwire())
        folder = stack.enter_context(launch.folder_on_disk())
        places = [(without, "named"), (server, None), (server, "named")]
        clients = [stack.enter_context(opwire.Client(s.url, workspace=w)) for s, w in places]
        for row in filter(options.wants, WRITES):
            write = WRITES[row]
            turns = {
                number: partial(place.turn, write.prepare(client))
                for number, ((place, _), client) in enumerate(zip(places, clients, strict=True))
            }
            with _plain_write(folder / "plain", write.size) as plain:
                turns[len(turns)] = partial(turn, plain)
                *seconds, floor = interleave(turns, options.rounds).values()
            bare, scratch, durable = (time / write.updates for time in seconds)
            cells = ms(scratch), times(scratch / bare), ms(durable), times(durable / bare)
            table.add(row, ms(bare), *cells, ms(floor))
    return []


@contextmanager
def _plain_write(path: Path, size: int) -> Iterator[Call]:
    """Overwriting a file in place is the least that a disk can be asked to do."""
    data = os.urandom(size)
    with path.open("wb") as file:

        def write() -> None:
            os.pwrite(file.fileno(), data, 0)
            os.fsync(file.fileno())

        yield write


def _training(client: opwire.Client) -> Call:
    return train_step(client, *TRAINING.draw(), **TRAINING.args, is_named=True)


def _update(client: opwire.Client, name: str = "w") -> Call:
    w = client.put(np.ones(4), name)
    return partial(client.execute, ops.ScalarReverseSubtraction(w, 1, out=w))


def _updates_at_once(client: opwire.Client) -> Call:
    updates = [_update(client, f"w{k}") for k in range(WRITERS)]

    def update_all() -> None:
        with ThreadPoolExecutor(WRITERS) as threads:
            list(threads.map(lambda update: [update() for _ in range(UPDATES)], updates))

    return update_all


WRITES = {
    "A training step": Write(_training, sum(array.nbytes for array in TRAINING.draw()[2:])),
    "A tiny update": Write(_update, 32),
    f"A tiny update, among {WRITERS} writers": Write(_updates_at_once, 32, WRITERS * UPDATES),
    "Upload 64 MiB": Write(lambda client: partial(client.put, np.ones(2**23), "large"), 2**26),
}
