"""The failures that the kernels report."""


class BadValueError(ValueError):
    """An input holds a value that the op refuses. The message starts with the input's name."""


class BadMatrixError(BadValueError):
    """A matrix cannot be inverted or factored."""


class BadIndexError(BadValueError):
    """An index is outside its axis."""


class NoDeviceError(RuntimeError):
    """The device cannot run kernels. The message says why."""
