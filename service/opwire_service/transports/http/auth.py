"""Authentication. It uses only the headers, so it runs before any of the body is read."""

import os
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from opwire import ForbiddenError, UnauthorizedError
from opwire.core.errors import excerpt
from opwire_service.config.keyring import DEFAULT_TENANT, Keyring
from opwire_service.config.settings import ServerSettings
from opwire_service.transports.http import docs

PROBES = frozenset({"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"})
DOCS = docs.PATHS | {"/openapi.json"}


class RequireKey:
    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBES and scope["path"] not in DOCS:
            scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":
                raise UnauthorizedError(
                    "expected the header Authorization: Bearer KEY (in the SDK, api_key=)"
                )
            if (tenant := self._keyring.owner(key.strip())) is None:
                raise UnauthorizedError("the API key is wrong")
            _authenticate(scope, tenant)
        await self._app(scope, receive, send)


class RequireAccount:
    """Without a key, a server is for the account that started it, and for root."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._allowed = app, (os.geteuid(), 0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBES and scope["state"]["connection"].uid not in self._allowed:
            raise ForbiddenError(
                "this server has no key, so it admits only the account that started it; to share "
                "it, start it with --api-key, --api-keys-file or --allow-anonymous"
            )
        await self._app(scope, receive, send)


class RefuseWebPages:
    """Stops web pages in the user's browser from calling a server that has no key.

    A page on another site sends its own Origin. A page that uses DNS rebinding sends its own Host.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: tuple[str, ...]) -> None:
        self._app = app
        self._allowed = frozenset(allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBES:
            headers = Headers(scope=scope)
            self._check(headers.get("host", ""), headers.get("origin"))
            _authenticate(scope, DEFAULT_TENANT)
        await self._app(scope, receive, send)

    def _check(self, host: str, origin: str | None) -> None:
        name, port = site_of(f"//{host}")
        if name not in self._allowed and "*" not in self._allowed:
            raise ForbiddenError(
                f"Host: expected a name in --allowed-hosts (OPWIRE_ALLOWED_HOSTS), "
                f"got {excerpt(host)}; add it there, or give the server an --api-key"
            )
        if origin is not None:
            page, page_port = site_of(origin)
            if not page or page_port != port or (page != name and page not in self._allowed):
                raise ForbiddenError(f"Origin: expected this server's own, got {excerpt(origin)}")


def with_auth(app: ASGIApp, keyring: Keyring, settings: ServerSettings) -> ASGIApp:
    if keyring.is_required:
        return RequireKey(app, keyring)
    app = RefuseWebPages(app, settings.allowed_hosts)
    return app if settings.allow_anonymous else RequireAccount(app)


def _authenticate(scope: Scope, tenant: str) -> None:
    scope["state"]["context"].tenant = tenant
    scope["state"]["connection"].use(tenant)


@lru_cache(maxsize=64)
def site_of(url: str) -> tuple[str | None, int | None]:
    """The host name and port, or (None, None) if the URL has anything more."""
    try:
        parts = urlsplit(url)
        is_bare = url.endswith(parts.netloc) and "@" not in url and not parts.path
        return (parts.hostname, parts.port) if is_bare else (None, None)
    except ValueError:
        return None, None
