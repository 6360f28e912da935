"""Turns a request for /v1/stream into a WebSocket. It has passed the usual guards by then."""

from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response
from websockets import http11
from websockets.datastructures import Headers
from websockets.server import ServerProtocol

from opwire import ForbiddenError, MalformedRequestError
from opwire.core.errors import excerpt
from opwire_service.transports.http.auth import site_of

_HANDSHAKE_HEADERS = "connection", "sec-websocket-key", "sec-websocket-version"


def open_stream(request: Request) -> Response:
    request.app.state.service.check_open()
    # Unlike other replies, a WebSocket's can be read by a page of any origin.
    host, origins = request.headers.get("host", ""), request.headers.getlist("origin")
    for origin in origins:
        if site_of(origin)[0] is None or site_of(origin) != site_of(f"//{host}"):
            raise ForbiddenError(f"Origin: expected this server's own, got {excerpt(origin)}")
    if (offer := request.scope["state"].get("upgrade")) is None:
        raise MalformedRequestError("expected a WebSocket's handshake, with Upgrade: websocket")

    given = [
        (name, value) for name in _HANDSHAKE_HEADERS for value in request.headers.getlist(name)
    ]
    if not all(
        value.isascii() and value.isprintable() for _, value in [*given, ("", offer.protocol)]
    ):
        raise MalformedRequestError("expected a WebSocket's handshake, in printable ASCII")
    negotiation = ServerProtocol()
    reply = negotiation.accept(http11.Request("/", Headers(given, upgrade=offer.protocol)))
    if reply.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
        raise MalformedRequestError(
            f"expected a WebSocket's handshake: {negotiation.handshake_exc}"
        )
    offer.accept(reply.serialize(), request.scope)
    return Response(status_code=reply.status_code)  # Only the log and the metrics see this.
