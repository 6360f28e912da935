"""The work that kernels are timed on: seeded inputs, and the speed that we aim for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Uniform:
    shape: Shape
    low: float
    high: float

    def draw(self, rng: np.random.Generator, dtype: str) -> Array:
        values = np.empty(self.shape, dtype)  # Filled in place, to leave peak memory alone.
        rng.random(dtype=dtype, out=values)
        values *= self.high - self.low
        values += self.low
        return values


@dataclass(frozen=True)
class Ids:
    shape: Shape
    segments: int
    crowd: float = 0  # The share of the rows that go to segment 0, over its even share.
    is_sorted: bool = False

    def draw(self, rng: np.random.Generator, dtype: str) -> Array:
        ids = rng.integers(self.segments, size=self.shape)
        if self.crowd:
            ids[rng.random(self.shape) < self.crowd] = 0
        return np.sort(ids) if self.is_sorted else ids


@dataclass(frozen=True)
class Workload:
    op: str  # The function that spells it in each module of `contenders`.
    label: str
    tensors: tuple[Uniform | Ids, ...]
    args: dict[str, Any]
    target: float = 1  # Our speed over the fastest peer's, eager or under jax.jit.
    dtype: str = "float64"

    @property
    def name(self) -> str:
        return f"{self.label}, {self.dtype}"

    def draw(self) -> list[Array]:
        rng = np.random.default_rng(0)
        return [tensor.draw(rng, self.dtype) for tensor in self.tensors]


def floats(size: int) -> Array:
    return np.random.default_rng(0).random(size, np.float32)


def betainc(label: str, points: int, parameters: Shape, target: float = 1) -> Workload:
    a = b = Uniform(parameters, 0.5, 50)
    return Workload("betainc", label, (a, b, Uniform((points,), 0, 1)), {}, target)


def pow_bp(label: str, base: Shape, exponent: Shape, target: float = 1) -> Workload:
    tensors = Uniform(base, 0.1, 4), Uniform(exponent, -2, 3), Uniform(base, -1, 1)
    return Workload("pow_bp", label, tensors, {}, target)


def cumsum_bp(label: str, shape: Shape, axis: int, target: float = 1) -> Workload:
    return Workload("cumsum_bp", label, (Uniform(shape, -1, 1),), {"axis": axis}, target)


def segment_prod(
    label: str, shape: Shape, segments: int, target: float = 1, crowd: float = 0
) -> Workload:
    tensors = _near_one(shape), Ids(shape[:1], segments, crowd)
    return Workload("segment_prod", label, tensors, {"segments": segments}, target)


def segment(reduction: str, shape: Shape, segments: int, is_sorted: bool) -> Workload:
    name = f"{'' if is_sorted else 'unsorted_'}segment_{reduction}"
    tensors = _near_one(shape), Ids(shape[:1], segments, is_sorted=is_sorted)
    args = {"reduction": reduction, "segments": segments, "is_sorted": is_sorted}
    return Workload("segment", name, tensors, args)


def scatter(name: str, shape: Shape, segments: int) -> Workload:
    """The nd forms have one coordinate for each row. scatter_nd reads only the shape of ref."""
    ids = Ids((shape[0], 1) if "_nd" in name else shape[:1], segments)
    tensors = _near_one((segments, *shape[1:])), ids, _near_one(shape)
    return Workload("scatter", name, tensors, {"name": name})


def scan(name: str, shape: Shape, axis: int) -> Workload:
    return Workload("scan", name, (_near_one(shape),), {"name": name, "axis": axis})


def rsub_scalar(label: str, size: int, target: float = 1) -> Workload:
    return Workload("rsub_scalar", label, (Uniform((size,), -1, 1),), {"num": 2.5}, target)


def train_step(batch: int, inputs: int, hidden: int, classes: int) -> Workload:
    """A batch and its labels, and then each layer's weights and biases."""

    def layer(fan_in: int, width: int) -> tuple[Uniform, Uniform]:
        bound = fan_in**-0.5
        return Uniform((fan_in, width), -bound, bound), Uniform((width,), -bound, bound)

    data = Uniform((batch, inputs), -1, 1), Ids((batch,), classes)
    tensors = *data, *layer(inputs, hidden), *layer(hidden, classes)
    return Workload("train_step", "A training step", tensors, {"rate": 0.1}, dtype="float32")


def core(scale: float = 1) -> Iterator[Workload]:
    """The five core ops, with `scale` times their usual work."""

    def n(size: int) -> int:
        return round(size * scale)

    return _in_both_dtypes(
        betainc("betainc", n(2**20), (n(2**20),), target=8),
        pow_bp("Pow_bp", (n(2**22),), (n(2**22),), target=4),
        cumsum_bp("cumsum_bp", (n(2048), 2048), axis=1, target=2),
        segment_prod("unsorted_segment_prod", (n(65536), 64), n(4096), target=1.2),
        rsub_scalar("rsub_scalar", n(2**22), target=1),
    )


def siblings() -> Iterator[Workload]:
    """The other scans, segment reductions and scatters, on the core ops' work."""
    rows, segments = (65536, 64), 4096
    unsorted, in_order = (
        ("sum", "mean", "sqrt_n", "max", "min"),
        ("sum", "mean", "prod", "max", "min"),
    )
    scatters = (
        "add",
        "sub",
        "mul",
        "div",
        "max",
        "min",
        "upd",
        "nd",
        "nd_add",
        "nd_sub",
        "nd_update",
    )
    return _in_both_dtypes(
        *(scan(name, (2048, 2048), axis=1) for name in ("cumsum", "cumprod")),
        *(segment(reduction, rows, segments, is_sorted=False) for reduction in unsorted),
        *(segment(reduction, rows, segments, is_sorted=True) for reduction in in_order),
        *(scatter(f"scatter_{name}", rows, segments) for name in scatters),
    )


def layouts() -> Iterator[Workload]:
    """Shapes that a kernel tuned on `core` alone would handle badly."""
    return _in_both_dtypes(
        cumsum_bp("cumsum_bp, first axis", (2048, 2048), axis=0),
        cumsum_bp("cumsum_bp, one long vector", (2**22,), axis=0),
        pow_bp("Pow_bp, exponent per column", (2048, 2048), (2048,)),
        pow_bp("Pow_bp, exponent per row", (2048, 2048), (2048, 1)),
        pow_bp("Pow_bp, scalar exponent", (2**22,), ()),
        betainc("betainc, scalar a and b", 2**20, ()),
        segment_prod("unsorted_segment_prod, 1-D data", (2**22,), 4096),
        segment_prod("unsorted_segment_prod, 90% in one segment", (65536, 64), 4096, crowd=0.9),
    )


def _near_one(shape: Shape) -> Uniform:
    """Otherwise the longest products would end up timing arithmetic on subnormals."""
    return Uniform(shape, 0.98, 1.02)


def _in_both_dtypes(*workloads: Workload) -> Iterator[Workload]:
    return (replace(work, dtype=dtype) for work in workloads for dtype in ("float32", "float64"))
