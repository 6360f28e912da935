from opwire_kernels.portable.split import split
from opwire_kernels.portable.table import kernel
from opwire_kernels.table import Array, Namespace


@kernel("concat", moves=True)
def concat(xp: Namespace, *arrays: Array, axis: int) -> Array:
    return xp.concatenate([array.reshape(array.shape or (1,)) for array in arrays], axis)


@kernel("concat_bp", moves=True)
def concat_bp(xp: Namespace, *arrays: Array, axis: int) -> tuple[Array, ...]:
    shapes = [array.shape for array in arrays[:-1]]
    pieces = split(xp, arrays[-1], axis=axis, sizes=[(shape or (1,))[axis] for shape in shapes])
    return tuple([piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)])


@kernel("stack", moves=True)
def stack(xp: Namespace, *arrays: Array, axis: int) -> Array:
    return xp.stack(arrays, axis)
