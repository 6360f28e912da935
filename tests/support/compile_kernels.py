"""`make compiled`: fills Numba's cache, so that the tests' processes do not each compile a kernel.

A server's warm-up leaves out the kernels for integers.
"""

import numpy as np

from opwire import ops
from tests.support.backends import OPENERS, client_on

backend = OPENERS["cpu"]()
backend.warm_up()
with client_on(backend) as client:
    for dtype in ("uint8", "uint16", "uint32", "uint64"):  # Signed ones use the same kernels.
        for x in (np.ones((2, 1), dtype), np.ones((2, 64), dtype)):
            client.execute(ops.CumSum(x, axis=0))
            client.execute(ops.UnsortedSegmentSum(x, [1, 0], 64))
