"""Generates an API key when none is configured and callers' accounts cannot be checked."""

import logging
import secrets
import socket
from pathlib import Path

from opwire import InvalidArgumentError
from opwire.clients.local_keys import local_key_file
from opwire_service.config.files import read_key
from opwire_service.config.secret_files import write_secret
from opwire_service.config.settings import ServerSettings
from opwire_service.transports.http.accounts import can_tell_accounts

logger = logging.getLogger("opwire")

_KEY_BYTES = 32


def own_key(settings: ServerSettings, listening: list[socket.socket]) -> str | None:
    if settings.api_key or settings.api_keys_file or settings.allow_anonymous:
        return None
    addresses = [own.getsockname()[:2] for own in listening]
    if settings.make_api_key:
        return _lasting_key(settings.state_folder(addresses[0][1]))
    return None if can_tell_accounts() else _key_for_this_run(addresses)


def _lasting_key(state_folder: Path | None) -> str:
    if state_folder is None:
        raise InvalidArgumentError("--make-api-key needs a --state-dir to keep the key in")
    file = state_folder / "api-key"
    if not file.exists():
        write_secret(file, secrets.token_hex(_KEY_BYTES) + "\n")
    logger.info(
        "The API key is in %s. Under Compose, read it with `docker compose exec cpu cat %s`, "
        "or with gpu or gateway in place of cpu",
        file,
        file,
    )
    return read_key(file)


def _key_for_this_run(addresses: list[tuple[str, int]]) -> str:
    """A key that is never reused: between runs, another account could take the port and get it."""
    key = secrets.token_hex(_KEY_BYTES)
    for ip, port in addresses:
        write_secret(file := local_key_file(ip, port), key + "\n")
    logger.info(
        "This system cannot tell which account is calling, so the server has made an API key. "
        "The SDK and the opwire command find it; for other clients it is in %s",
        file,
    )
    return key
