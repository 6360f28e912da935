"""Long JSON is parsed in slices. Wherever they are cut, it must mean what it does whole."""

import json
import tracemalloc

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opwire import MalformedRequestError, OpwireError, TooLargeError
from opwire.core.convert import typed
from opwire.wire import json_slices
from opwire.wire.json_reader import JsonReader
from opwire.wire.tensors import read_tensor
from opwire_service.config.limits import Limits

pytestmark = pytest.mark.one_process  # Only the gateway reads requests.

TEXTS = st.text('a,:[]{}"\\/ \né€😀', max_size=30)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.floats(-9, 9) | TEXTS,
    lambda members: st.lists(members, max_size=5) | st.dictionaries(TEXTS, members, max_size=5),
    max_leaves=20,
)
STYLES = st.fixed_dictionaries(
    {"indent": st.sampled_from([None, 0, 40]), "ensure_ascii": st.booleans()}
)
SIZES = st.integers(16, 60)
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def read(text, size=json_slices.SLICE_BYTES, hold=lambda size: None, **limits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_slices, "SLICE_BYTES", size)
        return JsonReader(Limits(**limits), hold).read(text)


@seeded
@given(DOCUMENTS, STYLES, SIZES)
def test_a_document_reads_back(document, style, size):
    assert repr(read(json.dumps(document, **style).encode(), size)) == repr(document)


@seeded
@given(DOCUMENTS, STYLES, SIZES, st.data())
def test_damaged_text_is_refused_exactly_when_it_is_not_json(document, style, size, data):
    text = json.dumps(document, **style).encode()
    at = data.draw(st.integers(0, len(text)))
    stray = data.draw(st.sampled_from([b"", *(bytes([c]) for c in b',:[]{}"\\1 \xff')]))
    text = text[:at] + stray + text[at + data.draw(st.integers(0, 2)) :]
    try:
        whole = orjson.loads(text)
    except orjson.JSONDecodeError:
        with pytest.raises(MalformedRequestError):
            read(text, size)
    else:
        assert repr(read(text, size)) == repr(whole)


@pytest.mark.parametrize("size", range(16, 40, 3))
def test_an_error_has_its_line_and_column(size):
    text = '{"é": [NaN, -Infinity, 1],\n "' + "€" * 30 + '":' + " " * 50 + "[NaN,\n  'é']}"
    place = rf"line 3 column 3 \(char {len(text) - 5}\)"
    with pytest.raises(MalformedRequestError, match=place):
        read(text.encode(), size)


@pytest.mark.parametrize("size", range(16, 40, 3))
def test_the_last_of_a_repeated_key_wins(size):
    text = b'{"a":[1],"b":{"c":2},"a":[3,4,5,6,7,8,9,10,11,12],"b":{"d":5,"e":6,"d":[7,8]}}'
    assert repr(read(text, size)) == repr(json.loads(text))


ELEMENTS = [
    st.integers(-200, 200),
    st.booleans(),
    st.floats() | st.just(2**63 - 1),
    st.sampled_from([0, -0.0, 1, 1, 1, True, None, "NaN", "x", [], [1], {"a": [1, 2]}]),
]


@seeded
@given(st.data(), st.sampled_from(ELEMENTS), st.lists(st.integers(0, 6), min_size=1, max_size=3))
def test_a_tensor_is_the_same_in_slices(data, elements, shape):
    rows = elements
    for length in shape:
        rows = st.lists(rows, min_size=length, max_size=length + data.draw(st.booleans()))
    text = json.dumps({"tensors": [data.draw(rows)]}).encode()
    dtype = data.draw(st.sampled_from([None, *map(np.dtype, ["int64", "float32", "bool"])]))

    def outcome(document):
        try:
            array = typed(read_tensor(document["tensors"][0]), dtype)
        except OpwireError as error:
            return error.code
        return array.dtype, array.shape, array.tobytes()

    assert outcome(read(text, data.draw(st.integers(16, 300)))) == outcome(json.loads(text))


def repeated(start, unit, end, size=150_000):
    return start + unit * (size // len(unit)) + end


TENSORS = {
    "tiny rows": repeated(b'{"tensors":[[', b"[0.125],", b"[1]]]}"),
    "digits": repeated(b'{"data":[', b"0,", b"1]}"),
    "booleans": repeated(b'{"data":[', b"true,", b"true]}"),
    "empty rows": repeated(b'{"data":[', b"[],", b"[]]}"),
    "ragged": repeated(b'{"data":[1,', b"[],", b"[]]}"),
    "many tensors": repeated(b'{"tensors":[', b"[%b[1]]," % (b"[0.5]," * 99), b"1]}"),
    "base64": repeated(b'{"base64":"', b"AAAA", b'"}'),
    "white space": repeated(b"[", b" ", b"]"),
}
STRUCTURES = {
    "objects": repeated(b"[", b'{"a":{}},', b"1]"),
    "lists": repeated(b"[", b"[[[1]]],", b"1]"),
    "wide strings": repeated(b"[", '"😀{}",'.format("a" * 99).encode(), b"1]"),
}


@pytest.mark.parametrize("name", TENSORS | STRUCTURES)
def test_memory_is_admitted_before_it_is_taken(name):
    text, admitted = (TENSORS | STRUCTURES)[name], []

    def hold(size):
        assert not admitted or tracemalloc.get_traced_memory()[1] <= sum(admitted)
        admitted.append(size)

    tracemalloc.start()
    try:
        document = read(text, 1 << 11, hold)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    del document
    assert peak <= sum(admitted)
    assert name in STRUCTURES or kept < 3 * len(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (repeated(b"[", b"0,", b"0]"), "MAX_JSON_MEMBERS"),
        (b"{%b}" % b",".join(b'"%d":0' % n for n in range(2000)), "MAX_JSON_MEMBERS"),
        (repeated(b"[", b"[%b[]]," % (b"{}," * 999), b"0]", 300_000), "MAX_JSON_ITEMS"),
        (repeated(b'{"name":"', b"a", b'"}', 300_000), "262144 characters"),
    ],
    ids=["list", "object", "items", "string"],
)
def test_structure_past_a_limit_is_refused_before_the_rest_is_read(text, words):
    with pytest.raises(TooLargeError, match=words):
        read(text + b" " * 100_000 + b"not JSON", max_json_members=1000, max_json_items=50_000)
