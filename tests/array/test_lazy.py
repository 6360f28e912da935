"""When arrays' work is sent, what the server keeps of it, and where errors surface."""

import gc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opwire
import opwire.array as xp
from opwire.array import _device
from opwire.ir.node import Node
from tests.support.clients import relaying
from tests.support.scheduling import until_load_is
from tests.support.server import serving

DATA = np.linspace(-1, 1, 512)


@pytest.fixture
def own(server):
    with opwire.Client(server.url) as client, xp.default_device(client):
        yield client


@pytest.fixture(scope="module")
def cramped():
    with serving("--max-resident-bytes", "300kB", wait=False) as server:
        yield server


@pytest.fixture
def relay(server):
    with relaying(server) as relay, opwire.Client(relay.url) as client, xp.default_device(client):
        yield relay


def sent(relay):
    """What the requests since the last call were for."""
    seen, relay.seen[:] = relay.seen.copy(), []
    return [
        "run" if "/run" in x.path else "register" if "/graphs" in x.path else x.method for x in seen
    ]


def test_one_request_computes_every_live_array_and_the_same_work_is_registered_once(relay):
    x = xp.asarray(DATA)
    assert sent(relay) == ["PUT"]
    for step in range(3):
        y = xp.exp(x * (step + 0.5)) + xp.asarray([step])
        y[y < 1] = 0
        total, window = xp.sum(y), y[100 * step : 100 * step + 8] + y[step]
        assert sent(relay) == []
        want = np.exp(DATA * (step + 0.5)) + step
        want[want < 1] = 0
        assert float(total) == pytest.approx(want.sum())
        np.testing.assert_allclose(window, want[100 * step :][:8] + want[step])
        assert sent(relay) == ["register"] * (step == 0) + ["run"]
        np.testing.assert_allclose(y, want)
        assert sent(relay) == ["GET"]


def test_the_same_work_is_compiled_once_though_its_results_get_new_names(portable, monkeypatch):
    from opwire_service.compiler.program import Program

    x, compiled, of_graph = xp.asarray(DATA, device=portable), [], Program.of_graph
    xp.eval(x := x * 0.5 + 7)
    monkeypatch.setattr(Program, "of_graph", lambda *args: compiled.append(1) or of_graph(*args))
    for step in range(3):
        xp.eval(x := x * step + 1)
    assert (np.asarray(x)[0], compiled) == (2 * 2 + 1, [])


def test_a_shape_that_depends_on_data_is_known_at_once(own):
    x = xp.asarray(DATA)
    assert (x[x > 0].shape, xp.nonzero(x > 0.99)[0].tolist()) == ((256,), [509, 510, 511])


def test_a_long_loop_is_sent_in_like_pieces_and_holds_flat_memory(relay, monkeypatch):
    monkeypatch.setattr(_device, "MAX_WAITING_NODES", 50)
    x, nodes = xp.asarray(DATA), []
    for step in range(600):
        x = xp.abs(-(x + 1))
        if step % 200 == 199:
            nodes.append(sum(type(found) is Node for found in gc.get_objects()))
    requests = sent(relay)
    assert 30 < requests.count("run") < 40
    assert requests.count("register") <= 2
    assert max(nodes) - min(nodes) < 100
    np.testing.assert_allclose(x, DATA + 600)
    assert len(x.device.tensors()) == 1


def test_pending_work_does_not_hoard_uploads(own, monkeypatch):
    monkeypatch.setattr(_device, "MAX_UPLOADED_BYTES", 3 * DATA.nbytes)
    total = xp.zeros(())
    for _ in range(10):
        total = total + xp.max(xp.asarray(DATA))
        assert len(own.tensors()) <= 4
    assert float(total) == 10


def test_a_dropped_array_is_freed_with_no_garbage_collection(own):
    gc.disable()
    try:
        x = xp.asarray(DATA)
        y, view = x + 1, x[1:]
        del x
        xp.eval(y)
        assert len(own.tensors()) == 2
        del y, view
        assert own.tensors() == {}
    finally:
        gc.enable()


def test_an_error_on_values_names_its_line_and_harms_only_what_depends_on_it(own):
    x = xp.asarray(DATA)
    bad, line = xp.take(x, xp.asarray([1, 600])) * 2, sys._getframe().f_lineno
    dependent, good = bad + 1, x + 1
    assert float(good[0]) == 0
    later, fine = xp.sum(dependent), good * 2
    for harmed in bad, dependent, later, bad[0]:
        for read in np.asarray, xp.eval:
            with pytest.raises(
                opwire.InvalidArgumentError, match=rf"600.*test_lazy.py, line {line}\)"
            ):
                read(harmed)
    assert float(fine[-1]) == 4
    assert "600 is outside" in repr(bad)


def test_an_array_that_is_too_large_harms_no_other(own):
    x = xp.asarray(DATA)
    huge, small = xp.exp(xp.broadcast_to(x, (2**34, 512))), x + 1
    assert float(small[0]) == 0
    with pytest.raises(opwire.TooLargeError):
        xp.eval(huge)
    assert float(huge.shape[0] * small[-1]) == 2**35


@pytest.mark.one_process
def test_a_full_quota_is_relieved_of_registered_graphs_and_of_uploads_that_only_work_holds(cramped):
    with opwire.Client(cramped.url) as client:
        total = xp.zeros((), device=client)
        for _ in range(10):
            total = total + xp.sum(xp.asarray(np.ones(10_000), device=client))
        for length in range(1, 30):
            assert float(xp.sum(xp.ones(length, device=client)) + total) == 100_000 + length


def test_threads_share_a_client_its_default_and_its_pending_arrays(own):
    shared = xp.asarray(DATA) + 1

    def total(k):
        return [float(xp.sum(shared * xp.asarray(k + step))) for step in range(5)]

    with ThreadPoolExecutor(4) as pool:
        totals = [*pool.map(total, range(8))]
    np.testing.assert_allclose(totals, 512.0 * np.add.outer(range(8), range(5)), atol=1e-9)
    assert shared._waiting() is None


def test_threads_lose_none_of_their_writes_and_share_no_draw(portable):
    x, rng = xp.zeros((4, 40), device=portable), xp.random.default_rng(0, device=portable)
    mark = opwire.jit(lambda row: row.fill(4))

    def write(k):
        x[0, k] = 1
        x[1, k : k + 1] += 2
        xp.put(x, 80 + k, 3)
        mark(x[3, k : k + 1])
        return x[:, k], rng.random()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            columns, draws = zip(*pool.map(write, range(40)), strict=True)
    finally:
        sys.setswitchinterval(interval)
    assert x.T.tolist() == xp.stack(columns).tolist() == [[1, 2, 3, 4]] * 40
    assert len(set(xp.stack(draws).tolist())) == 40


@pytest.mark.one_process
def test_ctrl_c_cancels_the_work_and_later_reads_do_not_resume_it(cramped):
    def interrupt():
        until_load_is(cramped, 1, 0)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with opwire.Client(cramped.url) as client:
        x = xp.asarray(DATA, device=client)
        long = x[:, None] * x
        for _ in range(500):
            long = xp.sort(long, axis=0).T
        long = xp.sum(long)
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            xp.eval(long)
        until_load_is(cramped, 0, 0)
        assert float(x[0] * 2) == -2
        assert long._waiting() is not None
