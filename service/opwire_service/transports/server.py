"""Runs the applications on their sockets, from warm-up to shutdown."""

import asyncio
import logging
import os
import socket
import time
from functools import partial
from importlib import import_module
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from opwire import InvalidArgumentError, OpwireError
from opwire.core.errors import Naming
from opwire.core.extras import needs_extra
from opwire_service.config.keyring import Keyring
from opwire_service.config.settings import ServerSettings
from opwire_service.runtime.executor import LocalExecutor
from opwire_service.runtime.jobs import Executor
from opwire_service.scheduling.dispatcher import AsyncDispatcher
from opwire_service.scheduling.garbage import Collector
from opwire_service.service import Service
from opwire_service.transports.http.app import create_app
from opwire_service.transports.http.connections import (
    Connection,
    ConnectionTable,
    fit_to_open_files,
)
from opwire_service.transports.http.listener import Listener, listen
from opwire_service.transports.http.metrics import Metrics
from opwire_service.transports.http.own_key import own_key
from opwire_service.transports.http.protocol import Http1

logger = logging.getLogger("opwire")

# Longer than the SDK keeps an idle connection, and than the 60 s of most load balancers.
KEEP_ALIVE_SECONDS = 75
_TICKS_PER_SECOND = 10  # uvicorn's own.
# Time for final replies to be sent: the error for a slow body, or the probes of a failed device.
_GRACE_SECONDS = 2


class Server(uvicorn.Server):
    """Listens at once, and reports ready when the kernels are warm."""

    def __init__(self, settings: ServerSettings) -> None:
        self._sockets = listen(settings.host, settings.port)
        self.port: int = self._sockets[0].getsockname()[1]
        self._grpc_sockets = _listen_for_grpc(settings)
        keyring = Keyring(settings, own_key(settings, self._sockets))
        dispatcher = AsyncDispatcher(settings.api_keys_file is not None)
        executor = self.executor = _open_executor(settings, len(keyring.tenants), dispatcher)
        self._service = Service(executor, dispatcher)
        self._keyring, self._settings = keyring, settings
        parts = self._service, Metrics(self._service, dispatcher), keyring, settings
        super().__init__(_load_config(create_app(*parts), settings))
        listener = partial(
            Listener,
            ConnectionTable(fit_to_open_files(settings.max_connections)),
            finds_accounts=not (keyring.is_required or settings.allow_anonymous),
        )
        self._listeners = [(listener(self._protocol, self.config.ssl), self._sockets)]
        if self._grpc_sockets:
            from opwire_service.transports.grpc import app, protocol

            grpc = _load_config(app.create_app(*parts), settings)
            if grpc.ssl:
                grpc.ssl.set_alpn_protocols(["h2"])
            http2 = partial(protocol.Http2, grpc.loaded_app, self.server_state, KEEP_ALIVE_SECONDS)
            self._listeners.append((listener(http2, grpc.ssl), self._grpc_sockets))
        self._exit_deadline: float | None = None
        """When work that is still running will be cancelled."""
        self.has_running_work = False
        self._collector = Collector()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if path := self._settings.state_folder(self.port):
            self._service.open_state(path)
        await super().startup(sockets=[])
        for listener, listening in self._listeners:
            listener.start(listening)
        scheme, host = "https" if self.config.ssl else "http", self._settings.host
        host = f"[{host}]" if ":" in host else host
        logger.info("opwire is running on %s://%s:%d", scheme, host, self.port)
        if self._grpc_sockets:
            logger.info("gRPC is on %s:%d", host, self._grpc_sockets[0].getsockname()[1])
        self._starting = asyncio.create_task(self._get_ready())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener, _ in self._listeners:
            listener.stop()
        await super().shutdown(sockets)
        try:
            await self._service.close_state()
        finally:
            await self.executor.stop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Start draining. New requests get 503, and a second signal cancels running work."""
        timeout = 0 if self._service.is_closing else self._settings.shutdown_seconds
        self._service.is_closing, self._exit_deadline = True, time.monotonic() + timeout

    async def on_tick(self, counter: int) -> bool:
        now, service = time.monotonic(), self._service
        if counter % _TICKS_PER_SECOND == 0:
            self._keyring.refresh()
            self._collector.collect_if_due(service.bodies.used)
            service.expire(self._keyring.tenants)
            for protocol in self._protocols():
                protocol.drop_if_stalled(now - service.limits.max_body_seconds - _GRACE_SECONDS)
        if service.executor.failure and self._exit_deadline is None:
            logger.error("Exiting: %s", service.executor.failure)
            self._exit_deadline = now + _GRACE_SECONDS
        if self._exit_deadline is not None:
            is_done = service.is_closing and not self.server_state.tasks
            if is_done or now >= self._exit_deadline:
                for protocol in self._protocols():
                    protocol.connection.cancel_requests("the server is shutting down")
                self.should_exit = True
                self.has_running_work = bool(self.server_state.tasks) or not self._starting.done()
        return await super().on_tick(counter)

    def _protocol(self, connection: Connection) -> Http1:
        return Http1(connection, config=self.config, server_state=self.server_state, app_state={})

    def _protocols(self) -> list[Any]:
        """Each is an `Http1`, a `Stream` or an `Http2`."""
        return list(self.server_state.connections)

    async def _get_ready(self) -> None:
        try:
            await self.executor.start()
        except OpwireError as error:
            self.executor.failure = error
            return
        # Otherwise each full collection would walk the compiler's objects, and stall requests.
        self._collector.freeze()
        logger.info("Ready on %(device)s: %(backend)s", await self.executor.describe())


def _listen_for_grpc(settings: ServerSettings) -> list[socket.socket]:
    if settings.grpc_port is None:
        return []
    with needs_extra("grpc"):
        import_module("h2")
    with Naming("--grpc-port"):
        return listen(settings.host, settings.grpc_port)


def _load_config(app: ASGIApp, settings: ServerSettings) -> uvicorn.Config:
    password = settings.ssl_keyfile_password
    config = uvicorn.Config(
        app,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
        ssl_keyfile_password=password.get_secret_value() if password else None,
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot use {settings.ssl_certfile} and its key: expected a PEM certificate, and "
            f"the key that matches it with its password, if it has one ({error})"
        ) from None
    return config


def _open_executor(settings: ServerSettings, tenants: int, dispatcher: AsyncDispatcher) -> Executor:
    if settings.cluster is None:
        return LocalExecutor.open(settings, tenants)
    with needs_extra("cluster"):
        from opwire_service.cluster.gateway import Cluster
    return Cluster(settings, tenants, dispatcher)


def serve(settings: ServerSettings) -> None:
    server = Server(settings)
    server.run()
    failure = server.executor.failure
    # A normal exit would wait for kernels, which cannot be interrupted.
    if server.has_running_work:
        logging.shutdown()
        os._exit(int(failure is not None))
    if failure:
        raise failure
