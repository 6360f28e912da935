from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("reverse_sequence", moves=True, scratch=32)
def reverse_sequence(
    xp: Namespace, x: Array, seq_lengths: Array, *, seq_dim: int, batch_dim: int
) -> Array:
    lengths = checked_below(xp, "seq_lengths", seq_lengths, x.shape[seq_dim] + 1)[:, None]
    if not x.size:
        return x.copy()
    steps = xp.arange(x.shape[seq_dim])
    sources = xp.where(steps < lengths, lengths - 1 - steps, steps)
    batch = xp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    result = batch[xp.arange(len(batch))[:, None], sources]
    return xp.moveaxis(result, (0, 1), (batch_dim, seq_dim))


@kernel("invert_permutation", scratch=32)
def invert_permutation(xp: Namespace, x: Array) -> Array:
    places = checked_below(xp, "x", x, x.size)
    if x.size and not (counts := xp.bincount(places, minlength=x.size)).all():
        missing = xp.flatnonzero(counts == 0)[0].item()
        raise BadValueError(f"x: expected each of 0 to {x.size - 1} once, got no {missing}")
    inverse = xp.empty(x.size, xp.int64)
    inverse[places] = xp.arange(x.size)
    return inverse.reshape(x.shape)
