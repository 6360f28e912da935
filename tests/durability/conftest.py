from contextlib import contextmanager

import pytest

from tests.support.server import serving


@pytest.fixture
def start(tmp_path):
    """Starts servers, one after another, on one state folder and port. Leaving one kills it."""
    ports = []

    @contextmanager
    def started(*flags, **options):
        place = ["--state-dir", str(tmp_path / "state"), *ports]
        with serving(*place, *flags, wait=False, **options) as server:
            ports[:] = ["--port", str(server.port)]
            yield server

    return started
