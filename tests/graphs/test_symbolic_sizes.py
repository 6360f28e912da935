"""A program is compiled once for many shapes, and gives what compiling for each would."""

import operator
import random

import numpy as np
import pytest

import opwire
from opwire import OpwireError, Spec, ops
from opwire.core.polynomial import evaluate
from opwire.core.symint import ShapeEnv, maximum
from opwire.graph.variable import needed_for
from opwire.ir.node import Function, Value, parameter
from opwire.primitives.creation import arange
from opwire.primitives.shape import broadcast_to, size
from opwire.primitives.slicing import indexed_shape
from opwire_kernels.devices import open_backend
from opwire_service.compiler import plan as planning
from opwire_service.compiler.plan import Plan
from opwire_service.compiler.program import Program
from opwire_service.config.limits import Limits
from opwire_service.runtime.jobs import Job
from opwire_service.runtime.reservation import Reservation, WorkMemory
from opwire_service.runtime.run import Run
from opwire_service.scheduling.context import RequestContext
from tests.ops.cases import CASES
from tests.support.families import by_family
from tests.support.plans import PORTABLE_BACKEND, kernels_of

pytestmark = pytest.mark.one_process

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def random_program(seed, values):
    """Every result of some random steps on these numbers."""
    rng, values = random.Random(seed), list(values)
    for _ in range(5):
        x, y = rng.choice(values), rng.choice([rng.choice(values), rng.randint(-4, 9)])
        x, y = rng.choice([(x, y), (y, x)])
        step = rng.choice([*ARITHMETIC, *ARITHMETIC, *COMPARISONS, "maximum", "slice"])
        if step == "maximum":
            values.append(maximum(abs(x), abs(y)))
        elif step == "slice":
            values += indexed_shape(values[:1], (slice(x, y, rng.choice([1, 2, -1, -3])),))
        else:
            values.append(step(x, y or 1))
    return values


def test_symbols_give_the_answers_of_all_sizes_that_pass_their_guards():
    passed = 0
    for seed in range(300):
        env = ShapeEnv([5, 8])
        found = random_program(seed, [env.variable(0), env.variable(1)])
        terms = [getattr(n, "terms", (((), n),)) for n in found]
        env.close()
        assert env.variables([5, 8])
        for sizes in [(m, n) for m in (2, 3, 4, 5, 6, 9) for n in (2, 5, 7, 8, 12)]:
            if variables := env.variables(sizes):
                got = [evaluate(each, variables) for each in terms]
                assert got == random_program(seed, sizes), (seed, sizes)
                passed += 1
    assert passed > 3000


@pytest.mark.parametrize(
    "use", [int, float, range, str, np.asarray, np.zeros, lambda n: [0] * n, lambda n: n / 2]
)
def test_a_symbol_is_pinned_by_code_that_needs_its_number(use):
    env = ShapeEnv([5])
    assert np.array_equal(use(env.variable(0) + 1), use(6))
    assert [env.variables([n]) for n in (4, 5, 6)] == [None, [5], None]


def test_sizes_for_which_a_derived_one_would_grow_without_bound_fail_at_once():
    env = ShapeEnv([3])
    length = env.variable(0)
    for _ in range(12):
        length = length * length // 3
    env.close()
    assert env.variables([3]) == [3] * 13
    assert env.variables([9]) is None


def test_a_symbol_cannot_be_a_key():
    with pytest.raises(TypeError, match="no hash"):
        {5: "five"}.get(ShapeEnv([5]).variable(0))


def outcome(program, inputs, backend=PORTABLE_BACKEND):
    limits, count = Limits(), len(program.function.outputs)
    with RequestContext() as context, np.errstate(all="ignore"):
        reservation = Reservation(limits, WorkMemory(limits, False), context, 0)
        try:
            outputs = Run(Job(program, inputs, range(count), []), backend, reservation).outputs()
        except OpwireError as error:
            return str(error)
    return [(y.shape, y.dtype, y.tobytes()) for y in outputs.fetched]


def without_symbols(program, inputs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "pattern_of", lambda sizes: ((), []))
        return outcome(afresh(program), inputs)


def afresh(program):
    return Program(program.function, program.sources, [*program.names.values()], program.known)


def has_symbols(case):
    return any(2 <= x.size <= 100 for x in case.op.inputs) and all(x.size for x in case.op.inputs)


