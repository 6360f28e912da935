"""Decides when to poll for a message, since waking a sleeping core can take longer than a call."""

from time import perf_counter

_MAX_SKIPPED = 256


class Polling:
    """Polls for up to `seconds`. After a poll in vain, it skips twice as many turns as last time.

    So work that is slow, a distant peer or a busy machine spend next to no time on polling.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._until = seconds, 0.0
        self._skips_left = self._backoff = 0

    def start(self) -> bool:
        """Whether to poll in this turn."""
        if self._skips_left:
            self._skips_left -= 1
            return False
        self._until = perf_counter() + self._seconds
        return True

    def goes_on(self, has_come: bool) -> bool:
        """Whether to poll once more."""
        if perf_counter() > self._until:
            self._skips_left = self._backoff = min(2 * self._backoff + 1, _MAX_SKIPPED)
            return False
        if has_come:
            self._backoff //= 2
        return not has_come
