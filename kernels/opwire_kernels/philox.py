"""Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011)."""

from typing import Any

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
_LOW = 0xFFFFFFFF


def philox(key: Any, counter: Any, stream: Any) -> tuple[Any, Any]:
    """The low and high halves of the block whose 128-bit counter has these halves.

    All are uint64, as arrays or as the vectors of a generated kernel.
    """
    a, b, c, d = counter & _LOW, counter >> 32, stream & _LOW, stream >> 32
    keys = key, key >> 32
    for _ in range(_ROUNDS):  # Only the low 32 bits of b, d and the keys count.
        p, q = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = ((q >> 32) ^ b ^ keys[0]) & _LOW, q, ((p >> 32) ^ d ^ keys[1]) & _LOW, p
        keys = keys[0] + _KEY_STEPS[0], keys[1] + _KEY_STEPS[1]
    return a | (b << 32), c | (d << 32)
