"""One module for each peer, as in `benchmarks.contenders`, but all in one process.

`native(array)` wraps a CuPy array without a copy. A spelling either queues its work on the default
stream, where the events are, or waits for it. Importing a peer that cannot use the GPU fails.
"""

from types import ModuleType

Contender = ModuleType
