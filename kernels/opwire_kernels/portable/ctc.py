"""The forward-backward algorithm of Graves et al. (2006), on logarithms in float64.

A target's states are its labels, with a blank before, between and after them. After an example's
last frame, only its last state emits, with probability 1. One more such frame is added at the end,
so that every example finishes in the same frame, and in a single state.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from opwire_kernels.errors import BadValueError
from opwire_kernels.indices import checked_below
from opwire_kernels.portable.segment import unsorted_segment_sum
from opwire_kernels.portable.softmax import DOMINANT, log_softmax
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


class Lattice(NamedTuple):
    classes: Array
    """[batch, states]: what each state emits."""
    last: Array
    """[batch]: the last state of each target."""
    is_in_length: Array
    """[batch, frames, 1]: whether a frame is within its example's length."""
    log_probabilities: Array
    """[batch, frames, classes]."""
    emitted: Array
    """[frames + 1, batch, states]: the log probability that a state emits its class."""


def _scratch(target_labels: Array, logit_inputs: Array, *_: Array, **__: Any) -> int:
    batch, frames, _classes = logit_inputs.shape
    return int(40 * logit_inputs.size + 80 * (frames + 3) * (2 * target_labels.size + batch))


def loss_by(
    forward_pass: Callable[..., Array],
    xp: Namespace,
    *inputs: Array,
    blank_index: int,
    with_gradient: bool,
) -> tuple[Array, ...]:
    if not inputs[1].shape[0]:
        return (xp.zeros(0), inputs[1].copy())[: 1 + with_gradient]
    lattice = _lattice(xp, *inputs, blank_index=blank_index)
    classes, last, _, _, emitted = lattice
    arrivals = forward_pass(xp, emitted, classes, xp.zeros_like(last))
    total = arrivals[-1][xp.arange(last.size), last]
    if not with_gradient:
        return (0 - total,)
    reverse = emitted[::-1, :, ::-1], classes[:, ::-1], classes.shape[1] - 1 - last
    arrivals += forward_pass(xp, *reverse)[::-1, :, ::-1]
    return 0 - total, _gradient(xp, lattice, arrivals, total)


def _gradient(xp: Namespace, lattice: Lattice, visits: Array, total: Array) -> Array:
    """The gradient in the logits. It overwrites `visits`, the sum of both passes' results."""
    classes, _, is_in_length, log_probabilities, emitted = lattice
    batch, frames, count = log_probabilities.shape
    states = classes.shape[1]
    visits += emitted
    visits -= total[:, None]

    by_state = xp.exp(visits[:-1]).reshape(frames, batch * states).T
    ids = (classes + count * xp.arange(batch)[:, None]).reshape(-1)
    by_class = unsorted_segment_sum(xp, by_state, ids, num_segments=batch * count)
    slopes = xp.exp(log_probabilities)
    is_top = slopes > DOMINANT
    slopes -= xp.swapaxes(by_class.reshape(batch, count, frames), 1, 2)
    # A dominant class's slope would be lost in rounding, so it is minus the sum of the others.
    slopes *= ~is_top
    slopes -= is_top * xp.sum(slopes, axis=2, keepdims=True)
    return xp.where(is_in_length & (total != -xp.inf)[:, None, None], slopes, 0)


def _lattice(xp: Namespace, *inputs: Array, blank_index: int) -> Lattice:
    labels, logits, label_lengths, logit_lengths = inputs
    (batch, frames, count), longest = logits.shape, labels.shape[1]
    label_lengths = checked_below(xp, "target_label_lengths", label_lengths, longest + 1)
    logit_lengths = checked_below(xp, "logit_input_lengths", logit_lengths, frames + 1)
    is_used = xp.arange(longest) < label_lengths[:, None]
    used, blank = checked_below(xp, "target_labels", labels[is_used], count), blank_index % count
    if (used == blank).any():
        raise BadValueError(f"target_labels: expected any class but the blank, got {blank}")
    classes = xp.full((batch, 2 * longest + 1), blank, xp.int64)
    classes[:, 1::2][is_used] = used

    last = 2 * label_lengths
    is_in_length = (xp.arange(frames) < logit_lengths[:, None])[..., None]
    log_probabilities = log_softmax(xp, logits, axis=(2,))
    emitted = xp.empty((frames + 1, *classes.shape))
    emitted[-1] = _log_one_hot(xp, last, classes.shape[1])
    picked = xp.take_along_axis(log_probabilities, classes[:, None], axis=2)
    emitted[:-1] = xp.swapaxes(xp.where(is_in_length, picked, emitted[-1][:, None]), 0, 1)
    return Lattice(classes, last, is_in_length, log_probabilities, emitted)


def _forward_pass(xp: Namespace, emitted: Array, classes: Array, first: Array) -> Array:
    """The log probability of being in each state at each frame, before that frame's emission."""
    # A path stays, moves on by one state, or skips the blank between two different labels.
    skipping = xp.where(classes[:, 2:] != classes[:, :-2], 0.0, -xp.inf)
    arrivals = xp.empty(emitted.shape)
    before = _log_one_hot(xp, first, classes.shape[1])
    for frame in range(len(emitted)):
        now = arrivals[frame]
        now[:, 0] = before[:, 0]
        now[:, 1:] = xp.logaddexp(before[:, 1:], before[:, :-1])
        now[:, 3::2] = xp.logaddexp(now[:, 3::2], before[:, 1:-2:2] + skipping[:, 1::2])
        before = now + emitted[frame]
    return arrivals


def _log_one_hot(xp: Namespace, state: Array, states: int) -> Array:
    return xp.where(xp.arange(states) == state[:, None], 0.0, -xp.inf)


kernel("ctc", scratch=_scratch, cost=64)(partial(loss_by, _forward_pass))
