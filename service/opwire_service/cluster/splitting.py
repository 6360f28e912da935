"""Splits a request's jobs into groups, each of which becomes one Dask task."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from opwire.core.spec import spec_like
from opwire_service.cluster.handles import RemoteResident
from opwire_service.cluster.packing import Packed
from opwire_service.cluster.payloads import (
    Dependency,
    PackedProgram,
    RemoteJob,
    RequestInfo,
    TaskPayload,
)
from opwire_service.runtime.jobs import Job

# Work is counted in elementwise operations. Less than this is quicker than a task's overhead.
_WORK_PER_TASK = 1 << 18
_TASKS_PER_WORKER = 4
# Moving this many bytes to another worker is cheaper than a separate task.
_FREE_TO_MOVE = 1 << 20


class JobGroup:
    """The jobs of one task."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.jobs: dict[int, Job] = {}
        """The jobs, by their index in the request."""
        self.residents: dict[RemoteResident, Dependency] = {}
        self.work = self.resident_bytes = 0
        self.writes = self.is_whole = False

    @property
    def is_heavy(self) -> bool:
        return self.work >= _WORK_PER_TASK

    def add(self, index: int, job: Job) -> None:
        self.jobs[index] = job
        self.work += _work(job)
        self.writes |= bool(job.keep)
        for resident in residents_read(job):
            if resident not in self.residents:
                self.residents[resident] = Dependency(len(self.residents))
                self.resident_bytes += resident.nbytes

    def pack(self, info: RequestInfo) -> Packed[TaskPayload]:
        return Packed(TaskPayload(info, list(map(self._remote_job, self.jobs.values()))))

    def _remote_job(self, job: Job) -> RemoteJob:
        inputs = [
            spec_like(given) if name is None else self._sent(given)
            for name, given in zip(job.program.sources, job.inputs, strict=True)
        ]
        keep = [k for k in job.keep if already_resident(job, k) is None]
        return RemoteJob(PackedProgram.of(job.program), inputs, job.fetch, keep, job.is_profiled)

    def _sent(self, given: Any) -> Any:
        return self.residents[given] if type(given) is RemoteResident else given


def split(jobs: Mapping[int, Job], workers: int) -> Iterator[JobGroup]:
    """Enough groups to keep the workers busy. Jobs on different large residents are separated."""
    enough = max(_WORK_PER_TASK, sum(map(_work, jobs.values())) // (_TASKS_PER_WORKER * workers))
    group = JobGroup(0)
    for indices in _by_largest_resident(jobs):
        for index in indices:
            more = total_bytes({r for r in residents_read(jobs[index]) if r not in group.residents})
            is_apart = more and group.resident_bytes and group.resident_bytes + more > _FREE_TO_MOVE
            if group.work >= enough or is_apart:
                yield group
                group = JobGroup(group.number + 1)
            group.add(index, jobs[index])
    group.is_whole = len(group.jobs) == len(jobs)
    yield group


def residents_read(job: Job) -> list[RemoteResident]:
    pairs = zip(job.program.sources, job.inputs, strict=True)
    return [given for name, given in pairs if name is not None and type(given) is RemoteResident]


def already_resident(job: Job, output: int) -> RemoteResident | None:
    """The resident that an output is, if it is just an input. Keeping it gives it another name."""
    source = job.program.forwarded.get(output)
    given = None if source is None else job.inputs[source]
    return given if type(given) is RemoteResident else None


def total_bytes(residents: Iterable[RemoteResident]) -> int:
    return sum([resident.nbytes for resident in residents])


def _by_largest_resident(jobs: Mapping[int, Job]) -> Iterable[Sequence[int]]:
    groups = defaultdict(list)
    for index, job in jobs.items():
        groups[max(residents_read(job), key=lambda r: r.nbytes, default=None)].append(index)
    return groups.values()


def _work(job: Job) -> int:
    return PackedProgram.of(job.program).work + sum([given.size for given in job.inputs])
