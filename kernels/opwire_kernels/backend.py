"""A device, with the kernels that run on it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from opwire_kernels import isolation, rounding
from opwire_kernels.cancellation import WithCheckpoints
from opwire_kernels.library import Library
from opwire_kernels.portable import PORTABLE
from opwire_kernels.table import Array, Kernel, Namespace
from opwire_kernels.tape import Script, Tape

T = TypeVar("T")
DType: TypeAlias = np.dtype[Any]
Function: TypeAlias = Callable[..., list[Array]]

HOST = Library(np, "scipy.special")
# In elements of a simple kernel. Smaller work ends soon anyway, and checkpoints would slow it.
_CHECKPOINTS_FROM = 1 << 19
# In flops: about a second on one core.
_ISOLATED_FROM = 5e10


def _with_numpy(run: Callable[..., Any], /, *inputs: Array, **args: Any) -> Any:
    """Runs a kernel in a child process, to which `HOST` itself cannot be sent."""
    return run(HOST, *inputs, **args)


class Call(NamedTuple):
    """A kernel call. Of `inputs` and `outputs`, only `shape`, `dtype` and `size` are read."""

    kernel: Kernel
    args: Mapping[str, Any]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    extent: int
    """How many elements the kernel works through, by which its time and memory are judged."""
    shape_only: Sequence[int] = ()
    """The positions of the inputs whose elements are not read, and so need not be computed."""
    donated: int | None = None
    """The position of an input that the first output may overwrite."""
    is_invariant: bool = False
    """Later runs will likely repeat it on the same inputs, and nothing writes to its outputs."""

    @property
    def flops(self) -> int:
        """An estimate, or 0 if the work is only proportional to the size of the inputs."""
        return self.kernel.flops(*self.inputs, **self.args) if self.kernel.flops else 0


class Backend:
    """Runs the portable kernels on the host. Subclasses add tuned kernels, or a GPU."""

    name = "cpu"
    """The device's name in replies."""
    description = "NumPy"
    is_host = True
    """Whether arrays are in host memory. If not, a thread must first call `attach_thread`."""
    epilogue_names: frozenset[str] = frozenset()
    """The kernels that may take an `Epilogue`. See `takes_epilogue`."""
    gpu_bytes = 0
    pooled_gpu_bytes = 0
    """The GPU's memory, and how much of it was free but kept for reuse when a job last ended."""
    multiplies_halves: frozenset[str] = frozenset()
    """The half types that its `matmul` takes as they are, by name."""

    def __init__(self, xp: Namespace = HOST, tuned: Mapping[str, Kernel] | None = None) -> None:
        self.xp = xp
        self._tuned = tuned or {}
        self.tuned_names = frozenset(self._tuned)

    @property
    def fuses_from(self) -> int | None:
        """From this many elements on, neighboring ops are fused. With None, they never are."""
        return None

    def takes_epilogue(self, call: Call) -> bool:
        """If so, the call may come with the args `epilogue` and `result`, its own output's spec.

        Its inputs then end with the epilogue's operands, and its outputs are the epilogue's.
        """
        return False

    @property
    def library(self) -> Namespace:
        """The `xp` that kernels are given."""
        return self.xp

    @property
    def has_tapes(self) -> bool:
        return False

    def record(self, script: Script) -> Tape | None:
        """If it `has_tapes`: a quicker way to repeat a loop's step, if there is one."""
        raise NotImplementedError

    def warm_up(self) -> None:
        """Compile the float32 and float64 kernels."""

    def is_warm(self, dtype: DType) -> bool:
        """Whether tuned kernels on operands of this dtype are sure to start without compiling."""
        return False

    def attach_thread(self) -> None:
        """Prepare the calling thread to run kernels. Each thread calls this once."""

    def kernel(self, op_name: str, inputs: Sequence[Array]) -> Kernel:
        return self.tuned_kernel(op_name, inputs) or PORTABLE[op_name]

    def tuned_kernel(self, op_name: str, inputs: Sequence[Array]) -> Kernel | None:
        """None if an input is empty or complex, so that no tuned kernel has to handle those."""
        is_plain = all(array.size and array.dtype.kind != "c" for array in inputs)
        return self._tuned.get(op_name) if is_plain else None

    def bind(self, call: Call) -> tuple[Function, int]:
        """A function from the input arrays to the outputs, and the scratch bytes that it needs.

        Binding allocates nothing. The function's caller must silence NumPy's warnings.
        """
        run, scratch = self._cancellable(call)
        if call.kernel.on_host and not self.is_host:
            run = partial(self._through_host, run)
        scratch += call.kernel.scratch_bytes(call.extent, call.inputs, call.args)
        cast, dtypes = self.cast, [output.dtype for output in call.outputs]
        for output in call.outputs:
            if not call.kernel.moves and output.dtype.itemsize == 2 and output.dtype.kind in "fV":
                scratch += output.size * 4  # The kernel gives float32, which is then narrowed.

        def one(*arrays: Array) -> list[Array]:
            result = run(*arrays)
            return [cast(result[0] if type(result) is tuple else result, dtypes[0])]

        def several(*arrays: Array) -> list[Array]:
            return list(map(cast, run(*arrays), dtypes))

        function = one if len(dtypes) == 1 else several
        if not call.shape_only:
            return function, scratch

        def with_specs(*arrays: Array) -> list[Array]:
            given = list(arrays)
            for place in call.shape_only:
                given[place] = call.inputs[place]
            return function(*given)

        return with_specs, scratch

    def unstoppable_flops(self, call: Call) -> int:
        """How many of the call's flops cannot be cancelled once it has begun."""
        return 0

    def _cancellable(self, call: Call) -> tuple[Callable[..., Any], int]:
        """The kernel as a function of its inputs, and the bytes that a child process would add."""
        kernel = call.kernel
        may_isolate = isolation.is_wanted and (self.is_host or kernel.on_host) and not kernel.splits
        if may_isolate and call.flops >= _ISOLATED_FROM:
            read = [x for k, x in enumerate(call.inputs) if k not in call.shape_only]
            copied = sum([x.size * x.dtype.itemsize for x in read])
            run = partial(isolation.isolated, _with_numpy, kernel.run, **call.args)
            return run, isolation.CHILD_BYTES + copied
        own = self.xp if kernel.program else self.library  # A library may itself run programs.
        xp = HOST if kernel.on_host and not self.is_host else own
        if kernel.cost * call.extent >= _CHECKPOINTS_FROM:
            xp = WithCheckpoints(xp)
        if kernel.overwrites and call.donated == 0:
            return partial(kernel.run, xp, **call.args, in_place=True), 0
        return partial(kernel.run, xp, **call.args), 0

    def _through_host(self, run: Callable[..., Any], *arrays: Array) -> tuple[Array, ...]:
        result = run(*map(self.download, arrays))
        outputs = result if type(result) is tuple else (result,)
        return tuple([self.upload(np.asarray(output, order="C")) for output in outputs])

    def run(
        self,
        kernel: Kernel,
        inputs: Sequence[Array],
        args: Mapping[str, Any],
        dtypes: Sequence[DType],
    ) -> list[Array]:
        """Run a kernel directly, without binding it, and cast its outputs to these dtypes."""
        with np.errstate(all="ignore"):
            result = kernel.run(self.library, *inputs, **args)
            return list(map(self.cast, result if isinstance(result, tuple) else [result], dtypes))

    def checked(self, work: Callable[[], T]) -> T:
        """`work()`, which runs kernels. A GPU may have to call it twice: see checks.py."""
        return work()

    def cast(self, array: Array, dtype: DType) -> Array:
        if rounding.rounds_twice(array.dtype, dtype):
            return rounding.narrowed(self.xp, array, dtype)
        return self.xp.asarray(array, dtype=dtype)

    def upload(self, array: np.ndarray[Any, Any]) -> Array:
        return array

    def download(self, array: Array) -> np.ndarray[Any, Any]:
        """The array in host memory. Waits for the kernels that compute it."""
        return np.asarray(array, order="C")

    def copy_on_host(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        return array.copy()

    def lasting(self, array: Array, is_borrowed: bool) -> Array:
        """The array as a resident tensor holds it: contiguous, and never written again.

        An array that `is_borrowed` shares memory with something else, and so is copied.
        """
        own = array.copy() if is_borrowed else np.asarray(array, order="C")
        own.setflags(write=False)
        return own

    def finish(self) -> None:
        """Wait for the calling thread's kernels, after which any thread may use their arrays."""

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError)

    def is_broken(self) -> bool:
        """After an error: whether the device will fail all work until the process restarts."""
        return False
