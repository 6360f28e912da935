"""The `opwire` command."""

import sys

from opwire import OpwireError
from opwire_service.extras import MissingExtraError, needs_extra


def main() -> None:
    try:
        with needs_extra("server"):
            from opwire_service.cli.app import app

            app(prog_name="opwire")
    except (MissingExtraError, OpwireError) as error:
        sys.exit(f"opwire: {error}")


if __name__ == "__main__":
    main()
