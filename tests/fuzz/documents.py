"""Requests that are nearly right. Random ones seldom get past an op's name."""

import base64
import copy

from opwire.ops.api import catalog, registry
from tests.support.wire import DTYPES

ENTRIES = [catalog.entry(op) for op in registry.all_ops()]
NAMES = [name for e in ENTRIES for name in (e["name"], e["class"], *e["aliases"])]
RESIDENTS = {
    "matrix": {"dtype": "float32", "data": [[1, 2], [3, 4]]},
    "indices": {"dtype": "int64", "data": [0, 1]},
    "empty": {"dtype": "float64", "shape": [0, 2], "data": []},
}

SMALL = [0, 1, 2, 3, -1, -2]
EDGES = [33, 255, 2**31, 2**56, 2**63 - 1, -(2**63), 2**64 - 1, 10**30, 0.5, -0.0, 1e308, 5e-324]
NUMBERS = [*SMALL * 3, *EDGES, "NaN", "Infinity", "-Infinity"]
STRAYS = [None, True, False, "", "x", "y0", "é\n", "~", "float32", "x" * 300, [], [[]], {}, [None]]
LISTS = ["iArgs", "tArgs", "bArgs", "dArgs"]
KEYS = ["name", "args", "tensors", "dtype", "shape", "data", "base64", "offset", "ref", "epoch"]
KEYS += ["keep", "encoding", "outputs", "fetch", "gradients", "of", "wrt", "seed", "x", *LISTS]


def descriptor(entry, random):
    """The op's example, with some of its tensors and args replaced."""
    example = entry["example"]
    tensors = [tensor(random) if random.random() < 0.3 else t for t in example["tensors"]]
    args = dict(example.get("args", {}))
    for arg in entry["args"]:
        if random.random() < 0.4:
            args[arg["name"]] = random.choice([number, numbers, anything])(random)
        if "tensor_position" in arg and random.random() < 0.3:
            given = args.pop(arg["name"], 0)
            tensors.insert(arg["tensor_position"], random.choice([given, tensor(random)]))
    if random.random() < 0.2:
        args = {arg["nd4j_list"]: numbers(random) for arg in entry["args"] if arg["nd4j_list"]}
    name = random.choice([entry["name"], entry["class"], *entry["aliases"]])
    return {"name": name, "args": args, "tensors": tensors}


def graph(node, count):
    """A descriptor that has `count` outputs as a graph, with a gradient for its first input."""
    tensors = {f"x{i}": given for i, given in enumerate(node["tensors"])}
    outputs = [f"y{i}" for i in range(count)]
    total = {"name": "reduce_sum", "tensors": ["y0"], "outputs": ["loss"]}
    return {
        "tensors": tensors,
        "ops": [node | {"tensors": list(tensors), "outputs": outputs}, total],
        "gradients": {"of": "loss", "wrt": {"x0": "dx"}},
        "fetch": [*outputs, "dx"],
    }


def number(random):
    return random.choice(NUMBERS)


def numbers(random):
    return [number(random) for _ in range(random.randrange(5))]


def tensor(random):
    dtype = random.choice(DTYPES).name
    shape = [random.choice([0, 1, 1, 2, 2, 3]) for _ in range(random.randrange(4))]
    values = random.choice([[0, 1], SMALL, NUMBERS])

    def nested(shape):
        return [nested(shape[1:]) for _ in range(shape[0])] if shape else random.choice(values)

    full = {"dtype": dtype, "data": nested(shape)}
    hollow = {"dtype": dtype, "shape": [0, *numbers(random)], "data": []}
    spec = {"dtype": dtype, "shape": [random.choice([n, None, number(random)]) for n in shape]}
    ref = {"ref": random.choice([*RESIDENTS, "missing"])}
    text = base64.b64encode(random.randbytes(random.randrange(9))).decode()
    source = random.choice([{"offset": random.choice([0, 8, number(random)])}, {"base64": text}])
    raw = {"dtype": dtype, "shape": shape} | source
    return random.choice([full, full, full, full["data"], hollow, spec, ref, raw])


def anything(random):
    if random.random() < 0.4:
        return random.choice(random.choice([STRAYS, STRAYS, NAMES]))
    return random.choice([number, numbers, tensor])(random)


def mutated(document, random):
    """A copy in which one value, at any depth, is replaced, dropped or added."""
    root = [copy.deepcopy(document)]
    places, pending = [], [root]
    while pending:
        node = pending.pop()
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 8)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                pending.append(node[key])
    (node, key), (other, its_key) = random.choice(places), random.choice(places)
    value = copy.deepcopy(other[its_key] if random.random() < 0.3 else anything(random))
    change = random.choice(["replace", "replace", "drop", "add"])
    if change == "replace" or node is root:
        node[key] = value
    elif change == "drop":
        del node[key]
    elif isinstance(node, dict):
        node[random.choice(KEYS)] = value
    else:
        node.insert(key, value)
    return root[0]
