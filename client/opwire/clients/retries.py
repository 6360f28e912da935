"""When a request is sent again, and after how long."""

import random
import time

DEFAULT_RETRY_SECONDS = 30.0
# Retrying a write is safe only while the server remembers its idempotency key. By default that is
# twice this long.
REPEATABLE_SECONDS = 300.0
# A server that has never answered is more likely a wrong address than one that is restarting.
_FIRST_CONTACT_SECONDS = 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Retries:
    """Exponential backoff for one request, with jitter so that clients do not retry together."""

    def __init__(self, seconds: float, *, has_connected: bool) -> None:
        self._started, self._ceiling = time.monotonic(), _FIRST_PAUSE
        self._disconnected_at: float | None = None
        self._busy_seconds = seconds
        self._disconnected_seconds = (
            seconds if has_connected else min(seconds, _FIRST_CONTACT_SECONDS)
        )

    def after_no_answer(self) -> float | None:
        """The seconds to pause for, or None to give up."""
        self._disconnected_at = self._disconnected_at or time.monotonic()
        return self._pause(0, self._disconnected_at + self._disconnected_seconds)

    def after_refusal(self, retry_after: float) -> float | None:
        """The same for a 503, which means that the server did nothing."""
        return self._pause(retry_after, self._started + self._busy_seconds)

    def _pause(self, least: float, end: float) -> float | None:
        pause = least + random.uniform(0, self._ceiling + least)
        self._ceiling = min(2 * self._ceiling, _LONGEST_PAUSE)
        left = end - time.monotonic()
        return min(pause, left) if least < left else None
