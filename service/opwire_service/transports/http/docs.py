"""The OpenAPI page. All that it loads comes from this server, so it works with no internet."""

from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_PAGE = b"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>opwire</title>
<link rel="icon" href="/docs/assets/favicon-32x32.png">
<link rel="stylesheet" href="/docs/assets/swagger-ui.css">
<div id="page"></div>
<script src="/docs/assets/swagger-ui-bundle.js"></script>
<script src="/docs/assets/start.js"></script>
</html>
"""
_START = b'SwaggerUIBundle({url: "/openapi.json", dom_id: "#page", deepLinking: true});\n'

_HEADERS = {
    # The style sheet holds its icons as data: URLs.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _route(path: str, content: bytes, media_type: str) -> Route:
    async def send(request: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)

    return Route(path, send)


def _packaged(name: str, media_type: str) -> Route:
    content = files("fastapi_swagger.resources").joinpath(name).read_bytes()
    return _route(f"/docs/assets/{name}", content, media_type)


ROUTES = [
    _route("/docs", _PAGE, "text/html"),
    _route("/docs/assets/start.js", _START, "text/javascript"),
    _packaged("swagger-ui-bundle.js", "text/javascript"),
    _packaged("swagger-ui.css", "text/css"),
    _packaged("favicon-32x32.png", "image/png"),
]
PATHS = frozenset(route.path for route in ROUTES)
