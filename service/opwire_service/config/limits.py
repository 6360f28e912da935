"""How much callers may ask for, and for how long the server keeps what they leave."""

from typing import Any

from pydantic import BaseModel, ByteSize, Field

from opwire import TooLargeError
from opwire.core.names import MAX_NAME_LENGTH, checked_name
from opwire.core.spec import MAX_RANK
from opwire.graph.reader import MAX_GRADIENT_BLOCKS
from opwire.ir.body import MAX_DEPTH
from opwire.wire.json_text import MAX_NESTING

_MIB, _GIB = 1 << 20, 1 << 30


def _size(default: int, text: str) -> Any:
    return Field(ByteSize(default), gt=0, description=text)


def _fitted(default: int, text: str) -> Any:
    """A limit whose default `capacity.fit` replaces, according to the machine's memory."""
    return Field(ByteSize(default), gt=0, description=text, json_schema_extra={"fitted": True})


class Limits(BaseModel):
    max_body_bytes: ByteSize = _fitted(_GIB, "The largest request body.")
    max_json_bytes: ByteSize = _fitted(128 * _MIB, "The most JSON text in a request.")
    max_json_nesting: int = Field(MAX_NESTING, ge=8, le=MAX_NESTING, description="Its depth.")
    max_json_members: int = _fitted(500_000, "The longest list or object that is no tensor.")
    max_json_items: int = _fitted(8_000_000, "The most strings, lists and objects outside tensors.")
    max_body_seconds: int = Field(300, gt=0, description="The time to send a body or take a reply.")
    max_batch_entries: int = Field(100_000, gt=0, description="The most ops in a batch.")
    max_graph_nodes: int = _fitted(250_000, "The most ops in a graph.")
    max_name_length: int = Field(256, ge=32, le=MAX_NAME_LENGTH, description="The longest name.")
    max_memory_bytes: ByteSize = _fitted(4 * _GIB, "The most memory for one request's work.")
    max_gpu_flops: int = Field(
        10**14, gt=0, description="The most work in one op on a GPU, which cannot be cancelled."
    )
    max_resident_bytes: ByteSize = _fitted(4 * _GIB, "A tenant's quota for tensors and graphs.")
    max_workspaces: int = Field(10_000, gt=0, description="The most workspaces for a tenant.")
    max_queue_length: int = Field(
        256, ge=0, description="How many of a tenant's requests may wait."
    )
    max_total_body_bytes: ByteSize = _fitted(4 * _GIB, "Memory for all bodies, once they are read.")
    max_total_memory_bytes: ByteSize = _fitted(8 * _GIB, "Memory for all requests' work.")
    max_total_host_bytes: ByteSize = _fitted(8 * _GIB, "With a GPU, host memory for all replies.")
    max_total_resident_bytes: ByteSize = _fitted(4 * _GIB, "Memory for all tenants' residents.")
    max_idempotency_keys: int = Field(100_000, gt=0, description="Keys remembered for a tenant.")
    max_replay_bytes: ByteSize = _size(64 * _MIB, "The replies that are kept for those keys.")
    idempotency_seconds: int = Field(600, gt=0, description="How long such a key is remembered.")
    private_idle_seconds: int = Field(
        3600, ge=0, description="How long a client's scratch outlives its last sign of life."
    )
    named_idle_seconds: int = Field(0, ge=0, description="When idle names expire. 0 is never.")

    def stated(self) -> dict[str, int]:
        """Every limit by name, including the fixed ones."""
        settable = {name: int(getattr(self, name)) for name in Limits.model_fields}
        fixed = {"max_rank": MAX_RANK, "max_gradient_blocks": MAX_GRADIENT_BLOCKS}
        return settable | fixed | {"max_control_depth": MAX_DEPTH}

    def cite(self, name: str) -> str:
        """The phrase for a limit in an error message, with its value and its setting."""
        return f"the limit of {int(getattr(self, name))} (OPWIRE_{name.upper()})"

    def check(self, name: str, amount: int, what: str) -> None:
        """Refuse an amount past the named limit. `what` describes it, with {} for the amount."""
        if amount > getattr(self, name):
            raise TooLargeError(f"{what.format(amount)}, past {self.cite(name)}")

    def name(self, name: object) -> str:
        if isinstance(name, str):
            self.check("max_name_length", len(name), "a name has {} characters")
        return checked_name(name)
