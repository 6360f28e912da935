"""How much one request may ask for."""

from pydantic import BaseModel, ByteSize, Field

from opwire import TooLargeError
from opwire.tensors.spec import MAX_RANK
from opwire.wire.json_text import MAX_NESTING


class Limits(BaseModel):
    max_body_bytes: ByteSize = Field(ByteSize(1 << 30), gt=0)
    max_json_bytes: ByteSize = Field(ByteSize(128 << 20), gt=0)
    max_batch_entries: int = Field(100_000, gt=0)
    max_memory_bytes: ByteSize = Field(ByteSize(4 << 30), gt=0)

    def stated(self) -> dict[str, int]:
        """Every limit, the fixed ones too."""
        settable = {name: int(getattr(self, name)) for name in Limits.model_fields}
        return settable | {"max_rank": MAX_RANK, "max_json_nesting": MAX_NESTING}

    def check(self, name: str, amount: int, what: str) -> None:
        """Refuse an amount past the named limit. `what` describes it, with {} for the amount."""
        if amount > (limit := getattr(self, name)):
            raise TooLargeError(
                f"{what.format(amount)}, past the limit of {int(limit)} (OPWIRE_{name.upper()})"
            )
