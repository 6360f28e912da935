"""cuBLAS's matrix products, on raw addresses and column-major matrices, with its rules on args."""

import ctypes

import cupy
import ml_dtypes
import numpy as np

from tests.cuda.stand_in.streams import get_current_stream

HANDLE = 1
DATA_TYPES = {
    "CUDA_R_16F": np.float16,
    "CUDA_R_16BF": ml_dtypes.bfloat16,
    "CUDA_R_32F": np.float32,
    "CUDA_R_64F": np.float64,
}
_DTYPES = {getattr(cupy.cuda.runtime, name): np.dtype(dtype) for name, dtype in DATA_TYPES.items()}
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def _at(address, dtype, count=1):
    assert address % np.dtype(dtype).itemsize == 0, "a misaligned address"
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


def _matrix(address, dtype, rows, columns, leading):
    assert rows <= leading < 2**31, "CUBLAS_STATUS_INVALID_VALUE"
    memory = _at(address, dtype, leading * (columns - 1) + rows)
    return np.ndarray((rows, columns), dtype, memory, 0, (dtype.itemsize, leading * dtype.itemsize))


class Cublas:
    """The methods take their args by position, as `cupy.cuda.cublas` declares them."""

    CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_GEMM_DEFAULT = 0, 1, -1
    CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F = 68, 70

    def __init__(self):
        self.calls = []
        """For each: the dtype of its operands, and how many products it had."""

    def gemmEx(self, *args):  # noqa: N802
        head, a, b, beta, c, method = (
            args[:7],
            args[7:10],
            args[10:13],
            *args[13:14],
            args[14:17],
            args[17:],
        )
        self.gemmStridedBatchedEx(*head, *a, 0, *b, 0, beta, *c, 0, 1, *method)

    def gemmStridedBatchedEx(self, *args):  # noqa: N802
        head, a, b, beta, c = args[:7], args[7:11], args[11:15], args[15], args[16:20]
        count, compute_type, algorithm = args[20:]
        summed = _FLOAT64 if _DTYPES[a[1]] == _FLOAT64 else _FLOAT32
        assert (a[1], _DTYPES[c[1]], algorithm) == (b[1], summed, self.CUBLAS_GEMM_DEFAULT)
        assert compute_type == getattr(self, f"CUBLAS_COMPUTE_{8 * summed.itemsize}F")
        operands = []
        for address, code, leading, stride in a, b, c:
            assert stride >= 0
            step = stride * _DTYPES[code].itemsize
            operands.append(([address + k * step for k in range(count)], _DTYPES[code], leading))
        self._multiply(head, beta, *operands)

    def sgemmBatched(self, *args):  # noqa: N802
        self._by_addresses(_FLOAT32, args[:7], *args[7:])

    def dgemmBatched(self, *args):  # noqa: N802
        self._by_addresses(_FLOAT64, args[:7], *args[7:])

    def _by_addresses(self, dtype, head, a, lda, b, ldb, beta, c, ldc, count):
        pairs = (a, lda), (b, ldb), (c, ldc)
        tables = [(_at(table, np.int64, count).tolist(), dtype, ld) for table, ld in pairs]
        self._multiply(head, beta, *tables)

    def _multiply(self, head, beta, a, b, c):
        (handle, form_a, form_b, m, n, k, alpha), summed = head, c[1]
        assert (handle, _at(beta, summed)[0]) == (HANDLE, 0)
        self.calls.append((a[1], len(a[0])))
        get_current_stream().synchronize()

        def matrices(operand, form, *shape):
            addresses, dtype, leading = operand
            order = {self.CUBLAS_OP_N: 1, self.CUBLAS_OP_T: -1}[form]
            stored = [_matrix(at, dtype, *shape[::order], leading) for at in addresses]
            return [x if order == 1 else x.T for x in stored]

        triples = matrices(a, form_a, m, k), matrices(b, form_b, k, n), matrices(c, 0, m, n)
        with np.errstate(all="ignore"):
            for x, y, out in zip(*triples, strict=True):
                out[...] = (y.T.astype(summed) @ x.T.astype(summed)).T * _at(alpha, summed)[0]
