"""The API keys in force, whose they are, and which tenants are operators."""

import hashlib
import logging
import os

from opwire import InvalidArgumentError, OpwireError
from opwire_service.config.files import read_keys
from opwire_service.config.mounts import MountedFile
from opwire_service.config.settings import ServerSettings

logger = logging.getLogger("opwire")

DEFAULT_TENANT = "default"
"""The owner of `--api-key`, and of every request when there are no keys."""


class Keyring:
    def __init__(self, settings: ServerSettings, own_key: str | None = None) -> None:
        """`own_key` is a key that the server generated because the settings have none."""
        file = settings.api_keys_file
        if file and os.path.isdir(file):  # noqa: PTH112  Path.is_dir may raise.
            file /= "keys"
        key = settings.api_key.get_secret_value() if settings.api_key else own_key
        self._given = {key: DEFAULT_TENANT} if key else {}
        listed, faults = read_keys(file) if file else ({}, [])
        if faults:
            raise faults[0]
        self._tenants = self._by_digest(listed)
        self.is_required = bool(self._tenants)
        self._file = file if file and file.is_file() else None  # A pipe can be read only once.
        self._mount = MountedFile.at(self._file) if self._file else None
        self._last_logged, self._was_unreadable = "", False
        self._operators, self._all_seen = frozenset(settings.operators), self.tenants
        if unknown := sorted(self._operators - self.tenants):
            logger.warning("--operators names a tenant that has no key: %s", ", ".join(unknown))

    @property
    def tenants(self) -> set[str]:
        return set(self._tenants.values()) if self.is_required else {DEFAULT_TENANT}

    def owner(self, key: str) -> str | None:
        """Only digests are compared, so the time that this takes says nothing about any key."""
        return self._tenants.get(_digest(key))

    def is_operator(self, tenant: str) -> bool:
        """The only tenant is an operator, unless others have existed: metrics still count them."""
        return tenant in self._operators or self._all_seen == {tenant}

    def refresh(self) -> None:
        """Reload the keys file. A revoked key must stop working even if the file is invalid."""
        if self._file is None:
            return
        try:
            if self._mount and self._mount.is_replaced():
                raise InvalidArgumentError(
                    f"{self._file}: it was replaced outside this container, which still sees the "
                    "old file; restart the container, or mount the file's folder instead"
                )
            listed, faults = read_keys(self._file)
        except OpwireError as error:
            if not self._was_unreadable:  # An editor may be between removing and writing it.
                self._was_unreadable = True
                return
            listed, faults = {}, [error]
        else:
            self._was_unreadable = False
        self._log_once(f"Going on without some keys: {faults[0]}" if faults else "")
        if (tenants := self._by_digest(listed)) != self._tenants:
            self._tenants = tenants
            self._all_seen |= self.tenants
            logger.info("Now using %d key(s) of %d tenant(s)", len(tenants), len(self.tenants))

    def _log_once(self, message: str) -> None:
        if message and message != self._last_logged:
            logger.error("%s", message)
        self._last_logged = message

    def _by_digest(self, listed: dict[str, str]) -> dict[bytes, str]:
        return {_digest(key): tenant for key, tenant in (self._given | listed).items()}


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
