"""Prometheus metrics, for the whole server and for each tenant. No label comes from a caller."""

from functools import cache
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import AsyncDispatcher
from opwire_service.service import Service
from opwire_service.transports.http.statistics import ModelStatistics

_STAGES = ("decode", "queue", "compute", "store", "encode", "total")
_BUCKETS = [factor * 10.0**power for power in range(-4, 3) for factor in (1, 3)]


class _MetricSet:
    """The metrics of the whole server, or of one tenant. Gauges are set when it is read."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        requests = Counter("opwire_requests", "Requests", ["route", "status"], registry=registry)
        self._requests = cache(requests.labels)
        stages = Histogram(
            "opwire_stage_seconds", "Time by stage", ["stage"], registry=registry, buckets=_BUCKETS
        )
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}
        self._depth = Gauge(
            "opwire_queue_depth", "Requests let in, but not computing", registry=registry
        )
        self._running = Gauge("opwire_running", "Requests that are computing", registry=registry)
        self._memory = Gauge("opwire_memory_bytes", "Memory by use", ["kind"], registry=registry)

    def count(self, route: str, status: int, context: RequestContext, seconds: float) -> None:
        self._requests(route, status).inc()
        if context.seconds:  # Leave out probes, which would swamp the real work's times.
            for stage, spent in (*context.seconds.items(), ("total", seconds)):
                self._stages[stage].observe(spent)

    def text(self, running: int, waiting: int, memory_bytes: dict[str, int]) -> bytes:
        self._depth.set(waiting)
        self._running.set(running)
        for kind, size in memory_bytes.items():
            self._memory.labels(kind).set(size)
        return generate_latest(self.registry)


class Metrics:
    def __init__(self, service: Service, dispatcher: AsyncDispatcher) -> None:
        self._service, self._dispatcher = service, dispatcher
        self._whole = _MetricSet()
        ProcessCollector(registry=self._whole.registry)
        self._of_tenant = cache(lambda name: _MetricSet())
        self.models = ModelStatistics()

    def count(self, route: str, status: int, context: RequestContext, seconds: float) -> None:
        self._whole.count(route, status, context, seconds)
        if context.tenant and self._dispatcher.is_shared:
            self._of_tenant(context.tenant).count(route, status, context, seconds)

    def text(self, tenant: str | None) -> bytes:
        return (self._of_tenant(tenant) if tenant else self._whole).text(**self.load(tenant))

    def load(self, name: str | None) -> dict[str, Any]:
        """The requests and the memory of one tenant, or with None of the whole server."""
        service, queue = self._service, self._dispatcher.compute_queue
        if name is None:
            requests, running = sum(t.requests for t in service.tenants.values()), queue.busy
            elsewhere = service.executor.memory()
            memory = {
                "live": service.bodies.used + service.memory.used + elsewhere.live_elsewhere,
                "pooled": elsewhere.pooled,
                "resident": service.workspace_store.usage.used,
            }
        else:
            tenant = service.tenants.get(name)
            requests, running = tenant.requests if tenant else 0, queue.held_by(name)
            memory = {
                "live": service.bodies.used_by(name) + service.memory.used_by(name),
                "resident": tenant.store.quota.used if tenant else 0,
            }
        return {"running": running, "waiting": requests - running, "memory_bytes": memory}
