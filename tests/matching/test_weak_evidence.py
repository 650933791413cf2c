import random
from collections import Counter

import pytest

from stream_er.batch import Batch
from stream_er.events import Split, Unmatch, fold
from stream_er.intake import to_record
from stream_er.matching.score import probability
from stream_er.resolver import Resolver
from tests.matching.people import GIVEN, full_names, groups, people, phone_book

PEOPLE, BOOK = people(), phone_book()
MONA = {"given": "Mona", "family": "Adel", "born": "1984-03-09", "town": "Irbid", "phone": "0591837264"}


def test_one_name_in_one_city_makes_no_giant_entity_and_no_more_work():
    draw = random.Random(0)
    rows = [{"id": n, "name": "محمد", "city": "عمان", "phone": f"07{draw.randrange(10**8):08}"} for n in range(52_000)]
    with Resolver() as resolver:
        assert max(Counter(resolver.resolve(rows[:50_000])).values()) <= 3
        with resolver.engine.store.transaction():
            batch = resolver.engine.run(Batch([to_record(row, resolver.settings.input()) for row in rows[50_000:]]))
    assert len(batch.candidates[0]) < 2000 * 100


@pytest.mark.parametrize(("row", "entities"), [({"name": "محمد", "city": "عمان"}, 3000), (MONA, 1)])
def test_a_file_of_nothing_but_copies_is_not_cut_into_arbitrary_parts(row, entities):
    with Resolver() as resolver:
        assert len(set(resolver.resolve(row | {"id": n} for n in range(3000)))) == entities


def test_an_initial_does_not_join_two_people_on_one_phone():
    home = {"family": "Saleh", "phone": "0593716284", "town": "Irbid"}
    ali, initial, amal = groups(PEOPLE, *({"given": given, **home} for given in ("Ali", "A.", "Amal")))
    assert ali != amal
    assert initial in (ali, amal)


def test_an_initial_does_not_join_two_full_names_on_one_phone():
    ordinary = [
        {"id": row["id"], "name": f"{row['given'] or ''} {row['family'] or ''}", "phone": row["phone"]}
        for row in PEOPLE
    ]
    ali, _, amal = groups(
        ordinary, *({"name": f"{given} Saleh", "phone": "0593716284"} for given in ("Ali", "A.", "Amal"))
    )
    assert ali != amal


@pytest.mark.parametrize("ordinary", [PEOPLE, PEOPLE[:30]])
def test_a_first_name_alone_is_no_match(ordinary):
    assert groups(ordinary, {"given": "Omar"}, {"given": "Omar"}) == "ab"


def test_a_shared_address_joins_nobody():
    staff = [{"given": given, "email": "info@shop.example"} for given in GIVEN[:10]]
    staff += [
        {"family": row["family"], "email": "info@shop.example"} for row in people(30, seed=5) if row["id"][-1] == "0"
    ][:10]
    assert len(set(groups(PEOPLE, *staff))) == 20


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("family", "unknown"),
        ("family", "غير معروف"),
        ("phone", "0500000000"),
        ("born", "1900-01-01"),
        ("family", "Zzyx"),
    ],
)
def test_a_placeholder_has_no_weight(attribute, value):
    rows = [row | {attribute: value} if at % 12 == 0 else row for at, row in enumerate(PEOPLE)]
    with Resolver() as resolver:
        resolver.resolve([*rows, *({"id": id, "given": "Mona", attribute: value} for id in "ab")])
        explanation = resolver.explain("a", "b")
    assert explanation.verdict != "matched"
    assert not any(found.weight for found in explanation.comparisons if found.attribute == attribute)


