"""Polling for a message must cost next to nothing where messages are slow."""

import itertools

import pytest

from opwire.core import polling


def polls_per_turn(waits):
    """Each message comes after so many polls, and the limit is 10."""
    policy, counts = polling.Polling(10), []
    for wait in waits:
        count = 0
        if policy.start():
            while policy.goes_on(has_come=(count := count + 1) >= wait):
                pass
        counts.append(count)
    return counts


@pytest.fixture(autouse=True)
def a_clock_that_ticks_when_read(monkeypatch):
    monkeypatch.setattr(polling, "perf_counter", itertools.count().__next__)


def test_quick_messages_are_always_polled_for():
    assert polls_per_turn([3, 1, 10]) == [3, 1, 10]


def test_slow_messages_are_polled_for_briefly_and_ever_more_rarely():
    assert polls_per_turn([99] * 7) == [11, 0, 11, 0, 0, 0, 11]
    assert polls_per_turn([99] * 2000)[-1028:].count(11) == 4


def test_polling_resumes_once_messages_are_quick_again():
    assert polls_per_turn([99] * 1000 + [2] * 300)[-10:] == [2] * 10
