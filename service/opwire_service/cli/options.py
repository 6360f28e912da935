"""Options of the commands that call a server."""

from pathlib import Path
from typing import Annotated

import typer

Url = Annotated[str, typer.Option("--url", metavar="URL", envvar="OPWIRE_URL", help="The server.")]
ApiKey = Annotated[
    str | None, typer.Option(metavar="KEY", envvar="OPWIRE_API_KEY", help="The server's key.")
]
CaFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The certificates to trust for HTTPS.")
]
