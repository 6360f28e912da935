"""How generated kernels are kept on disk, and shared among threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opwire_kernels.cpu import flags
from opwire_kernels.cpu.codegen import disk_cache, jit, parallel, target
from opwire_kernels.cpu.codegen.control import loop
from opwire_kernels.cpu.codegen.vector import FLOAT32

pytestmark = pytest.mark.skipif(not target.IS_SUPPORTED, reason="this CPU interprets every program")


def multiplying(factor):
    task = parallel.Task.new()
    for item in loop(task.stop, task.start):
        place = task.array(0) + item * 4
        place.store(place.load(FLOAT32) * factor)
    return task.source()


def multiply(code, x):
    return parallel.spread(code, x.size, 1 << 12, (x,))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "FOLDER", tmp_path / "generated")
    return tmp_path / "generated"


def test_code_on_disk_is_not_compiled_again_unless_it_is_damaged(folder, monkeypatch):
    compiled, real = [], jit._object_code
    monkeypatch.setattr(jit, "_object_code", lambda *args: compiled.append(args) or real(*args))
    jit.Compiled(multiplying(2))
    jit.Compiled(multiplying(2))
    assert (len(compiled), folder.stat().st_mode & 0o77) == (1, 0)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    code = jit.Compiled(multiplying(2))
    assert len(compiled) == 2
    multiply(code, x := np.ones(1, np.float32))
    assert x[0] == 2


def test_the_least_recently_used_files_are_deleted(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_FILES", 3)
    monkeypatch.setattr(disk_cache, "_WRITES_PER_EVICTION", 1)
    for age, key in enumerate("abc"):
        disk_cache.write(key, key.encode())
        os.utime(disk_cache._path(key), (age, age))
    disk_cache.read("a")
    disk_cache.write("d", b"d")
    assert [*map(disk_cache.read, "abcd")] == [b"a", None, b"c", b"d"]


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    folder.write_text("not a folder")
    multiply(jit.Compiled(multiplying(3)), x := np.ones(1, np.float32))
    assert x[0] == 3


def test_each_item_is_done_once_however_many_threads_call():
    code = jit.compiled(multiplying, -1)

    def work(size):
        x = np.arange(size, dtype=np.float32)
        for _ in range(301):
            multiply(code, x)
        return (x == -np.arange(size)).all()

    with ThreadPoolExecutor(12) as threads:
        assert all(threads.map(work, range(1, 24_000, 1000)))


@pytest.mark.parametrize("place", [0, -1])
def test_an_overflow_on_any_thread_reaches_the_caller(place):
    code, x = jit.compiled(multiplying, 2), np.ones(100_000, np.float32)
    assert not multiply(code, x) & flags.OVERFLOW
    x[place] = 3e38
    assert multiply(code, x) & flags.OVERFLOW
