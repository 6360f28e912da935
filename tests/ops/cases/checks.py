from opwire.ops import After, CheckMatrices, CheckTrue, EnsureShape, PreventGradient
from tests.support.case import VAST, Case, Refusal, Sample, bf16, bools, f32, i8, nan, signed

CASES = [
    Case(CheckTrue(f32([1, -2], [nan, 3])), want=[True], dtype="bool"),
    Case(CheckMatrices(bools(True, True)), want=[True]),
    Case(CheckTrue(VAST), want=[True], dtype="bool"),
    Case(EnsureShape(bf16([1, nan]), (-1, 2)), want=[[[1, nan]]], nd4j={"iArgs": [-1, 2]}),
    Case(EnsureShape(7, ()), want=[7]),
    Case(After(i8(1, 2), [bools(False), f32([1])]), want=[[1, 2]]),
    Case(PreventGradient(bf16(3), [f32(1, 2)]), want=[[3]]),
]

REFUSALS = [
    Refusal(CheckTrue(bools(True, False)), "condition: expected it to be true"),
    Refusal(CheckMatrices(bools(True, False)), "got a singular one at flat index 1"),
]

MISTAKES = [
    ("ensure_shape", [[1, 2]], {"shape": [3]}, r"x: expected the shape .* \[3\], got \[2\]"),
    ("ensure_shape", [[1, 2]], {"shape": [-2]}, "shape: expected sizes of -1 or more"),
]

GRADIENTS = [
    EnsureShape(signed(2, 3), (2, -1)),
    Sample(After(signed(3), [signed(2)]), order=2),
]

NO_GRADIENT = {PreventGradient: "it is there to refuse one"}
