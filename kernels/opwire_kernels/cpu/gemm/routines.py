"""Generated functions that other generated code calls, so that each is compiled only once."""

from collections.abc import Callable, Hashable

from opwire_kernels.cpu.codegen.builder import Builder
from opwire_kernels.cpu.codegen.jit import Compiled
from opwire_kernels.cpu.codegen.memory import Pointer
from opwire_kernels.cpu.codegen.vector import INT64, Vector

_routines: dict[Hashable, Compiled] = {}


def address_of(write: Callable[..., None], *options: Hashable) -> int:
    """Compiles `write(*options, *arguments)`, whose other parameters all take an int64."""
    if (code := _routines.get(key := (write, options))) is None:
        # If two threads compile it at once, both must take the copy that is kept.
        code = _routines.setdefault(key, _compiled(write, options))
    return code.address


def call(address: Vector, *arguments: Vector | Pointer | int) -> None:
    values = [x.address if isinstance(x, Pointer) else address.like(x) for x in arguments]
    address.builder.write(f"call void {Pointer.at(address).name}({', '.join(map(str, values))})")


def _compiled(write: Callable[..., None], options: tuple[Hashable, ...]) -> Compiled:
    builder, count = Builder(), write.__code__.co_argcount - len(options)
    arguments = [Vector(builder, INT64, 1, f"%argument{k}") for k in range(count)]
    write(*options, *arguments)
    return Compiled(builder.source(", ".join(map(str, arguments))))
