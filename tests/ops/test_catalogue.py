"""Checks that reach every op, so that a new one cannot be left half done."""

import ast
import json
from collections import defaultdict
from pathlib import Path

import pytest

import opwire
from opwire.ir.body import bodies_of
from opwire.ir.definition import Primitive
from opwire.ir.registry import DEFINITIONS
from opwire.ops.api import catalog, registry, stub
from opwire.ops.api.lacking import LACKING
from opwire_kernels.cpu.backend import kernel as cpu
from opwire_kernels.cuda import TUNED
from opwire_kernels.portable import PORTABLE
from opwire_kernels.portable.scalar_ops import SCALAR_OPS
from opwire_service.handlers.descriptors import read_op
from tests.ops.cases import CASES, FORMS
from tests.support.case import as_tuple, assert_fits, label
from tests.support.families import by_family
from tests.support.generated import assert_is_current
from tests.support.plans import calls_of, ops_within
from tests.support.server import assert_problem

CORE = {"cumsum_bp", "Pow_bp", "unsorted_segment_prod", "betainc", "rsub_scalar"}


every_op = by_family("op_class", registry.all_ops())


@every_op
def test_has_a_doc_a_row_and_a_public_class(op_class):
    assert op_class.__doc__.partition("\n")[0].endswith(".")
    assert any(type(case.op) is op_class for case in CASES)
    assert getattr(opwire.ops, op_class.__name__) is op_class


@every_op
def test_example_runs(portable, op_class):
    op = read_op(json.loads(json.dumps(catalog.entry(op_class)["example"])))
    for output, spec in zip(as_tuple(portable.execute(op)), op.specs, strict=True):
        assert_fits(output, spec)


@every_op
def test_is_marked_if_its_data_goes_through_the_host(op_class):
    calls = calls_of(read_op(catalog.entry(op_class)["example"]))
    assert op_class.definition.on_host == any(call.kernel.on_host for call in calls)


def test_the_kernels_are_those_of_the_primitives():
    """163 are for general maths, 6 for windows, 1 for boxes and 3 for random numbers."""
    primitives = [op for op in DEFINITIONS.values() if isinstance(op, Primitive)]
    assert {op.kernel for op in primitives if op.is_scalar} == SCALAR_OPS.keys()
    assert {op.kernel for op in primitives if not op.is_scalar} == PORTABLE.keys()
    assert len(SCALAR_OPS) + len(PORTABLE) <= 173
    for tuned, generated in (cpu, {"rsub_scalar"}), (TUNED, set()):
        assert CORE - {"unsorted_segment_prod"} - generated <= tuned.keys()
        assert tuned.keys() <= {op.kernel for op in DEFINITIONS.values()}


def test_the_table_reaches_every_primitive():
    reached = {typed.op.kernel for case in CASES for typed in ops_within(case.op.typed)}
    assert SCALAR_OPS.keys() | PORTABLE.keys() <= reached


@by_family("case", [c for c in CASES if c.op.definition.elementwise])
def test_an_elementwise_op_on_one_float_dtype_runs_as_one_kernel(case):
    if {x.dtype.name for x in case.op.inputs} in ({"float32"}, {"float64"}):
        assert len(calls_of(case.op)) <= case.op.num_outputs


def test_the_stub_page_is_current():
    assert_is_current(Path(opwire.ops.__file__).with_suffix(".pyi"), stub.source())


@by_family("case", CASES)
def test_args_survive_json_and_nd4j_lists(case):
    op = case.op
    lists = {"iArgs": op.i_args, "tArgs": op.t_args, "bArgs": op.b_args, "dArgs": op.d_args}
    assert {key: lists[key] for key in case.nd4j} == case.nd4j
    handles = [opwire.Spec(tensor.shape, tensor.dtype) for tensor in op.inputs]
    unlisted = {name: op.args[name] for name in op.convention.unlisted.split()}
    by_lists = opwire.op(op.op_name, *handles, **lists, **unlisted, **bodies_of(op.typed))
    by_name = read_op(json.loads(json.dumps(by_lists.descriptor(), allow_nan=False)))
    for rebuilt in (by_lists, by_name):
        assert (type(rebuilt), rebuilt.args, rebuilt.specs) == (type(op), op.args, op.specs)


@pytest.mark.parametrize(
    ("name", "lists", "args"),
    [
        ("reduce_sum", {"tArgs": [1.0]}, {"keep_dims": True}),
        ("reduce_sum", {"tArgs": [1.0], "bArgs": [False]}, {"keep_dims": False}),
        ("argmax", {"tArgs": [1.0]}, {"keep_dims": False}),
        ("cast", {"dArgs": [9]}, {"dst": "int32"}),
        ("reshape", {"iArgs": [2, 1]}, {"shape": (2, 1), "order": "c"}),
    ],
    ids=str,
)
def test_reads_the_other_forms_of_nd4j_lists(name, lists, args):
    assert opwire.op(name, [1, 2], **lists).args.items() >= args.items()


@pytest.mark.parametrize("form", FORMS, ids=lambda form: label(form[-1]))
def test_reads_the_other_forms_of_nd4j_requests(form):
    name, tensors, args, want = form
    assert opwire.op(name, *tensors, **args).descriptor() == want.descriptor()


def test_no_two_enums_have_the_same_names_in_different_orders():
    """`typing` takes them for one type, so one would get the other's codes."""
    orders = defaultdict(set)
    for path in Path(opwire.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Literal":
                names = tuple(map(ast.unparse, getattr(node.slice, "elts", [])))
                orders[frozenset(names)].add(names)
    assert {len(spellings) for spellings in orders.values()} == {1}


def test_an_op_that_we_lack_is_named_as_such():
    assert not any(map(registry.find, LACKING))
    with pytest.raises(opwire.UnknownOpError, match="lacks ND4J's op 'skipgram': ops for one"):
        opwire.op("skipgram")
    with pytest.raises(AttributeError, match="no class SkipGram; ops for one"):
        opwire.ops.SkipGram  # noqa: B018


def test_a_server_names_an_op_that_it_lacks_on_every_road(http):
    node, words = {"name": "cbow", "tensors": [1]}, "lacks ND4J's op 'cbow': ops for one"
    for response in (
        http.get("ops/cbow"),
        http.post("execute", json=node),
        http.post("run", json={"ops": [node | {"outputs": ["y"]}], "fetch": ["y"]}),
    ):
        assert_problem(response, 404, "unknown_op", words)
    # Far into a batch, unknown names get no suggestions, but these keep their reason.
    results = http.post("batch", json={"requests": [node] * 40}).json()["results"]
    assert [words in result["error"]["detail"] for result in results] == [True] * 40
