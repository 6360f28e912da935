"""Training through the SDK while the server restarts."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import opwire
from opwire import GoneError, Graph
from tests.support.clients import relaying


def add_one(client, n):
    client.run(updates={n: n + 1})


def trained(client, initial=0):
    add_one(client, n := Graph().variable("n", initial))
    return n


def lose_next_reply(relay):
    """Gives two events: the next run has landed, and the relay may hang up on its caller."""
    has_landed, may_hang_up = threading.Event(), threading.Event()

    def spoils(seen):
        if has_landed.is_set() or not seen.path.endswith("/run"):
            return False
        has_landed.set()
        return may_hang_up.wait(300)

    relay.spoils = spoils
    return has_landed, may_hang_up


@pytest.mark.parametrize("is_orderly", [True, False])
def test_an_update_whose_reply_is_lost_in_a_restart_is_applied_once(start, is_orderly):
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(2))
        with start() as server:
            relay = stack.enter_context(relaying(server))
            cut_off = opwire.Client(relay.url, workspace="team")
            waiting = opwire.Client(server.url, retry_seconds=300)
            closing = opwire.Client(server.url, retry_seconds=0)
            # An unnamed variable is scratch, which only an orderly stop keeps.
            unanswered = trained(cut_off, 0 if is_orderly else cut_off.put(0, "n"))
            delayed, left_behind = trained(waiting), trained(closing)
            has_landed, may_hang_up = lose_next_reply(relay)
            stack.callback(may_hang_up.set)
            repeated = threads.submit(add_one, cut_off, unanswered)
            assert has_landed.wait(300)
            if is_orderly:
                server.process.terminate()
                assert server.process.wait(120) == 0
        sent_while_down = threads.submit(add_one, waiting, delayed)
        closing.close()

        with start() as relay.server, cut_off, waiting:
            may_hang_up.set()
            repeated.result()
            assert cut_off.run(unanswered) == 2
            add_one(cut_off, unanswered)
            assert copy.deepcopy(unanswered).value == 3
            if is_orderly:
                sent_while_down.result()
                assert [waiting.run(delayed), waiting.run(left_behind)] == [2, 1]
                return
            assert isinstance(sent_while_down.exception(), GoneError)
            for lost in delayed, left_behind:
                for read in waiting.run, copy.deepcopy:
                    with pytest.raises(GoneError, match="restarted"):
                        read(lost)
