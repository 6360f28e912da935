import pytest

from tests.support.server import serving


@pytest.fixture(scope="session")
def brief():
    """A server whose leases lapse after two seconds."""
    with serving("--private-idle-seconds", "2") as server:
        yield server
