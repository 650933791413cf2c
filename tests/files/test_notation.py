"""Dates and numbers as a locale or a spreadsheet writes them give the plain form, or a warning."""

import pytest

from stream_er.files import read_records
from stream_er.records import Record
from stream_er.settings import Settings


@pytest.fixture
def read(tmp_path):
    def read(name, cells, **settings):
        path = tmp_path / "people.csv"
        rows = [f"id;{name}", *(f"{at};{cell}" for at, cell in enumerate(cells.split("|")))]
        path.write_text("\n".join(rows), "utf-8")
        reading = read_records([path], Settings(**settings))
        assert "|".join(reading.columns(["x"] * len(reading.records))[name]) == cells
        return "|".join(record.attributes.get(name, "") for record in reading.records), reading.notes

    return read


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        ("04/12/1987|04/25/1987||soon", "1987-04-12|1987-04-25||soon"),
        ("4/12/1987 0:00|4/25/1987 12:00:00 AM|4/1/1987 09:30", "1987-04-12|1987-04-25|1987-04-01 09:30"),
        ("12/04/1987 00:00|25/04/1987 00:00", "1987-04-12|1987-04-25"),
        ("٠٤/١٢/١٩٨٧|٠٤/٢٥/١٩٨٧", "1987-04-12|1987-04-25"),
        ("4.000|12,5|-1.250,75 €", "4000|12.5|-1250.75"),
        ("4.000|950|1.250.000", "4000|950|1250000"),
        ("٤.٠٠٠|١٢,٥", "4000|12.5"),
        ("1,250|0,5", "1.250|0.5"),
        ("4,000|12.5", "4000|12.5"),
        ("4 000|950|1\u00a0250\u202f000", "4000|950|1250000"),
        ("1,25E+03|5E-01", "1250|0.5"),
        ("(12.50)|3.25-|7", "-12.50|-3.25|7"),
    ],
)
def test_the_column_tells_what_a_value_means(read, cells, plain):
    assert read("x", cells) == (plain, [])


@pytest.mark.parametrize(
    "cells",
    [
        "04/12/1987|25/04/1987",
        "04/04/1987",
        "31879|90210",
        "12E4|4E-03|7E-01",
        "1.2.10|2.000|3.1",
        "1.100.200|2.100.300",
        "079 123 456|078 111 222",
        "791 234 567|781 112 223|771 112 223|761 112 223|112 223",
        "192.168.100.200|172.116.100.101",
        "31.953|35.91",
        "$1,079.50|$12.00",
    ],
)
def test_other_values_stay_as_typed(read, cells):
    assert read("x", cells) == (cells, [])


@pytest.mark.parametrize(
    ("name", "cells", "plain", "words"),
    [
        ("x", "04/12/1987|05/06/1990", None, "day or month"),
        ("x", "04/12/1987|04/25/1987|25/04/1987", None, "took the day"),
        ("x", "1/2/1987|1/25/1987|1/26/1987|25/1/1987", "1987-01-02|1987-01-25|1987-01-26|1987-01-25", "the month"),
        ("x", "04/12/87|04/25/87", None, "no century"),
        ("x", "4.000|950", None, "thousands or decimals"),
        ("x", "4,000|950", None, "thousands or decimals"),
        ("x", "4.000|1,5|2.5", None, "thousands or decimals"),
        ("x", "(12)|7", None, "negative"),
        ("x", "31879|1990-01-02", "1987-04-12|1990-01-02", "31879 for 1987-04-12"),
        ("birthDate", "31879|9000|31879.5|1987", "1987-04-12|1924-08-21|1987-04-12T12:00:00|1987", "day"),
        ("تاريخ الميلاد", "31879", "1987-04-12", "day numbers"),
    ],
)
def test_what_is_unclear_gets_one_warning(read, name, cells, plain, words):
    found, (note,) = read(name, cells)
    assert found == (plain or cells)
    assert repr(name) in note
    assert words in note


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("born_postcode", "11118|21110"),
        ("رمز مكان الميلاد", "11118|21110"),
        ("version", "1.2.2019|1.13.2020"),
        ("note", "1 call|2 calls|3 letters|04/05/1987"),
    ],
)
def test_codes_and_remarks_are_not_taken_for_dates(read, name, cells):
    assert read(name, cells) == (cells, [])


def test_settings_overrule_the_look_of_a_column(read):
    assert read("x", "31879", kinds={"X": "date"})[0] == "1987-04-12"
    assert read("x", "4.000|12,5", kinds={"x": "code"}) == ("4.000|12,5", [])
    assert read("x", "4.000", ignore=("x",)) == ("", [])


def test_the_sample_spans_the_column(read):
    plain, notes = read("x", "|".join(["04/12/1987"] * 5_000 + ["04/25/1987"] * 50))
    assert (plain[:10], notes) == ("1987-04-12", [])


def test_ids_and_typed_cells_are_left_alone(tmp_path):
    path = tmp_path / "people.jsonl"
    path.write_text('{"id": "4.000", "dob": 31879, "x": 1.253}\n{"id": "1,5", "dob": [7], "x": null}')
    assert read_records([path], Settings()).records == [
        Record("4.000", {"dob": "1987-04-12", "x": 1.253}),
        Record("1,5", {"dob": [7]}),
    ]