@by_family("case", {type(case.op): case for case in filter(has_symbols, CASES)}.values())
def test_each_op_gives_the_same_as_without_symbols(case):
    arrays = [*case.op.tensors.values()]
    hidden = [parameter(Spec([None] * x.ndim, x.dtype)) for x in arrays]
    try:
        typed = case.op.typed.retyped(hidden, {})
    except OpwireError:  # The op needs some size as it is built.
        return
    program = Program(Function(hidden, Value.emit(typed, hidden)), ["x"] * len(arrays))
    for more in (0, 1):
        inputs = [np.resize(x, [n + more * (n > 1) for n in x.shape]) for x in arrays]
        assert outcome(program, inputs) == without_symbols(program, inputs)


def decoder():
    """A step of attention over a cache, with the arithmetic on shapes that exporters write."""
    graph, rng = opwire.Graph(), np.random.default_rng(0)
    x = graph.placeholder("x", (None, None, 16), "float32")
    past = graph.placeholder("past", (None, 2, None, 8), "float32")
    sizes, seen = ops.Shape(x).result, ops.SizeAt(past, 2).result
    total = seen + ops.Gather(sizes, np.array(1)).result
    table = graph.constant("table", rng.normal(size=(64, 16)).astype("float32"))
    x = x + ops.Gather(table, ops.Range(seen, total, 1, dtype="int64").result).result
    split = ops.Concat([sizes[:2], np.array([2, -1])], axis=0).result
    heads = ops.Permute(ops.Reshape(x, split).result, [0, 2, 1, 3]).result
    present = ops.Concat([past, heads], axis=2).result
    weights = ops.SoftMax(heads @ present.mT / 4).result
    merged = ops.Reshape(ops.Permute(weights @ present, [0, 2, 1, 3]).result, sizes).result
    targets = [
        ops.Tanh(merged @ table[:16]).result - merged.mean(-1, keep_dims=True),
        present,
        total,
    ]
    constants = {v: v.value for v in needed_for(targets) if v.value is not None}
    program, sources = Program.of_graph(targets, constants)

    def inputs(batch, tokens, cached):
        shapes = {"x": (batch, tokens, 16), "past": (batch, 2, cached, 8)}
        numbers = np.random.default_rng(cached)
        return [
            constants[v] if v in constants else numbers.random(shapes[v.name], "float32")
            for v in sources
        ]

    return program, inputs


def test_a_growing_cache_is_compiled_once():
    program, inputs = decoder()
    for cached in range(17, 60):
        assert outcome(program, inputs(1, 1, cached)) == without_symbols(
            program, inputs(1, 1, cached)
        )
    assert len({plan.schedule for plan in program.plans.values()}) == 1
    assert "64 is outside an axis" in outcome(program, inputs(1, 1, 64))


def test_a_plan_does_not_depend_on_those_before_it():
    (program, inputs), backend, rng = decoder(), open_backend("cpu"), random.Random(0)
    for _ in range(30):
        given = inputs(rng.choice([1, 3]), rng.choice([1, 5, 16, 19]), rng.randrange(0, 40))
        reused, new = Plan.of(program, given, backend), Plan(afresh(program), given, backend)
        assert (kernels_of(reused), reused.peak) == (kernels_of(new), new.peak)
        assert (reused.specs, reused.work) == (new.specs, new.work)
        assert outcome(program, given, backend) == outcome(afresh(program), given, backend)
    plans = program.plans.values()
    assert len({plan.schedule for plan in plans}) < len(plans)


def test_the_least_recently_used_plans_are_dropped():
    x = parameter(Spec([None], "float32"))
    program = Program(Function([x], [sum([x] * 20, x)]), ["x"])
    for length in range(2, 100):
        for each in (2, length):
            Plan.of(program, [Spec([each], "float32")], PORTABLE_BACKEND)
    sizes = [plan.specs[0].size for plan in program.plans.values()]
    assert sorted(sizes) == [2, *range(37, 100)]


def test_a_shape_that_depends_on_data_pins_no_size():
    x = parameter(Spec([None], "int64"))
    count = (x * arange(0, size(x), dtype=x.dtype)).sum(keep_dims=True)
    program = Program(Function([x], [broadcast_to(x[0], count)]), ["x"])
    for length in (3, 4, 5):
        ((shape, _, _),) = outcome(program, [np.ones(length, "int64")])
        assert shape == (length * (length - 1) // 2,)
    assert len({plan.schedule for plan in program.plans.values()}) == 1
