"""The declarations against ND4J's catalogue, in the folder that OPWIRE_REFERENCE_DATA names."""

from collections import Counter

from opwire.ops.api import registry
from opwire.ops.api.lacking import LACKING
from tests.ops.cases import CASES
from tests.support.families import by_family
from tests.support.reference_data import load, needs_the_folder

ENTRIES = {entry["name"]: entry for entry in load("nd4j/catalog.jsonl")}
OURS = [op for op in registry.all_ops() if op.op_name in ENTRIES]


def class_names(entry):
    return {java["class"].rpartition(".")[2] for java in entry.get("java", [])}


USES = Counter(name for entry in ENTRIES.values() for name in class_names(entry))

pytestmark = needs_the_folder
every_op = by_family("op_class", OURS)


@every_op
def test_a_class_keeps_a_name_that_is_its_own(op_class):
    own = {name for name in class_names(ENTRIES[op_class.op_name]) if USES[name] == 1}
    assert not own or op_class.__name__ in own


@every_op
def test_answers_to_every_alias(op_class):
    for alias in ENTRIES[op_class.op_name].get("aliases", []):
        assert alias in ENTRIES or registry.find(alias) is op_class, alias


@every_op
def test_has_the_type_and_number(op_class):
    kinds = []
    for java in ENTRIES[op_class.op_name].get("java", [{"type": "CUSTOM"}]):
        numbers = None if java["type"] == "CUSTOM" else java.get("opNum")
        kinds += [(java["type"], n) for n in (numbers if isinstance(numbers, list) else [numbers])]
    assert (op_class.op_type, op_class.op_num) in kinds


def test_every_name_is_served_or_known_to_be_lacking():
    for name, entry in ENTRIES.items():
        for spelling in (name, *entry.get("aliases", [])):
            assert registry.find(spelling) or spelling in LACKING, spelling


def test_at_least_480_names_are_served_and_have_a_row():
    assert len({case.op.op_name for case in CASES} & ENTRIES.keys()) >= 480
