"""Settings, from arguments first and then from `OPWIRE_*` variables."""

import ipaddress
import re
from typing import Annotated, Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from opwire import InvalidArgumentError
from opwire.clients.protocol import checked_key
from opwire.errors import mismatch
from opwire_service.limits import Limits

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class ExecutorSettings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="OPWIRE_", env_ignore_empty=True)

    device: str = "auto"

    @classmethod
    def load(cls, **given: Any) -> Self:
        """None leaves a setting to the environment. Errors never quote a value: it may be a key."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            places = [f"{name} (OPWIRE_{str(name).upper()})" for name in error["loc"][:1]]
            message = error["msg"].removeprefix("Value error, ")
            raise InvalidArgumentError(": ".join([*places, message])) from None

    @field_validator("device")
    @classmethod
    def _check_device(cls, given: str) -> str:
        device = given.strip().lower()
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", device):
            raise mismatch("auto, cpu, cuda or cuda:N", given)
        return device


class ServerSettings(ExecutorSettings):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    api_key: SecretStr | None = None
    allow_anonymous: bool = False
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = LOOPBACK_NAMES

    @field_validator("api_key")
    @classmethod
    def _check_key(cls, given: SecretStr | None) -> SecretStr | None:
        return None if given is None else SecretStr(checked_key(given.get_secret_value()))

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, given: Any) -> tuple[str, ...]:
        names = given.replace(",", " ").split() if isinstance(given, str) else given
        hosts = tuple(name.strip("[]").lower() for name in names)
        for host in hosts:
            if "/" in host or host.count(":") == 1 or ("*" in host and host != "*"):
                raise mismatch("host names with no scheme or port, or a lone *", host)
        return hosts

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if self.api_key is None and not self.allow_anonymous and not self.is_loopback:
            raise ValueError(
                f"binding to {self.host} would let anyone who can reach this machine run ops; "
                "set --api-key (OPWIRE_API_KEY), or pass --allow-anonymous"
            )
        return self

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"
