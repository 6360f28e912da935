"""A limit on the memory that all requests hold together."""

import threading
from collections import Counter

from opwire import OverloadedError
from opwire_service.config.limits import Limits
from opwire_service.scheduling.context import RequestContext

# A request that holds this little is never refused. The queue's length bounds their total.
_SMALL_BYTES = 1 << 18
_POLL_SECONDS = 0.05


class MemoryLimiter:
    """With several tenants, each gets at most half, unless a single request needs more."""

    def __init__(self, limits: Limits, setting: str, is_shared: bool) -> None:
        self._limits, self._setting, self.is_shared = limits, setting, is_shared
        self._total: int = getattr(limits, setting)
        self._by_tenant: Counter[str] = Counter()
        self._changed = threading.Condition(threading.Lock())
        self.used = 0

    def grow(self, context: RequestContext, size: int, *, may_wait: bool = False) -> None:
        """Claim more memory, or raise. To avoid deadlock, only a request holding little waits."""
        held = context.held.get(self, 0)
        self._limits.check(self._setting, held + size, "the request needs about {} bytes")
        with self._changed:
            while held + size > _SMALL_BYTES and not self._has_room(context.tenant, held, size):
                if not may_wait or held > _SMALL_BYTES:
                    limit = self._limits.cite(self._setting)
                    raise OverloadedError(f"other requests have taken too much of {limit}")
                self._changed.wait(_POLL_SECONDS)
                context.check()
            self._add(context, size)

    def shrink(self, context: RequestContext, to: int) -> None:
        if (surplus := context.held.get(self, 0) - to) > 0:
            with self._changed:
                self._add(context, -surplus)
                self._changed.notify_all()

    def holds_little(self, context: RequestContext) -> bool:
        return context.held.get(self, 0) <= _SMALL_BYTES

    def used_by(self, tenant: str) -> int:
        return self._by_tenant[tenant]

    def _has_room(self, tenant: str, held: int, size: int) -> bool:
        own = self._by_tenant[tenant]
        if own + size <= self._total // 64:  # Each tenant is guaranteed 1/64.
            return self.used + size <= self._total + self._total // 8
        is_alone = own - held <= self._total // 16
        is_fair = not self.is_shared or is_alone or own + size <= self._total // 2
        return is_fair and self.used + size <= self._total

    def _add(self, context: RequestContext, size: int) -> None:
        context.held[self] = context.held.get(self, 0) + size
        self._by_tenant[context.tenant] += size
        self.used += size
