"""When a request is sent again, and after how long."""

import random
import time

DEFAULT_RETRY_SECONDS = 30.0
# A write's key makes a repeat safe only while the server remembers it: by default, twice this.
REPEATABLE_SECONDS = 300.0
# A server that has never answered is more likely a wrong address than one that is restarting.
_FOR_A_STRANGER = 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Retries:
    """One request's pauses. They are random, so that clients do not all come back at once."""

    def __init__(self, seconds: float, *, has_met: bool) -> None:
        self._started, self._ceiling = time.monotonic(), _FIRST_PAUSE
        self._cut_off_at: float | None = None
        self._when_busy = seconds
        self._when_cut_off = seconds if has_met else min(seconds, _FOR_A_STRANGER)

    def after_no_answer(self) -> float | None:
        """The seconds to pause for, or None to give up."""
        self._cut_off_at = self._cut_off_at or time.monotonic()
        return self._pause(0, self._cut_off_at + self._when_cut_off)

    def after_refusal(self, retry_after: float) -> float | None:
        """For a 503, which means that nothing was done."""
        return self._pause(retry_after, self._started + self._when_busy)

    def _pause(self, least: float, end: float) -> float | None:
        pause = least + random.uniform(0, self._ceiling + least)
        self._ceiling = min(2 * self._ceiling, _LONGEST_PAUSE)
        left = end - time.monotonic()
        return min(pause, left) if least < left else None
