"""Prometheus metrics. No label's value comes from a caller."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from opwire_service.service import Service
from opwire_service.sharing.pace import OnEventLoop
from opwire_service.sharing.ticket import Ticket

_STAGES = ("decode", "queue", "compute", "encode", "total")
_BUCKETS = [factor * 10.0**power for power in range(-4, 3) for factor in (1, 3)]


class Metrics:
    def __init__(self, service: Service, pace: OnEventLoop) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter("opwire_requests", "Requests", ["route", "status"], registry=registry)
        self._requests = cache(requests.labels)
        stages = Histogram(
            "opwire_stage_seconds", "Time by stage", ["stage"], registry=registry, buckets=_BUCKETS
        )
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}

        def waiting() -> int:
            return sum(tenant.requests for tenant in service.tenants.values()) - pace.computing.busy

        def live() -> int:
            return (
                service.bodies.used + service.memory.used + service.executor.memory().live_elsewhere
            )

        depth = Gauge("opwire_queue_depth", "Requests let in, but not computing", registry=registry)
        depth.set_function(waiting)
        running = Gauge("opwire_running", "Requests that are computing", registry=registry)
        running.set_function(lambda: pace.computing.busy)
        memory = Gauge("opwire_memory_bytes", "Memory by use", ["kind"], registry=registry)
        memory.labels("live").set_function(live)
        memory.labels("pooled").set_function(lambda: service.executor.memory().pooled)
        memory.labels("resident").set_function(lambda: service.warehouse.used)

    def count(self, route: str, status: int, ticket: Ticket, seconds: float) -> None:
        self._requests(route, status).inc()
        if ticket.seconds:  # Probes would drown the work's own times.
            for stage, spent in (*ticket.seconds.items(), ("total", seconds)):
                self._stages[stage].observe(spent)
