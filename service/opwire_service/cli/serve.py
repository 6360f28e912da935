import logging
from typing import Annotated, Any

import typer

from opwire_service.settings import ServerSettings


def _setting(name: str, metavar: str, text: str) -> Any:
    """An option that stays None unless it is given, which leaves it to the environment."""
    default = ServerSettings.model_fields[name].default
    if metavar == "SIZE":
        default = default.human_readable()
    shown = ",".join(default) if isinstance(default, tuple) else str(default or "")
    return typer.Option(metavar=metavar, help=text, show_default=shown or False)


def serve(
    host: Annotated[str | None, _setting("host", "ADDRESS", "Where to listen.")] = None,
    port: Annotated[int | None, _setting("port", "PORT", "0 takes any free port.")] = None,
    device: Annotated[
        str | None, _setting("device", "DEVICE", "auto, cpu, cuda or cuda:N.")
    ] = None,
    api_key: Annotated[
        str | None,
        _setting("api_key", "KEY", "Require this bearer key. OPWIRE_API_KEY hides it from ps."),
    ] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback without a key.")
    ] = False,
    allowed_hosts: Annotated[
        list[str] | None,
        _setting("allowed_hosts", "NAMES", "Host names to answer to when there is no key, or *."),
    ] = None,
    max_body_bytes: Annotated[
        str | None, _setting("max_body_bytes", "SIZE", "The largest request body.")
    ] = None,
    max_json_bytes: Annotated[
        str | None, _setting("max_json_bytes", "SIZE", "The most JSON text in a request.")
    ] = None,
    max_memory_bytes: Annotated[
        str | None, _setting("max_memory_bytes", "SIZE", "The most memory for one request.")
    ] = None,
    max_batch_entries: Annotated[
        int | None, _setting("max_batch_entries", "COUNT", "The most ops in a batch.")
    ] = None,
    max_graph_nodes: Annotated[
        int | None, _setting("max_graph_nodes", "COUNT", "The most ops in a graph.")
    ] = None,
    max_resident_bytes: Annotated[
        str | None, _setting("max_resident_bytes", "SIZE", "The quota for tensors and graphs.")
    ] = None,
    private_idle_seconds: Annotated[
        int | None,
        _setting("private_idle_seconds", "SECONDS", "When an idle private workspace expires."),
    ] = None,
    named_idle_seconds: Annotated[
        int | None,
        _setting("named_idle_seconds", "SECONDS", "When an idle named one does. 0 is never."),
    ] = None,
) -> None:
    """Start the server.

    Each option is also read from the environment: --api-key from OPWIRE_API_KEY, and so on.
    """
    settings = ServerSettings.load(
        host=host,
        port=port,
        device=device,
        api_key=api_key,
        allow_anonymous=allow_anonymous or None,
        allowed_hosts=",".join(allowed_hosts) if allowed_hosts else None,
        max_body_bytes=max_body_bytes,
        max_json_bytes=max_json_bytes,
        max_memory_bytes=max_memory_bytes,
        max_batch_entries=max_batch_entries,
        max_graph_nodes=max_graph_nodes,
        max_resident_bytes=max_resident_bytes,
        private_idle_seconds=private_idle_seconds,
        named_idle_seconds=named_idle_seconds,
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)

    from opwire_service.http import server  # FastAPI is slow to import, and only this needs it.

    server.serve(settings)
