import secrets
from contextlib import ExitStack, contextmanager

import pytest

import opwire
from tests.support.server import serving

KEYS = {"ann": "key-of-ann", "bob": "key-of-bob", "cy": "key-of-cy"}


def write_keys(path, *tenants):
    path.write_text("".join(f"{tenant}:{KEYS[tenant]}\n" for tenant in tenants))
    return path


def as_tenant(name):
    return {"Authorization": f"Bearer {KEYS[name]}"}


@contextmanager
def clients_of(server, *tenants):
    with ExitStack() as stack:
        yield [stack.enter_context(opwire.Client(server.url, api_key=KEYS[t])) for t in tenants]


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """A server with three tenants."""
    keys = write_keys(tmp_path_factory.mktemp("team") / "keys", *KEYS)
    with serving("--api-keys-file", keys, "--grpc-port", "0") as server:
        yield server


@pytest.fixture
def name():
    return secrets.token_hex(8)
