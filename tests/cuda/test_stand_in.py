"""Code that NumPy accepts and CuPy does not, to show that the stand-in refuses it too."""

import numpy as np
import pytest

from tests.cuda.stand_in import StandIn

pytestmark = pytest.mark.cuda


def assign(x, key, value):
    x[key] = value


MISTAKES = {
    "a host function": lambda xp, x: np.exp(x),
    "a silent copy to the host": lambda xp, x: np.asarray(x),
    "a host array on the right": lambda xp, x: x + np.ones(3),
    "a host array on the left": lambda xp, x: np.ones(3) + x,
    "a host array in a list": lambda xp, x: xp.concatenate([x, np.ones(3)]),
    "a host array assigned": lambda xp, x: assign(x, slice(3), np.ones(3)),
    "a list in a ufunc": lambda xp, x: xp.add(x, [1, 2, 3]),
    "a list in a function": lambda xp, x: xp.sum([1, 2, 3]),
    "a missing function": lambda xp, x: xp.spacing(x),
    "a missing keyword": lambda xp, x: xp.sum(x, initial=1),
    "a missing keyword of a method": lambda xp, x: x.max(initial=1),
    "a missing keyword of a ufunc": lambda xp, x: xp.add(x, x, where=True),
    "multiply.at": lambda xp, x: xp.multiply.at(x, xp.arange(3), x),
    "a repeated index": lambda xp, x: assign(x, xp.asarray([0, 2, -1]), x),
    "a reduction taken for a number": lambda xp, x: round(x.sum()),
}


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=list(MISTAKES))
def test_refuses(mistake):
    mistake(np, np.ones(3))
    xp = StandIn()
    with pytest.raises((TypeError, AttributeError, IndexError)):
        mistake(xp, xp.ones(3))


def test_an_index_that_cupy_would_wrap_is_an_error():
    xp = StandIn()
    with pytest.raises(IndexError):
        xp.ones(3)[xp.asarray([3])]


def test_memory_that_was_never_written_shows():
    assert np.isnan(StandIn().empty(3, np.float32).get()).all()


def test_an_asynchronous_copy_is_not_there_until_it_is_awaited():
    xp, out = StandIn(), np.zeros(2)
    xp.ones(2).get(out=out, blocking=False)
    assert out.tolist() == [0, 0]
    xp.cuda.get_current_stream().synchronize()
    assert out.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("compute", "on_numpy", "on_cupy"),
    [
        (lambda xp: xp.ones(()) // 0.1, 9, 10),
        (lambda xp: xp.ones(()) % 0.1, 1 % 0.1, 0),
        (lambda xp: xp.argmax(xp.full(2, np.nan), axis=0), 0, 1),
    ],
)
def test_answers_as_cupy_does_where_that_differs(compute, on_numpy, on_cupy):
    assert (compute(np).item(), compute(StandIn()).item()) == (on_numpy, on_cupy)
