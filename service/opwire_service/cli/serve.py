import gc
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer
from pydantic import ByteSize
from pydantic.fields import FieldInfo

from opwire_service import logs
from opwire_service.config.limits import Limits
from opwire_service.config.settings import ServerSettings

# Requests make no cycles. Python's default would collect dozens of times in one batch, and
# hundreds of times while the server starts.
_OBJECTS_PER_COLLECTION = 50_000
_LISTS = "allowed_hosts", "operators"
_SWITCHES = "allow_anonymous", "make_api_key"
_METAVARS = {
    "bytes": "SIZE",
    "seconds": "SECONDS",
    "file": "FILE",
    "dir": "FOLDER",
    "cluster_keys": "FOLDER",
    "hosts": "NAMES",
    "operators": "NAMES",
    "connections": "COUNT",
    "cluster": "COUNT|ADDRESS",
    "copies": "COUNT",
}


def serve(**given: Any) -> None:
    """Start the server.

    Each option is also read from the environment, and then from .env: OPWIRE_API_KEY and so on.
    """
    lists = {name: ",".join(given[name] or ()) or None for name in _LISTS}
    switches = {name: given[name] or None for name in _SWITCHES}
    settings = ServerSettings.load(**given | lists | switches)
    logs.start()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)

    # FastAPI is slow to import, and only this command needs it.
    from opwire_service.transports import server

    server.serve(settings)


def _option(name: str, field: FieldInfo) -> Parameter:
    """The flag for a setting. It defaults to None, which defers to the environment."""
    kind: Any = bool if name in _SWITCHES else list[str] | None if name in _LISTS else str | None
    is_limit = name in Limits.model_fields
    metavars = (metavar for end, metavar in _METAVARS.items() if name.endswith(end))
    metavar = next(metavars, "COUNT" if is_limit else name.rpartition("_")[2].upper())
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar="" if kind is bool else metavar,
        help=field.description,
        show_default=_shown_default(field),
        rich_help_panel="Limits" if is_limit else None,
    )
    annotation = Annotated[kind, option]
    default = False if kind is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _shown_default(field: FieldInfo) -> str | bool:
    default = field.default
    if field.json_schema_extra:
        return "by the memory"
    if isinstance(default, ByteSize):
        return default.human_readable()
    if isinstance(default, tuple):
        return ",".join(default) or False
    return default is not None and default is not False and str(default)


# Typer reads a command's options from its signature, so build one from the settings.
_options = [_option(name, field) for name, field in ServerSettings.model_fields.items()]
vars(serve)["__signature__"] = Signature(_options)
serve.__annotations__ = {option.name: option.annotation for option in _options}
