from typing import Annotated

import typer

import opwire
from opwire_service.cli.cluster import cluster_keys, scheduler, worker
from opwire_service.cli.manage import ls, rm, status
from opwire_service.cli.models import import_model
from opwire_service.cli.ops import ops
from opwire_service.cli.run import run
from opwire_service.cli.serve import serve

# Typer's own tracebacks can show local variables, and one of those is the API key.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command(no_args_is_help=True)(worker)
app.command()(scheduler)
app.command(no_args_is_help=True)(cluster_keys)
app.command()(ops)
app.command("import", no_args_is_help=True)(import_model)
app.command()(ls)
app.command(no_args_is_help=True)(rm)
app.command()(status)
# Otherwise a tensor such as -3 would be taken for an option.
app.command(context_settings={"ignore_unknown_options": True}, no_args_is_help=True)(run)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"opwire {opwire.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run tensor ops on another machine's GPU or cores, over HTTP."""
