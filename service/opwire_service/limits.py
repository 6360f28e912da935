"""How much callers may ask for, and for how long the server keeps what they leave."""

from pydantic import BaseModel, ByteSize, Field

from opwire import TooLargeError
from opwire.graph.reader import MAX_GRADIENT_BLOCKS
from opwire.tensors.names import MAX_NAME_LENGTH
from opwire.tensors.spec import MAX_RANK
from opwire.wire.json_text import MAX_NESTING


class Limits(BaseModel):
    max_body_bytes: ByteSize = Field(ByteSize(1 << 30), gt=0)
    max_json_bytes: ByteSize = Field(ByteSize(128 << 20), gt=0)
    max_batch_entries: int = Field(100_000, gt=0)
    max_memory_bytes: ByteSize = Field(ByteSize(4 << 30), gt=0)
    max_graph_nodes: int = Field(250_000, gt=0)
    max_resident_bytes: ByteSize = Field(ByteSize(4 << 30), gt=0)
    max_idempotency_keys: int = Field(100_000, gt=0)
    max_replay_bytes: ByteSize = Field(ByteSize(64 << 20), gt=0)
    idempotency_seconds: int = Field(600, gt=0)
    private_idle_seconds: int = Field(3600, ge=0)
    named_idle_seconds: int = Field(0, ge=0)
    """For both of these, 0 is for ever."""

    def stated(self) -> dict[str, int]:
        """Every limit, the fixed ones too."""
        settable = {name: int(getattr(self, name)) for name in Limits.model_fields}
        return settable | {
            "max_rank": MAX_RANK,
            "max_json_nesting": MAX_NESTING,
            "max_name_length": MAX_NAME_LENGTH,
            "max_gradient_blocks": MAX_GRADIENT_BLOCKS,
        }

    def check(self, name: str, amount: int, what: str) -> None:
        """Refuse an amount past the named limit. `what` describes it, with {} for the amount."""
        if amount > (limit := getattr(self, name)):
            raise TooLargeError(
                f"{what.format(amount)}, past the limit of {int(limit)} (OPWIRE_{name.upper()})"
            )
