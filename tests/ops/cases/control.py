from opwire import op
from tests.support.case import Case, Sample, bools, f32, f64, i32, signed


def body(inputs, outputs, *ops):
    """Each op is its output's name, its own, and its tensors."""
    nodes = [{"name": name, "tensors": tensors, "outputs": [y]} for y, name, *tensors in ops]
    return {"inputs": inputs.split(), "ops": nodes, "outputs": outputs.split()}


# Whatever a mutation makes of n, this ends after three steps at most.
BELOW_3 = body("n x", "go", ("size", "abs", "n"), ("go", "less", "size", 3))
SQUARING = body("n x", "m y", ("m", "add", "n", 2), ("y", "multiply", "x", "x"))
HORNER = body("total x a", "next next", ("p", "multiply", "total", "a"), ("next", "add", "p", "x"))
BRANCHES = {
    "if_true": body("x y", "p", ("p", "multiply", "x", "y")),
    "if_false": body("x y", "x"),
}

CASES = [
    Case(
        op("while_loop", i32(0), f32(2, -3), cond=BELOW_3, body=SQUARING),
        want=[[4], [16, 81]],
        dtype=["int32", "float32"],
    ),
    Case(op("scan", 0, f64(1, 2, 3), 10, body=HORNER), want=[123, [1, 12, 123]]),
    Case(op("scan", 0, f64(1, 2, 3), 10, body=HORNER, reverse=True), want=[321, [321, 32, 3]]),
    Case(op("cond", bools(True), f32(1, 2), f32(3), **BRANCHES), want=[[3, 6]], dtype="float32"),
    Case(op("cond", 0, f32(1, 2), f32(3), **BRANCHES), want=[[1, 2]], dtype="float32"),
]

MISTAKES = [
    ("cond", [[1, 0], 1, 2], BRANCHES, r"operands\[0\]: expected a condition of one element"),
    ("scan", [0, 1, 10], {"body": HORNER}, "expected xs with the same number of rows"),
    ("scan", [0, [[1, 2]], 10], {"body": HORNER}, r"body: carry 0: expected float64\[\], got"),
    ("while_loop", [0], {"cond": BELOW_3, "body": SQUARING}, "cond: inputs: expected 1 name"),
]

GRADIENTS = [
    Sample(op("while_loop", i32(0), signed(2), cond=BELOW_3, body=SQUARING)),
    Sample(op("scan", signed(2), signed(3, 2), signed(2), body=HORNER)),
    Sample(op("cond", bools(True), signed(2), signed(2), **BRANCHES)),
]
