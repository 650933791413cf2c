"""`resolve` on an empty collection stores, trains and matches in one pass, a part at a time."""

import pytest

from stream_er import Resolver, first_load
from stream_er.errors import InputError
from tests.entities.harness import groups
from tests.matching.people import phone_book

BOOK = phone_book(600)


def resolved(rows):
    with Resolver() as resolver:
        entities = dict(zip([row["id"] for row in rows], resolver.resolve(iter(rows)), strict=True))
        assert entities == resolver.entities()
        return groups(entities)


@pytest.mark.parametrize("rows", [BOOK, [row | {"phone": "1"} for row in BOOK[:300]] + BOOK], ids=["once", "twice"])
def test_the_size_of_the_parts_changes_nothing(monkeypatch, rows):
    whole = resolved(BOOK)
    monkeypatch.setattr(first_load, "_STORED_AT_ONCE", 70)
    monkeypatch.setattr(first_load, "_MATCHED_AT_ONCE", 250)
    assert resolved(rows) == whole


def test_a_bad_record_in_a_later_part_stores_none(monkeypatch):
    monkeypatch.setattr(first_load, "_STORED_AT_ONCE", 70)
    with Resolver() as resolver:
        with pytest.raises(InputError, match="no value in 'id'"):
            resolver.resolve([*BOOK, {"name": "Omar"}])
        assert resolver.entities() == {}
