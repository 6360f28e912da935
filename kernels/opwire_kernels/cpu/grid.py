import math


class Grid:
    """Cuts a shape into blocks of up to `size` elements that are contiguous in row-major order."""

    def __init__(self, shape: tuple[int, ...], size: int) -> None:
        axis = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= size)
        cuts = -(-shape[axis] // (size // math.prod(shape[axis + 1 :])))
        self._outer, self._length, self._cuts = shape[:axis], shape[axis], cuts
        self.count = math.prod(self._outer) * cuts

    def block(self, number: int) -> tuple[slice, ...]:
        number, cut = divmod(number, self._cuts)
        block = [slice(self._length * cut // self._cuts, self._length * (cut + 1) // self._cuts)]
        for length in reversed(self._outer):
            number, place = divmod(number, length)
            block.append(slice(place, place + 1))
        return tuple(block[::-1])
