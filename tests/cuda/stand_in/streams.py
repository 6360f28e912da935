"""Streams and events. An asynchronous copy happens as late as CUDA would allow it to."""

import threading
import time
from collections import deque


class Stream:
    def __init__(self, *, non_blocking=False):
        self._queue = deque()

    def use(self):
        _thread.stream = self

    def enqueue(self, work):
        self._queue.append(work)

    def run_until(self, is_done):
        while not is_done():
            self._queue.popleft()()

    def synchronize(self):
        self.run_until(lambda: not self._queue)


class Event:
    def __init__(self, *, disable_timing=False):
        self._stream = self.reached_at = None

    def record(self):
        self._stream, self.reached_at = get_current_stream(), None
        self._stream.enqueue(lambda: setattr(self, "reached_at", time.perf_counter()))

    def synchronize(self):
        if self._stream:
            self._stream.run_until(lambda: self.reached_at is not None)


class _ThreadState(threading.local):
    stream = Stream()


_thread = _ThreadState()


def get_current_stream():
    return _thread.stream


def get_elapsed_time(start, end):
    return 1000 * (end.reached_at - start.reached_at)
