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
        file, key = settings.api_keys_file, settings.api_key
        self._given = {key.get_secret_value(): DEFAULT_TENANT} if key else {}
        listed, faults = read_keys(file) if file else ({}, [])
        if faults:
            raise faults[0]
        self._tenants = self._digested(listed)
        self.is_required = bool(self._tenants)
        self._file = file if file and file.is_file() else None  # A pipe can be read only once.
        self._complaint = ""

    @property
    def tenants(self) -> set[str]:
        return set(self._tenants.values()) if self.is_required else {DEFAULT_TENANT}

    def owner(self, key: str) -> str | None:
        """Only digests are compared, so the time that this takes says nothing about any key."""
        return self._tenants.get(_digest(key))

    def refresh(self) -> None:
        """Follow the file. A slip on one line must not keep a revoked key alive."""
        if self._file is None:
            return
        try:
            listed, faults = read_keys(self._file)
        except OpwireError as error:
            self._complain(f"Keeping the old keys: {error}")
            return
        self._complain(f"Going on without some keys: {faults[0]}" if faults else "")
        if (tenants := self._digested(listed)) != self._tenants:
            self._tenants = tenants
            logger.info("Now using %d key(s) of %d tenant(s)", len(tenants), len(self.tenants))

    def _complain(self, complaint: str) -> None:
        if complaint and complaint != self._complaint:
            logger.error("%s", complaint)
        self._complaint = complaint

    def _digested(self, listed: dict[str, str]) -> dict[bytes, str]:
        return {_digest(key): tenant for key, tenant in (self._given | listed).items()}


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
