"""The application on a socket."""

import gc
import logging
import socket
from concurrent.futures import Future

import uvicorn

from opwire import InternalError
from opwire_service.execution.executor import Executor
from opwire_service.http.app import create_app
from opwire_service.http.protocol import Http1
from opwire_service.pace import OnEventLoop
from opwire_service.service import Service
from opwire_service.settings import ServerSettings

logger = logging.getLogger("opwire")

# Longer than the SDK keeps an idle connection, and than the 60 s of most load balancers.
KEEP_ALIVE_SECONDS = 75
# Requests make no cycles, and Python's default would collect dozens of times in one batch.
_OBJECTS_PER_COLLECTION = 50_000
_TICKS_PER_SECOND = 10  # uvicorn's own.


class Server(uvicorn.Server):
    """Listens at once, and reports ready when the kernels are warm."""

    def __init__(self, executor: Executor, settings: ServerSettings) -> None:
        self._service = Service(executor, OnEventLoop())
        config = uvicorn.Config(
            create_app(self._service, settings),
            host=settings.host,
            port=settings.port,
            http=Http1,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._executor = executor
        self.failure: BaseException | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        logger.info("Loading the kernels. A first start compiles them, which takes a while.")
        self._executor.warm_up().add_done_callback(self._warmed)

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_SECOND == 0:
            self._service.expire()
        return await super().on_tick(counter)

    def _warmed(self, warm_up: Future[None]) -> None:
        self.failure = warm_up.exception()
        if self.failure is None:
            # Or every full collection would walk the compiler's objects, and stall all requests.
            gc.freeze()
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            backend = self._executor.backend
            logger.info("Ready on %s: %s", backend.name, backend.description)
        else:
            logger.error("The kernels failed to load", exc_info=self.failure)
            self.should_exit = True


def serve(settings: ServerSettings) -> None:
    executor = Executor.open(settings)
    server = Server(executor, settings)
    try:
        server.run()
    finally:
        executor.close()
    if server.failure:
        raise InternalError(f"the kernels failed to load: {server.failure}")
