"""Counts the memory that residents use, for each tenant and in total."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from opwire import TooLargeError
from opwire_service.config.limits import Limits


class _Cache(NamedTuple):
    size: int
    clear: Callable[[], None]


class Usage:
    """The bytes that one tenant, or all tenants, use. Callers hold the store's lock."""

    def __init__(self) -> None:
        self.held = 0
        """Bytes of tensors and graphs."""
        self.reserved = 0
        """Bytes of writes that have not been applied yet."""
        self.cached = 0
        self.caches: dict[Hashable, tuple[Quota, _Cache]] = {}
        """Each cache with its owner, oldest first."""

    @property
    def used(self) -> int:
        return self.held + self.reserved + self.cached


class Quota(Usage):
    """One tenant's usage. Caches count against it, but are evicted when a write needs room."""

    def __init__(self, limits: Limits, total: Usage) -> None:
        super().__init__()
        self._limits, self._total = limits, total
        self._is_in_total = True
        self.workspaces = 0
        """How many workspaces hold something, or are about to."""

    def reserve(self, size: int, workspaces: int) -> None:
        """Claim room for a write, or raise. `release` gives the room back."""
        limits, total = self._limits, self._total
        if workspaces:
            count = self.workspaces + workspaces
            limits.check("max_workspaces", count, "the tenant would have {} workspaces")
        if size > 0:
            needed = self.held + self.reserved + size
            limits.check("max_resident_bytes", needed, "the tenant's residents would take {} bytes")
            # The message has no amount, since that would tell what other tenants use.
            if total.held + total.reserved + size > limits.max_total_resident_bytes:
                limit = limits.cite("max_total_resident_bytes")
                raise TooLargeError(f"all tenants' residents together would go past {limit}")
        self.release(-size, -workspaces)
        self._evict()

    def release(self, size: int, workspaces: int) -> None:
        self.reserved -= size
        self._total.reserved -= size
        self.workspaces -= workspaces

    def add_held(self, size: int) -> None:
        self.held += size
        self._total.held += size * self._is_in_total

    def count_in_total(self, is_counted: bool) -> None:
        """A tenant whose values are all on disk is left out of the server's total."""
        self._total.held += self.held * (is_counted - self._is_in_total)
        self._is_in_total = is_counted

    def cache(
        self, key: Hashable, size: int, clear: Callable[[], None], *, spares_others: bool = False
    ) -> None:
        """Record a cache's size. `clear` is called to evict it.

        With `spares_others`, it evicts no other tenant's cache, even if the server is full.
        """
        self.forget_cache(key)
        if size:
            for usage in (self, self._total):
                usage.caches[key] = self, _Cache(size, clear)
                usage.cached += size
            self._evict(spares_others)

    def forget_cache(self, key: Hashable) -> None:
        if key in self.caches:
            for usage in (self, self._total):
                usage.cached -= usage.caches.pop(key)[1].size

    def _evict(self, spares_others: bool = False) -> None:
        limits = self._limits
        for usage, limit in [
            (self, limits.max_resident_bytes),
            (self._total, limits.max_total_resident_bytes),
        ]:
            caches = self.caches if spares_others else usage.caches
            while caches and usage.used > limit:
                key, (owner, cache) = next(iter(caches.items()))
                cache.clear()
                owner.forget_cache(key)
