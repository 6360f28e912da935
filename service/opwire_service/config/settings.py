"""Settings, from arguments, then from `OPWIRE_*` variables, and for the server from `.env`."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from pydantic import (
    ByteSize,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from opwire import InvalidArgumentError
from opwire.core.errors import mismatch
from opwire.core.names import checked_key
from opwire_service.config.addresses import checked_scheduler
from opwire_service.config.files import read_dotenv
from opwire_service.config.limits import Limits

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
NEEDS_CLUSTER_KEYS = (
    "a cluster always uses mutual TLS: make its keys with `opwire cluster-keys FOLDER`, and give "
    "each process --cluster-keys FOLDER (OPWIRE_CLUSTER_KEYS)"
)
_MAX_LOCAL_WORKERS = 256


class ExecutorSettings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="OPWIRE_", env_ignore_empty=True)

    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")

    @classmethod
    def load(cls, **given: Any) -> Self:
        """None defers to the environment. Errors never quote a value, since it may be a key."""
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


class WorkerSettings(ExecutorSettings):
    worker_memory_bytes: ByteSize | None = Field(
        None, gt=0, description="The host's memory for each worker of a local cluster."
    )


class ServerSettings(WorkerSettings):
    host: str = Field("127.0.0.1", min_length=1, description="Where to listen.")
    port: int = Field(8000, ge=0, le=65535, description="0 takes any free port.")
    grpc_port: int | None = Field(
        None, ge=0, le=65535, description="Also serve the Open Inference Protocol over gRPC here."
    )
    api_key: SecretStr | None = Field(
        None, description="Require this bearer key. OPWIRE_API_KEY hides it from ps."
    )
    api_keys_file: Path | None = Field(
        None, description="Require a key from its tenant:key lines. In a folder, it is named keys."
    )
    allow_anonymous: bool = Field(False, description="With no key, let anyone in.")
    make_api_key: bool = Field(
        False, description="With no key, make one and keep it in the state folder as api-key."
    )
    operators: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="The tenants who see the whole server's figures."
    )
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        LOOPBACK_NAMES, description="Host names to answer to when there is no key, or *."
    )
    max_connections: int = Field(
        4096, ge=64, description="The most that stay open. Idle ones make room for new ones."
    )
    ssl_certfile: FilePath | None = Field(None, description="Speak TLS, with this certificate.")
    ssl_keyfile: FilePath | None = Field(None, description="Its key, if that is a file apart.")
    ssl_keyfile_password: SecretStr | None = Field(None, description="That key's password.")
    state_dir: str | None = Field(
        None,
        min_length=1,
        description="Where to keep named tensors and graphs, or none for memory alone. "
        "By default, opwire/PORT in the user's state folder.",
    )
    shutdown_seconds: int = Field(30, ge=0, description="How long work may go on after SIGTERM.")
    cluster: Annotated[int | str | None, NoDecode] = Field(
        None, description="Run on this many local workers, or on those of the scheduler here."
    )
    cluster_keys: Path | None = Field(
        None, description="The folder that `opwire cluster-keys` made. Local workers need none."
    )
    copies: int = Field(1, ge=1, le=16, description="How many workers hold each resident tensor.")

    @classmethod
    def load(cls, **given: Any) -> Self:
        saved = read_dotenv(Path(".env"), cls.model_fields)
        for name, value in saved.items():
            if given.get(name) is None and not os.environ.get(f"OPWIRE_{name.upper()}"):
                given[name] = value
        return super().load(**given)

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

    @field_validator("operators", mode="before")
    @classmethod
    def _split_operators(cls, given: Any) -> tuple[str, ...]:
        names = given.split(",") if isinstance(given, str) else given
        return tuple(filter(None, map(str.strip, names)))

    @field_validator("cluster", mode="before")
    @classmethod
    def _read_cluster(cls, given: Any) -> int | str | None:
        text = str(given).strip()
        if given is None or ":" in text:
            return given and checked_scheduler(text)
        if not (text.isascii() and text.isdigit() and 1 <= int(text) <= _MAX_LOCAL_WORKERS):
            raise mismatch(f"1 to {_MAX_LOCAL_WORKERS} workers, or tls://host:8786", given)
        return int(text)

    @model_validator(mode="after")
    def _check_cluster(self) -> Self:
        if self.copies > 1 and self.cluster is None:
            raise ValueError("--copies needs --cluster (OPWIRE_CLUSTER)")
        if isinstance(self.cluster, str) and self.cluster_keys is None:
            raise ValueError(NEEDS_CLUSTER_KEYS)
        return self

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("--ssl-keyfile needs --ssl-certfile (OPWIRE_SSL_CERTFILE)")
        has_key = self.api_key or self.api_keys_file or self.make_api_key
        if not (has_key or self.allow_anonymous or self.is_loopback):
            raise ValueError(
                f"binding to {self.host} would let anyone who can reach this machine run ops; "
                "set --api-key (OPWIRE_API_KEY) or --api-keys-file, or pass --allow-anonymous"
            )
        return self

    def state_folder(self, port: int) -> Path | None:
        """`port` is the one that the server has bound, which differs from a `--port` of 0."""
        if self.state_dir is None:
            return platformdirs.user_state_path("opwire", appauthor=False) / str(port)
        given = self.state_dir.strip()
        return None if given.lower() == "none" else Path(given).expanduser().absolute()

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"
