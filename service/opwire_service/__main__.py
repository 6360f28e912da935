"""The `opwire` command."""

import os
import sys


def main() -> None:
    # By default, idle OpenBLAS threads spin for 2^26 cycles on cores that requests need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    from opwire import OpwireError
    from opwire.core.extras import MissingExtraError, needs_extra

    try:
        with needs_extra("server"):
            from opwire_service.cli.app import app

            app(prog_name="opwire")
    except (MissingExtraError, OpwireError) as error:
        sys.exit(f"opwire: {error}")


if __name__ == "__main__":
    main()
