import copy
from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_er import intake
from stream_er.errors import InputError
from stream_er.intake import to_record, to_records_at_once
from stream_er.records import Record
from stream_er.settings import Input

seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("fields", "input", "key"),
    [
        ({"id": "007"}, Input(), "007"),
        ({" ID ": "7", "Source": "crm"}, Input(), "crm:7"),
        ({"id": 0, "source": 2}, Input(), "2:0"),
        ({"id": 7.0, "source": None}, Input(), "7"),
        ({"id": 10**30}, Input(), str(10**30)),
        ({"id": "a:b"}, Input(), r"a\:b"),
        ({"Customer No": "7"}, Input(id="customer_no"), "7"),
        ({"user": {"no": 7}, "meta": {"app": "web"}}, Input(id="user.no", source="meta.app"), "web:7"),
        ({"id": "7", "source": "other"}, Input(source_name="crm"), "crm:7"),
    ],
)
def test_finds_the_key(fields, input, key):
    assert to_record(fields | {"name": "Ali"}, input) == Record(key, {"name": "Ali"})


def test_fallbacks_serve_only_where_the_object_has_nothing():
    fallbacks = {"fallback_id": "9", "fallback_source": "web", "alias": "m"}
    assert to_record({"id": "", "source": ""}, Input(), **fallbacks) == Record("web:9", {}, alias="m")
    assert to_record({"id": "7", "source": "crm"}, Input(), **fallbacks).key == "crm:7"


def test_an_id_field_that_is_not_the_id_is_kept_under_another_name():
    assert to_record({"no": "7", "id": "x"}, Input(id="no")) == Record("7", {"input_id": "x"})


def test_flattens_and_leaves_the_object_alone():
    fields = {
        "id": "1",
        "address": {"city": "Amman", "zip": None},
        "phones": ["1", "", ["2"]],
        "children": [{"name": "Ali", "age": 3}, {"name": "Mona"}],
        "nothing": [None, {}],
    }
    before = copy.deepcopy(fields)
    assert to_record(fields, Input()).attributes == {
        "address.city": "Amman",
        "phones": ["1", "2"],
        "children.name": ["Ali", "Mona"],
        "children.age": [3],
    }
    assert fields == before


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (None, None),
        ("", None),
        (float("nan"), None),
        (np.datetime64("NaT", "ns"), None),
        (0, 0),
        (False, False),
        (np.int64(3), 3),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.datetime64("1987-04-12T00:00:00", "ns"), "1987-04-12"),
        (date(1987, 4, 12), "1987-04-12"),
        (datetime(1987, 4, 12, 8, tzinfo=UTC), "1987-04-12T08:00:00+00:00"),
        (Decimal("1.50"), "1.50"),
        (2**64, "18446744073709551616"),
        ("علي".encode(), "علي"),
        (b"\xff", "/w=="),
        ("a\ud800", r"a\ud800"),
    ],
    ids=ascii,
)
def test_values(value, stored):
    found = to_record({"id": "1", "x": value}, Input()).attributes.get("x")
    assert (found, type(found)) == (stored, type(stored))


@pytest.mark.parametrize(("value", "version"), [("10", 10), ("1.5", 1.5), (3, 3), (date(2020, 1, 2), "2020-01-02")])
def test_a_version_is_no_attribute_and_digits_count_as_a_number(value, version):
    assert to_record({"id": "1", "V": value}, Input(version="v")) == Record("1", {}, version)


def test_ignored_fields_go_with_all_below_them_and_are_not_measured():
    fields = {"id": "1", "Photo": "x" * 10**6, "meta": {"a": 1}, "metal": "iron"}
    assert to_record(fields, Input(ignore=("photo", "meta"))).attributes == {"metal": "iron"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else "secret"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"notes": "secret" * 20_000}, "'notes' holds more than"),
        ({"tags": ["secret"] * (intake.MAX_LIST_LENGTH + 1)}, "'tags' lists more than"),
        ({"tree": nested(30)}, "'tree.a.*nested"),
        ({f"c{n}": "secret" for n in range(intake.MAX_ATTRIBUTES + 1)}, "attributes"),
        ({"n" * 2_000: "secret"}, "has a name"),
        ({"a": "secret", "pages": ["secret" * 10_000] * 9}, "'pages' is the largest"),
    ],
)
def test_limits_name_the_record_the_field_and_the_remedy(fields, words):
    with pytest.raises(InputError, match=f"record 'r7'.*{words}.*ignore") as caught:
        to_record({"id": "r7"} | fields, Input())
    assert "secret" not in str(caught.value)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("fields", "input", "words"),
    [
        ({"name": "Ali"}, Input(), "--id"),
        ({"id": [1, 2]}, Input(), "--id"),
        ({"id": True}, Input(), "--id"),
        ({"id": "1"}, Input(source="shop"), "--source"),
        ({"id": "ع" * 1_001}, Input(), "shorter id"),
        ({"id": "1", "v": [1]}, Input(version="v"), "version"),
    ],
)
def test_refuses_a_record_that_cannot_be_named(fields, input, words):
    with pytest.raises(InputError, match=words):
        to_record(fields, input)


any_text = st.text(st.characters(exclude_categories=()), max_size=4)
leaves = st.none() | st.booleans() | st.integers() | st.floats() | any_text | st.binary(max_size=4) | st.dates()
trees = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(any_text, inner), max_leaves=8)


@seeded
@given(st.dictionaries(any_text | st.integers(), trees, max_size=4))
def test_any_object_survives_msgpack(fields):
    record = to_record(fields, Input(id="its id", source_name="s"), fallback_id="1")
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=Record) == record


@seeded
@given(
    st.lists(st.sampled_from(["id", "ID", "source", "a", "b"]), unique=True, min_size=1),
    st.lists(st.lists(st.sampled_from(["x", "ع", "a:b", "y", ""]), min_size=5, max_size=5), min_size=1, max_size=3),
    st.sampled_from([Input(), Input(id="a"), Input(source="b"), Input(source_name="s"), Input(ignore=("a", "id"))]),
    st.sampled_from([None, "file"]),
)
def test_columns_give_what_rows_give(names, rows, input, source):
    ids = [str(number) for number in range(len(rows))]
    columns = dict(zip(names, zip(*rows, strict=True), strict=False))
    at_once = to_records_at_once(columns, input, ids, source)
    assert at_once is None or list(at_once) == [
        to_record(dict(zip(names, row, strict=False)), input, fallback_id=id, fallback_source=source)
        for id, row in zip(ids, rows, strict=True)
    ]
