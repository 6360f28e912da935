"""Each tenant's figures for the models that it has called, as Triton's clients read them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opwire.core.cache import LruCache
from opwire_service.handlers.call import Call

_MODELS_PER_TENANT = 1024
_STAGES = {"queue": "queue", "compute_input": "decode", "compute_infer": "compute"}
_DURATIONS = "success", "fail", *_STAGES, "compute_output", "cache_hit", "cache_miss"


class _Figures:
    def __init__(self, workspace: str, name: str) -> None:
        self.workspace, self.name, self.last_call = workspace, name, 0.0
        self.counts: Counter[str] = Counter()
        self.nanoseconds: Counter[str] = Counter()

    def add(self, duration: str, seconds: float) -> None:
        self.counts[duration] += 1
        self.nanoseconds[duration] += max(round(seconds * 1e9), 0)


class ModelStatistics:
    def __init__(self) -> None:
        self._of_tenant: dict[str, LruCache[_Figures]]
        self._of_tenant = defaultdict(lambda: LruCache(_MODELS_PER_TENANT))

    @contextmanager
    def counting(self, call: Call) -> Iterator[None]:
        known, key = self._of_tenant[call.tenant.name], (call.workspace.name, call.name)
        figures = known.get(key) or known.put(key, _Figures(*key))
        started, seconds = time.perf_counter(), call.context.seconds
        earlier, outcome = seconds.get("decode", 0), "fail"
        try:
            yield
            outcome = "success"
            for duration, stage in _STAGES.items():
                figures.add(duration, seconds.get(stage, 0))
            figures.add("compute_output", seconds.get("store", 0))
        finally:
            figures.add(outcome, earlier + time.perf_counter() - started)
            figures.last_call = time.time()

    def called(self, call: Call) -> list[str]:
        """The names that the caller has run in its workspace."""
        known = self._of_tenant[call.tenant.name].values()
        return [figures.name for figures in known if figures.workspace == call.workspace.name]

    def of(self, call: Call, name: str) -> dict[str, Any]:
        key = call.workspace.name, name
        figures = self._of_tenant[call.tenant.name].get(key) or _Figures(*key)
        counts, nanoseconds = figures.counts, figures.nanoseconds
        return {
            "last_inference": round(1000 * figures.last_call),
            "inference_count": counts["success"],
            "execution_count": counts["success"],
            "inference_stats": {d: {"count": counts[d], "ns": nanoseconds[d]} for d in _DURATIONS},
            "batch_stats": [],
        }
