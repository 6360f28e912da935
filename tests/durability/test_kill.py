"""The server is killed at random moments while writers run, and loses nothing that it answered."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from tests.support.scheduling import until
from tests.support.wire import BINARY, to_array, unpack

KILLS = int(os.environ.get("KILLS", 5))
# The large one is a file, and the others are rows of the database.
SIZES = {"one": 1, "some": 500, "large": 40_000}


class Writer:
    """Each step adds 1 to three tensors of its own, and to a total that all writers share."""

    def __init__(self, number):
        self.names = {f"{kind}-{number}": size for kind, size in SIZES.items()}
        self.number, self.answered = number, 0

    def step(self, http):
        names = [*self.names, "total"]
        graph = {
            "tensors": {name: {"ref": name} for name in names},
            "ops": [{"name": "add", "tensors": [n, 1], "outputs": [f"next {n}"]} for n in names],
            "fetch": [f"next {names[0]}"],
            "keep": {f"next {name}": name for name in names},
        }
        key = {"Idempotency-Key": f"{self.number}-{self.answered}"}
        reply = http.post("/v1/run", json=graph, headers=key).raise_for_status().json()
        self.answered += 1
        assert [output["data"] for output in reply["outputs"].values()] == [[self.answered]]

    def write_until_the_kill(self, http, started):
        try:
            while True:
                self.step(http)
                started.set()
        except httpx.TransportError:
            pass

    def stored_steps(self, http):
        (steps,) = {step for name in self.names for step in np.unique(fetch(http, name))}
        return steps


def fetch(http, name):
    reply = http.get(f"/v1/tensors/{name}", headers={"Accept": BINARY}).raise_for_status()
    return to_array(*unpack(reply.content))


def test_every_answered_write_is_found_whole_and_no_repeat_runs_twice(start, tmp_path):
    rng, writers = random.Random(0), [Writer(number) for number in range(6)]
    for kill in range(KILLS + 1):
        with start() as server, ThreadPoolExecutor(len(writers)) as threads:
            http = server.http
            for name, size in [("total", 1), *[n for w in writers for n in w.names.items()]]:
                if not kill:
                    http.put(f"/v1/tensors/{name}", json={"dtype": "int64", "data": [0] * size})

            stored = [writer.stored_steps(http) for writer in writers]
            assert fetch(http, "total") == sum(stored)
            for writer, steps in zip(writers, stored, strict=True):
                assert steps - writer.answered in (0, 1)
                writer.step(http)  # The one that the kill cut short, with the same key.
                assert writer.stored_steps(http) == writer.answered

            if kill == KILLS:
                until(lambda: len(list((tmp_path / "state/blobs").iterdir())) == len(writers))
                break
            started = threading.Event()
            running = [threads.submit(w.write_until_the_kill, http, started) for w in writers]
            started.wait(60)
            time.sleep(rng.uniform(0, 0.3))
            server.process.kill()
            for future in running:
                future.result()
