from opwire.ops import InvertPermutation, Reverse, ReverseBp, ReverseSequence, ReverseV2, Roll
from tests.support.case import (
    VAST,
    Case,
    Refusal,
    Sample,
    bf16,
    bools,
    f16,
    f64,
    i8,
    i32,
    nan,
    signed,
    u8,
)

GRID = f64([1, 2, 3], [4, 5, 6])

CASES = [
    Case(Reverse(GRID, -1), want=[[[3, 2, 1], [6, 5, 4]]], nd4j={"iArgs": [-1]}),
    Case(Reverse(bf16(1, nan)), want=[[1, nan]]),
    Case(Reverse(7), want=[7]),
    Case(Reverse(VAST, 0), want=[VAST]),
    Case(ReverseV2(GRID, (1, 0)), want=[[[6, 5, 4], [3, 2, 1]]]),
    Case(ReverseBp(GRID, GRID, 0), want=[[[4, 5, 6], [1, 2, 3]]]),
    Case(Roll(GRID, 2), want=[[[5, 6, 1], [2, 3, 4]]], nd4j={"iArgs": [2]}),
    Case(Roll(GRID, -1, (0, 1)), want=[[[5, 6, 4], [2, 3, 1]]], nd4j={"iArgs": [-1, 0, 1]}),
    Case(Roll(bools(1, 0, 0), 2**63 - 1, (0, -1)), want=[[0, 0, 1]]),
    Case(Roll(7, 1), want=[7]),
    Case(Roll(VAST, 1, 0), want=[VAST]),
    Case(ReverseSequence(GRID, [2, 3]), want=[[[2, 1, 3], [6, 5, 4]]], nd4j={"iArgs": [1, 0]}),
    Case(
        ReverseSequence(GRID[None], f16(0, 2, 1), seq_dim=-2, batch_dim=2),
        want=[[[[1, 5, 3], [4, 2, 6]]]],
    ),
    Case(ReverseSequence(VAST.T, []), want=[VAST.T]),
    Case(InvertPermutation(u8(2, 0, 1)), want=[[1, 2, 0]]),
    Case(InvertPermutation(f16([1, 0])), want=[[[1, 0]]]),
    Case(InvertPermutation([]), want=[[]]),
]

REFUSALS = [
    Refusal(ReverseSequence(GRID, [4, 0]), "seq_lengths: expected values from 0 to 3, got 4"),
    Refusal(ReverseSequence(GRID, i8(-1, 0)), "got -1"),
    Refusal(InvertPermutation([0, 2]), "x: expected values from 0 to 1, got 2"),
    Refusal(InvertPermutation([0, 2, 0]), "x: expected each of 0 to 2 once, got no 1"),
]

MISTAKES = [
    ("reverse", [GRID, 2], {}, "axes from -2 to 1"),
    ("reverse_bp", [GRID, GRID.T], {}, "gradient: expected a shape"),
    ("roll", [GRID, [1, 2], [0]], {}, "shift: expected one shift, or one for each axis"),
    ("roll", [GRID, 1, 2], {}, "axes from -2 to 1"),
    ("reverse_sequence", [GRID, [1]], {}, "seq_lengths: expected the shape"),
    ("reverse_sequence", [GRID, [1, 1]], {"seq_dim": -2}, "seq_dim: expected an axis other"),
    ("reverse_sequence", [GRID, [1, 1]], {"batch_dim": 2}, "batch_dim: .* from -2 to 1"),
    ("invert_permutation", [GRID], {}, "x: expected a rank of 1"),
]

FORMS = [
    ("reverse_bp", [GRID, i32(1), GRID], {}, ReverseBp(GRID, GRID, 1)),
    ("roll", [GRID, i32(1, 2), i32(0, 1)], {}, Roll(GRID, (1, 2), (0, 1))),
]

CUBE = signed(2, 3, 4)

GRADIENTS = [
    Reverse(CUBE, (0, -1)),
    Sample(ReverseV2(CUBE, 1), order=1),
    Sample(ReverseBp(CUBE, signed(2, 3, 4), 1), order=1),
    Roll(CUBE, (1, -2), (2, 1)),
    Sample(Roll(CUBE, 5), order=1),
    ReverseSequence(CUBE, [3, 0, 4], seq_dim=2, batch_dim=1),
]
