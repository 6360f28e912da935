"""The API keys in force, and whose they are."""

import hashlib
import logging

from opwire import OpwireError
from opwire_service.config.files import read_keys
from opwire_service.config.settings import ServerSettings

logger = logging.getLogger("opwire")

DEFAULT_TENANT = "default"
"""The owner of `--api-key`, and of every request when there are no keys."""


class Keyring:
    def __init__(self, settings: ServerSettings) -> None:
        self._file = settings.api_keys_file
        key = settings.api_key
        self._given = {key.get_secret_value(): DEFAULT_TENANT} if key else {}
        self._tenants = self._read()
        self._complaint = ""

    def __bool__(self) -> bool:
        return bool(self._tenants)

    @property
    def tenants(self) -> set[str]:
        return set(self._tenants.values()) or {DEFAULT_TENANT}

    def owner(self, key: str) -> str | None:
        """Only digests are compared, so the time that this takes says nothing about any key."""
        return self._tenants.get(_digest(key))

    def refresh(self) -> None:
        """Follow the file. While it is unreadable, the keys stay as they were."""
        if self._file is None or self._file.is_fifo():  # A pipe can be read only once.
            return
        try:
            tenants, self._complaint = self._read(), ""
        except OpwireError as error:
            if error.detail != self._complaint:
                logger.error("Keeping the old keys: %s", error)
            self._complaint = error.detail
            return
        if tenants != self._tenants:
            self._tenants = tenants
            logger.info("Now using %d key(s) of %d tenant(s)", len(tenants), len(self.tenants))

    def _read(self) -> dict[bytes, str]:
        listed = read_keys(self._file) if self._file else {}
        return {_digest(key): tenant for key, tenant in (self._given | listed).items()}


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
