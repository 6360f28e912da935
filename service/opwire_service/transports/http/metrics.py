"""Prometheus metrics, for the whole server and for each tenant. No label comes from a caller."""

from functools import cache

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

    def text(self, requests: int, running: int, **memory: int) -> bytes:
        self._depth.set(requests - running)
        self._running.set(running)
        for kind, size in memory.items():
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

    def of_server(self) -> bytes:
        service, memory = self._service, self._service.executor.memory()
        return self._whole.text(
            sum(tenant.requests for tenant in service.tenants.values()),
            self._dispatcher.compute_queue.busy,
            live=service.bodies.used + service.memory.used + memory.live_elsewhere,
            pooled=memory.pooled,
            resident=service.workspace_store.usage.used,
        )

    def of_tenant(self, name: str) -> bytes:
        service, tenant = self._service, self._service.tenants.get(name)
        return self._of_tenant(name).text(
            tenant.requests if tenant else 0,
            self._dispatcher.compute_queue.held_by(name),
            live=service.bodies.used_by(name) + service.memory.used_by(name),
            resident=tenant.store.quota.used if tenant else 0,
        )
