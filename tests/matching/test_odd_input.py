import random

import numpy as np
import pytest

from stream_er import Resolver
from stream_er.index.view import load_view
from stream_er.learning.boundary import rival_boundary
from stream_er.store.facts import read_facts
from stream_er.text.normalise import normalise

_draw = random.Random(0)


def word(length=6):
    return "".join(_draw.choices("abcdefghijklmnop", k=length))


ODD = ["\0", "😀", "𠀀𠀁", "\ud800x", "张伟", "ﷺ" * 500, "x" * 99_000, "1" * 5000, "a-" * 3000, f"&#{'9' * 5000};", -1]
COLLECTIONS = {
    "one record": [{"a": "x"}],
    "no values": [{}, {"a": "unknown"}] * 3,
    "numbers": [{"a": _draw.uniform(-1, 1), "b": _draw.randrange(5)} for _ in range(30)],
    "long text": [{"a": " ".join(word() for _ in range(200))} for _ in range(12)] * 2,
    "wide": [{f"c{at}": word() for at in range(300)} for _ in range(2)] * 2,
    "rare columns": [{f"c{at}": word(), "n": word(2)} for at in range(100)],
    "odd values": [{"a": value, "b": [value, word()]} for value in ODD] * 2,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("name", COLLECTIONS)
def test_any_collection_gives_a_finite_model(name, link):
    with Resolver(link=link) as resolver:
        resolver.resolve([row | {"id": at, "source": f"s{at}"} for at, row in enumerate(COLLECTIONS[name])])
        engine = resolver.engine
        with engine.store.transaction(write=False):
            assert np.isfinite(engine.models[read_facts(engine.store).model].scorer.weights).all()
        resolver.delete(*resolver.entities())
        resolver.settle()
        assert resolver.status().entities == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [("-5", "5"), (-33.8688, 33.8688), ("-122.4194", "12.24194"), (".5", "5"), ("1,5", "15"), ("v2.0.1", "v2.1"),
     ("10.0.0.1", "10.1"), ("192.168.1.10", "192.168.11.0"), ("12E4", "120000"), ("4E-03", "0.004"),
     ("9.62791E+11", "962791000000")],
)  # fmt: skip
def test_different_numbers_stay_different(a, b):
    assert normalise(a)[1].replace(" ", "") != normalise(b)[1].replace(" ", "")


@pytest.mark.parametrize(("written", "plain"), [("19870412.0", "19870412"), ("-5.0", "-5"), ("4.10E+04", "41000")])
def test_a_whole_number_has_one_shape(written, plain):
    assert normalise(written) == normalise(plain)


def test_amounts_of_opposite_sign_differ():
    with Resolver(kinds={"balance": "number"}) as resolver:
        resolver.resolve([{"id": "a", "balance": -250.5}, {"id": "b", "balance": 250.5}])
        assert resolver.explain("a", "b").comparisons[0].comparison == "different"


def test_a_source_for_each_record_needs_no_square_table():
    rows = np.arange(1_000_000)
    assert rival_boundary(rows[:100], rows[100:200], np.full(100, 5.0), rows) == 0


def test_lists_of_similar_values_stay_short_in_a_large_block():
    pages = [{"id": at, "page": f"https://www.shop.example.com/en/products/item/{word()}"} for at in range(300)]
    with Resolver() as resolver:
        resolver.resolve(pages)
        engine = resolver.engine
        with engine.store.transaction(write=False):
            number = read_facts(engine.store).model
            view = load_view(engine.records, engine.records.numbers_from(0, 300), engine.models[number])
            similar = engine.rollout.matcher(number).values.similar(view, np.arange(300))
        assert np.bincount(similar.asked).max() == 32


@pytest.mark.parametrize("count", [5, 30, 300])
def test_records_that_are_counted_off_stay_apart(count):
    rows = [{"name": f"Customer {n}", "email": f"user{n}@example.com", "phone": f"555-{n:04}"} for n in range(count)]
    with Resolver() as resolver:
        entities = resolver.resolve([row | {"id": at} for at, row in enumerate([*rows, rows[0]])])
    assert len(set(entities)) == count
    assert entities[0] == entities[-1]


def test_a_few_records_are_judged_by_what_says_who_they_are():
    def grouped(*rows):
        with Resolver() as resolver:
            entities = resolver.resolve(
                [{"id": at, **dict(zip("abcd", row, strict=False))} for at, row in enumerate(rows)]
            )
        return [entities.index(entity) for entity in entities]

    assert grouped(
        ("International Business Machines", "1 Orchard Rd", "Armonk"),
        ("IBM", "1 Orchard Road", "Armonk"),
        ("Globex Inc.", "500 Oak Ave", "Portland"),
        ("Globex", "500 Oak Avenue", "Portland"),
        ("Northwind Traders", "200 Park Ave", "New York"),
        ("Contoso Pharmaceuticals", "200 Park Ave", "New York"),
    ) == [0, 0, 2, 2, 4, 5]
    assert grouped(
        ("John", "Smith", "1980-01-15", "12 High Street"),
        ("John", "Smyth", "1980-01-15", "12 High St"),
        ("John", "Smith", "2005-09-21", "12 High Street"),
        ("Peter", "Brown", "1975-11-30", "4 Mill Lane"),
        ("Pete", "Brown", "30/11/1975", "4 Mill Ln"),
    ) == [0, 0, 2, 3, 3]
    assert grouped(*[("Mona Adel", "mona@shop.example", "0591837264")] * 30) == [0] * 30
