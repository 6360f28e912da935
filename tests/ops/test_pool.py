"""What the pool does with blocks past its limits."""

import numpy as np
import psutil
import pytest

from opwire_kernels import pool

MIB = 1 << 20


@pytest.mark.parametrize("limit", [0, 24 * MIB])
def test_they_go_back_to_the_system_and_their_neighbours_stay_whole(monkeypatch, limit):
    monkeypatch.setattr(pool, "max_idle_bytes", limit)
    pool.keep_temporaries()
    arrays = [pool.empty((12 * MIB,), "uint8") for _ in range(16)]
    for k in range(16):
        arrays[k].fill(k + 1)
    before = psutil.Process().memory_info().rss
    del arrays[::2]  # Those between them keep glibc from shrinking its heap.
    assert before - psutil.Process().memory_info().rss > 90 * MIB - limit
    assert [(x.min(), x.max()) for x in arrays] == [(k, k) for k in np.arange(2, 17, 2)]


def test_so_do_those_past_the_number_that_it_keeps(monkeypatch):
    monkeypatch.setattr(pool, "_MAX_IDLE_BLOCKS", 64)
    pool.keep_temporaries()
    arrays = [pool.empty((MIB,), "uint8") for _ in range(2 * (64 + 128))]
    for k in range(len(arrays)):
        arrays[k].fill(1)
    before = psutil.Process().memory_info().rss
    del arrays[::2]
    assert before - psutil.Process().memory_info().rss > 120 * MIB


def test_the_many_blocks_of_a_training_step_serve_the_next(monkeypatch):
    monkeypatch.setattr(pool, "max_idle_bytes", 1 << 30)

    def step():
        arrays = [pool.empty((pool.POOLED_FROM << k % 3,), "uint8") for k in range(300)]
        assert len({x.ctypes.data for x in arrays}) == 300
        return sum(x.nbytes for x in arrays), pool.idle_bytes()

    size, _ = step()
    before = pool.idle_bytes()
    assert before - step()[1] == size
