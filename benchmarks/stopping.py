"""How long each op can take to stop: `python -m benchmarks.stopping [SIDE] [DTYPE] [OP ...]`

A cancellation may come at any moment, so the figure is the longest stretch between two looks at the
request's context, in one core's CPU time. An op that is still running after a while is cancelled.
"""

import argparse
import gc
import time

from benchmarks.sweep import pairs
from opwire import DeadlineExceededError, Op, OpwireError
from opwire.clients.transport import run_to_end
from opwire_kernels import isolation
from opwire_kernels.cpu import threads
from opwire_service.compiler.program import Program
from opwire_service.config.settings import ExecutorSettings
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.jobs import Job
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.scheduling.context import RequestContext
from opwire_service.scheduling.dispatcher import BlockingDispatcher


class TimedContext(RequestContext):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._deadline, self._last = time.monotonic() + seconds, time.thread_time()
        self.longest, self.bytes = 0.0, 0

    def __getattribute__(self, name: str) -> object:
        if name == "error":
            self.look()
        return super().__getattribute__(name)

    def look(self) -> None:
        now = time.thread_time()
        self.longest, self._last = max(self.longest, now - self._last), now
        self.bytes = max(self.bytes, sum(self.held.values()))
        if time.monotonic() > self._deadline:
            self.error = DeadlineExceededError("cancelled")


def measure(executor: LocalExecutor, op: Op, seconds: float) -> tuple[float, int, str]:
    """The longest stretch, the memory that was admitted, and how the op ended."""
    program, limits = Program.of_op(op.typed), executor.limits
    job = Job(program, [*op.tensors.values()], range(op.num_outputs), [])
    with TimedContext(seconds) as context:
        reservation = Reservation(limits, WorkMemory(limits, is_shared=False), context, 0)
        (outcome,) = run_to_end(executor.submit([job], BlockingDispatcher(), reservation)).outcomes
    return context.longest, context.bytes, outcome.code if isinstance(outcome, OpwireError) else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stopping")
    parser.add_argument("side", nargs="?", type=int, default=4096)
    parser.add_argument("dtype", nargs="?", default="float32")
    parser.add_argument("ops", nargs="*", help="all of them by default")
    parser.add_argument("--seconds", type=float, default=3, help="when an op is cancelled")
    options = parser.parse_args()
    threads.CORES = 1
    executor = LocalExecutor.open(ExecutorSettings.load(device="cpu"))
    executor.backend.warm_up()
    isolation.is_wanted = True
    gc.freeze()
    print("seconds      MiB  op")
    for op, _ in pairs(options.side, options.dtype):
        if op.op_name in options.ops or not options.ops:
            longest, size, ending = measure(executor, op, options.seconds)
            print(f"{longest:7.3f} {size >> 20:8}  {op.op_name} {ending}", flush=True)


if __name__ == "__main__":
    main()
