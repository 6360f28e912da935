from opwire import ops
from tests.support.case import Case, bools, f32, i8, nan, u8

P, Q = f32(0, 0, 2, nan), f32(0, -1, 0, 1)

CASES = [
    Case(op, want=[want], dtype=bool)
    for op, want in [
        (ops.And(P, Q), [0, 0, 0, 1]),
        (ops.Or(P, Q), [0, 1, 1, 1]),
        (ops.Xor(P, Q), [0, 1, 1, 0]),
        (ops.And(i8(1, 2), i8([0], [1]), comparable=1), [[0, 1], [0, 0]]),
        (ops.Or(bools(0, 1), True, comparable=1), [1, 0]),
        (ops.Not(P), [1, 1, 0, 0]),
        (ops.Not(P, comparable=2), [0, 0, 1, 0]),
        (ops.Not(P, Q), [0, 1, 1, 1]),
        (ops.BooleanNot(P), [1, 1, 0, 0]),
        (ops.BooleanNot(bools(0, 1)), [1, 0]),
    ]
]

MISTAKES = [
    ("and", [u8(1), u8(1)], {"comparable": -1}, "comparable: .* uint8 holds"),
]

FORMS = [("xor", [P, Q], {"tArgs": [2]}, ops.Xor(P, Q, comparable=2))]