def test_merges_made_before_a_placeholder_was_known_are_undone():
    pair = [{"id": id, "given": "Mona", "phone": "0500000000", "born": "1900-01-01"} for id in "ab"]
    later = [
        row | {"id": f"later{row['id']}", "phone": "0500000000", "born": "1900-01-01"} for row in people(60, seed=9)
    ]
    with Resolver() as resolver:
        events = resolver.add([*PEOPLE, *pair]) + resolver.settle()
        assert fold(events)["a"] == fold(events)["b"]
        corrections = resolver.add(later) + resolver.settle()
    entities = fold(events + corrections)
    assert entities["a"] != entities["b"]
    assert {Unmatch, Split} <= {type(event) for event in corrections if event.cause == "model"}


def test_a_birth_date_alone_is_no_match():
    born = {"born": "1984-03-09"}
    assert (
        groups(PEOPLE, {"given": "Mona", "family": "Adel", **born}, {"given": "Tariq", "family": "Fahd", **born})
        == "ab"
    )


def test_lists_agree_if_one_value_does():
    with Resolver() as resolver:
        resolver.resolve([*PEOPLE, {"id": "a", **MONA, "phone": ["0587771234", MONA["phone"]]}, {"id": "b", **MONA}])
        assert {found.attribute: found.comparison for found in resolver.explain("a", "b").comparisons}[
            "phone"
        ] == "equal"


def test_a_record_with_an_impossible_date_is_kept():
    assert groups(PEOPLE, MONA | {"born": "2001-13-40"}, MONA | {"born": "2001-12-40"}) == "aa"


def test_swapped_names_match_with_weaker_evidence():
    swapped = MONA | {"given": "Adel", "family": "Mona"}
    with Resolver() as resolver:
        entities = resolver.resolve([{"id": "a", **MONA}, {"id": "b", **MONA}, {"id": "c", **swapped}, *PEOPLE])
        exact, weaker = (sum(found.weight for found in resolver.explain("a", other).comparisons) for other in "bc")
    assert len(set(entities[:3])) == 1
    assert weaker < exact


def test_a_feminine_ending_makes_another_person():
    home = {"second_name": "حسن", "third_name": "علي", "family_name": "النجار", "city": "إربد", "phone": "0791234567"}
    assert groups(BOOK, {"first_name": "أمير", **home}, {"first_name": "أميرة", **home}) == "ab"


def test_a_lineage_may_be_shortened_but_its_tail_is_the_father():
    names = ("سامي حسن علي النجار", "سامي النجار", "حسن علي النجار")
    assert groups(full_names(), *({"name": name, "phone": "0791234567"} for name in names)) == "aab"


def test_a_father_is_not_his_son_in_several_columns():
    columns, home = ("first_name", "second_name", "third_name"), {"family_name": "النجار", "phone": "0791234567"}
    lineages = ("سامي", "حسن", "علي"), ("حسن", "علي", "يوسف")
    assert groups(BOOK, *(dict(zip(columns, lineage, strict=True)) | home for lineage in lineages)) == "ab"


def test_an_omitted_name_is_not_a_contradicted_one():
    whole = {"name": "Fahd Nasser Harbi", "phone": "0791234567"}
    assert groups(full_names(), whole, whole | {"name": "Fahd Harbi"}) == "aa"
    assert groups(full_names(), whole, whole | {"name": "Fahd Majed Harbi"}) == "ab"


def test_a_sparse_record_joins_what_its_entity_knows_as_a_whole():
    shared = {"phone": MONA["phone"], "email": "madel@irbid.example"}
    members = [{"id": "a", "family": "Adelwick", **shared}, {"id": "b", "born": MONA["born"], **shared}]
    sparse = {"id": "c", "family": "Adelwick", "born": MONA["born"]}
    with Resolver() as resolver:  # under the prior, so that the threshold can be set just above either pair
        resolver.add([*members, sparse])
        threshold = probability(max(resolver.explain("c", member).score for member in "ab") + 0.5)
    for present, entities in ((members[:1], 2), (members[1:], 2), (members, 1)):
        with Resolver(threshold=threshold) as resolver:
            resolver.add([*present, sparse])
            assert resolver.status().entities == entities
