import io

import pytest

from stream_er import InputError, Resolver
from stream_er.errors import NotFoundError
from stream_er.index import lookups
from stream_er.records import Record
from tests.entities.harness import OTHER, PERSON, book


def test_a_record_finds_its_entity_first_and_nothing_is_inserted(resolver):
    entities, before = resolver.entities(), resolver.status()
    for record in book()[:50]:
        hits = resolver.search(record.attributes, limit=3)
        assert hits[0].entity == entities[record.key]
        assert hits[0].size == list(entities.values()).count(hits[0].entity)
        assert [hit.probability for hit in hits] == sorted((hit.probability for hit in hits), reverse=True)
        assert len({hit.entity for hit in hits}) == len(hits) <= 3
    assert resolver.status() == before


@pytest.mark.parametrize(
    "partial",
    [{"phone": "+962 79 123 4567"}, {"First Name": "ميسون", "city": "معان"}, {"third_name": "شكري", "nickname": "x"}],
)
def test_one_or_two_attributes_are_enough(resolver, partial):
    resolver.add(Record("a", PERSON))
    assert "a" in [hit.record.key for hit in resolver.search(partial, limit=3)]


def test_common_values_are_intersected_past_their_latest_holders(resolver, monkeypatch):
    monkeypatch.setattr(lookups, "_SEEDS", 100)
    resolver.pin()
    crowd = [
        Record(f"{name}{n}", {name: PERSON[name]})
        for name, size in (("third_name", 90), ("city", 300))
        for n in range(size)
    ]
    resolver.add([Record("a", {name: PERSON[name] for name in ("third_name", "city")}), *crowd])
    assert resolver.search({"third_name": PERSON["third_name"], "city": PERSON["city"]})[0].record.key == "a"


def test_a_search_by_unknown_attributes_names_the_known_ones(resolver):
    with pytest.raises(InputError, match="first_name"):
        resolver.search({"colour": "red"})
    with pytest.raises(InputError, match="limit"):
        resolver.search(PERSON, limit=0)


def test_every_holder_of_a_value_is_listed_even_of_a_placeholder(resolver):
    resolver.add([Record(r.key, r.attributes | {"phone": "0500000000"}) for r in book()[:80]])
    resolver.settle()
    entities = resolver.entities()
    hits = resolver.holders("٠٥٠٠٠٠٠٠٠٠")
    assert sorted(hit.entity for hit in hits) == sorted({entities[record.key] for record in book()[:80]})
    assert resolver.holders("0500000000", "phone", limit=5) == hits[:5]
    assert resolver.holders("0500000000", "city") == []


def test_an_empty_collection_answers_with_nothing():
    with Resolver() as resolver:
        assert resolver.search(PERSON) == resolver.holders("x") == resolver.review() == resolver.models() == []
        assert resolver.export(io.StringIO(), golden=True) == 0
        with pytest.raises(NotFoundError):
            resolver.explain("a", "b")


def test_a_deleted_records_values_leave_every_answer_at_once(resolver):
    secret = OTHER["family_name"]

    def answers() -> list[str]:
        files = io.StringIO(), io.StringIO()
        resolver.export(files[0])
        resolver.export(files[1], golden=True, rule="newest")
        asked = resolver.search({"family_name": secret}), resolver.holders(secret), resolver.entity(key="b")
        return [*map(repr, asked), *(file.getvalue() for file in files)]

    resolver.add([Record("b", PERSON), Record("a", PERSON | {"family_name": secret})])
    resolver.decide("a", "b", True)
    assert all(secret in answer for answer in answers())
    resolver.delete("a")
    resolver.delete("a")
    assert not any(secret in answer for answer in [*answers(), repr(resolver.review(1000))])
    with pytest.raises(NotFoundError):
        resolver.explain("a", "b")
    resolver.add(Record("a", OTHER))
    assert [hit.record.key for hit in resolver.holders(secret)] == ["a"]
