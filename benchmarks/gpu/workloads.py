"""The CPU benchmark's layouts, at a GPU's size."""

from dataclasses import replace

from benchmarks.workloads import Workload, betainc, cumsum_bp, pow_bp, rsub_scalar, segment_prod

OVER_PEER = 2  # betainc is bound by arithmetic, so its rival is the fastest peer.
OVER_COPY = 0.8  # The rest are set against a copy that moves as many bytes.


def workloads(log2_size: int) -> list[Workload]:
    size = 2**log2_size
    rows, columns = square = 2 ** (log2_size // 2), 2 ** (log2_size - log2_size // 2)
    table, segments = (size // 64, 64), size // 1024
    works = [
        betainc("betainc", size, (size,)),
        betainc("betainc, scalar a and b", size, ()),
        pow_bp("Pow_bp", (size,), (size,)),
        pow_bp("Pow_bp, exponent per column", square, (columns,)),
        pow_bp("Pow_bp, exponent per row", square, (rows, 1)),
        pow_bp("Pow_bp, scalar exponent", (size,), ()),
        cumsum_bp("cumsum_bp", square, axis=1),
        cumsum_bp("cumsum_bp, first axis", square, axis=0),
        cumsum_bp("cumsum_bp, one long vector", (size,), axis=0),
        segment_prod("unsorted_segment_prod", table, segments),
        segment_prod("unsorted_segment_prod, 1-D data", (size,), segments),
        segment_prod("unsorted_segment_prod, 90% in one segment", table, segments, crowd=0.9),
        rsub_scalar("rsub_scalar", size),
    ]
    return [
        replace(work, dtype=dtype, target=OVER_PEER if work.op == "betainc" else OVER_COPY)
        for work in works
        for dtype in ("float32", "float64")
    ]
