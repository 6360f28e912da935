import pytest

from tests.support.server import serving


@pytest.fixture(scope="module")
def keys_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "keys"
    path.write_text("ada:ada-1\nada:ada-2\nbob:bob-1\ncy:cy-1\n")
    return path


@pytest.fixture(scope="module")
def shared(keys_file):
    flags = "--max-queue-length", "2", "--operators", "bob"
    with serving("--api-keys-file", keys_file, *flags) as server:
        yield server
