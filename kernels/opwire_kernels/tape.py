"""One step of a loop, in the form that a backend may record and then replay without Python.

Values are held in numbered slots. The loop's operands take the first ones.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from opwire_kernels.table import Array

Refuse: TypeAlias = Callable[[str], Exception]
"""Makes the error for a kernel that refuses its values, from its label and its reason."""


class Step(NamedTuple):
    kernel: str
    call: Any
    reads: Sequence[int]
    writes: Sequence[int]
    label: str


class Block(NamedTuple):
    steps: Sequence["Step | Branch"]
    outputs: Sequence[int]


class Branch(NamedTuple):
    flag: int
    if_true: Block
    if_false: Block
    writes: Sequence[int]


class Script(NamedTuple):
    body: Block
    """It gives the next carries, then the rows to stack, then any condition."""
    specs: Sequence[Any]
    """Each slot's shape and dtype. For an operand that is scanned, those of one row."""
    strides: Sequence[tuple[int, ...]]
    """Each operand's strides, again of one row if it is scanned."""
    constants: Mapping[int, Array]
    carried: Sequence[int]
    """The operands that the first outputs replace."""
    rows: range
    """The operands of which each step is given the next row."""
    has_condition: bool


class Replay(Protocol):
    """One run of a loop."""

    @property
    def goes_on(self) -> bool:
        """False once a step has given a false condition."""

    def run(self, steps: int, stacks: Sequence[Array]) -> int:
        """Take so many steps, or fewer if the condition ends the loop, and give their number.

        Each fills the next row of these stacks.
        """

    def carries(self) -> list[Array]: ...


class Tape(Protocol):
    size: int
    """How many kernels it keeps alive, at most."""
    nbytes: int
    """The memory that one replay needs, including the copies of its last carries."""
    stacked: Sequence[Any]
    """The specs of one row of each stack."""

    def start(self, operands: Sequence[Array], refuse: Refuse) -> Replay:
        """The operands must have the strides that the script gave."""
