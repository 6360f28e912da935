"""The real command, on a stand-in GPU on which some functions raise CuPy's own errors."""

import threading
from functools import partial

from cupy.cuda.runtime import CUDARuntimeError

from opwire_service.__main__ import main
from opwire_service.runtime import executor
from tests.cuda.stand_in.streams import Stream
from tests.support.backends import without_a_gpu

NO_MEMORY, BAD_VALUE, ILLEGAL_ADDRESS = 2, 1, 700


def failing(status):
    def fail(*args):
        raise CUDARuntimeError(status)

    return fail


def fault_later(x):
    """As on a GPU, the launch succeeds, and every wait after it fails."""
    Stream.synchronize = failing(ILLEGAL_ADDRESS)
    return x


def hold_the_last_stream(backend, x):
    """The next request needs another worker thread, which cannot get a stream."""
    backend.xp.cuda.Stream = lambda **options: failing(NO_MEMORY)()
    print("Holding a worker", flush=True)
    threading.Event().wait(60)


def warm_up_and_plant_faults(backend, warm_up):
    warm_up()
    backend.xp.abs = backend.xp.absolute = failing(NO_MEMORY)
    backend.xp.sign = failing(BAD_VALUE)
    backend.xp.tanh = fault_later
    backend.xp.arctan = partial(hold_the_last_stream, backend)


if __name__ == "__main__":
    backend = without_a_gpu(tuned={})
    backend.warm_up = partial(warm_up_and_plant_faults, backend, backend.warm_up)
    executor.open_backend = lambda device: backend
    main()
