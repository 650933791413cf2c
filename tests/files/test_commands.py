import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_er.cli import main
from stream_er.evaluation.phonebook import generate
from stream_er.resolver import Resolver


@pytest.fixture(autouse=True)
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("generate --out . --records 600 --corrupted 1")


def run(command, *, input=None, fails=False):
    result = CliRunner().invoke(main, command, input=input, catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def scores(arguments, input=None):
    return json.loads(run(f"evaluate {arguments} --json", input=input).stdout)


def test_resolve_writes_the_rows_with_their_entities():
    result = run("resolve records.csv --out entities.csv")
    assert [row[:-1] for row in rows("entities.csv")] == rows("records.csv")
    assert result.stdout == ""
    assert "600 records" in result.stderr
    assert "phone (phone)" in result.stderr
    with Resolver() as resolver:
        expected = resolver.resolve(generate(600, corrupted=1).rows)
    assert [row[-1] for row in rows("entities.csv")[1:]] == expected


def test_row_numbers_from_standard_input_fit_a_truth_file():
    save("bare.csv", [row[2:] for row in rows("records.csv")])
    save("truth.csv", [("id", "entity"), *((number, row[1]) for number, row in enumerate(rows("truth.csv")[1:], 1))])
    result = run("resolve -", input=Path("bare.csv").read_bytes())
    scored = scores("- truth.csv", input=result.stdout_bytes)
    assert (scored["missing"], scored["unlabelled"]) == (0, 0)
    assert scored["pairwise"]["recall"] > 0.9


def test_ids_that_look_like_formulas_are_guarded_and_still_scored():
    for name in ("records.csv", "truth.csv"):
        header, *body = rows(name)
        save(name, [header, *([f"={row[0]}", *row[1:]] for row in body)])
    run("resolve records.csv --out entities.csv")
    assert rows("entities.csv")[1][0] == "'=r0000000"
    assert scores("entities.csv truth.csv")["missing"] == 0


def test_decisions_are_obeyed_and_a_repeated_id_keeps_its_rows():
    save("records.csv", [*rows("records.csv"), rows("records.csv")[1]])
    save("decisions.csv", [("a", "b", "same"), ("r0000000", "r0000001", "true")])
    result = run("resolve records.csv --decisions decisions.csv --out entities.csv")
    found = [row[-1] for row in rows("entities.csv")[1:]]
    assert (len(found), found[1], found[-1]) == (601, found[0], found[0])
    assert "repeated: 'book:r0000000'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("records.csv --link --out old.csv", "only one"),
        ("absent.csv --out old.csv", "cannot read absent.csv"),
        ("absent.csv --out nowhere/out.csv", "cannot write nowhere/out.csv"),
        ("old.csv --out old.csv", "no records"),
        ("records.csv --out out.xlsx", "cannot write .xlsx"),
    ],
)
def test_a_failed_run_says_why_and_destroys_nothing(arguments, words):
    Path("old.csv").write_text("old")
    assert words in run(f"resolve {arguments}", fails=True).stderr
    assert Path("old.csv").read_text() == "old"


def test_decisions_may_name_the_records_of_a_state_folder_by_id():
    run("resolve records.csv --state kept")
    save("more.csv", [("id", "source", "city"), ("new", "web", "Irbid")])
    save("decisions.csv", [("a", "b", "same"), ("r0000000", "new", "true"), ("r0000000", "absent", "true")])
    assert "1 unknown record, such as 'absent'" in run("resolve more.csv --state kept --decisions decisions.csv").stderr
    assert json.loads(run("explain r0000000 new --state kept --json").stdout)["same_entity"]


def test_arabic_is_printed_whatever_the_locale():
    run("resolve records.csv --state kept")
    command = [sys.executable, "-m", "stream_er", "entity", "e1", "--state", "kept"]
    shown = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (shown.returncode, shown.stderr) == (0, b"")
    assert rows("records.csv")[1][2] in shown.stdout.decode()


def test_a_snapshot_without_ids_is_refused():
    save("bare.csv", [row[2:] for row in rows("records.csv")])
    assert "bare.csv has none" in run("produce bare.csv --snapshot --bootstrap 127.0.0.1:1", fails=True).stderr


def test_doubts_about_a_truth_file_are_shown():
    Path("quoted.csv").write_text('id,entity\n1,"a\n2,a\n3,b"\n4,b\n')
    assert "quoted.csv: 'entity' in row 1 spans lines" in run("evaluate quoted.csv quoted.csv").stderr


def test_evaluate_takes_the_sources_from_either_file():
    save("plain.csv", [("id", "entity"), (1, "a"), (2, "a"), (3, "a")])
    save("sourced.csv", [("id", "source", "entity"), (1, "x", "a"), (2, "x", "a"), (3, "y", "a")])
    assert scores("plain.csv sourced.csv --link") == scores("sourced.csv plain.csv --link")
    assert "2 pairs found" in run("evaluate plain.csv sourced.csv --link").stdout


def test_help_loads_nothing_heavy():
    code = "import sys, stream_er.cli; print({'numpy', 'polars', 'rich', 'faust'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_shared_options_are_accepted_where_they_have_no_effect():
    shared = "--state kept --name people --bootstrap 127.0.0.1:1"
    assert "--bootstrap has no effect on `resolve`" in run(f"resolve records.csv {shared}").stderr
    status = run(f"status --json --link {shared}")
    assert json.loads(status.stdout)["records"] == 600
    assert "--link has no effect" in status.stderr
    assert "no effect" not in run("status --state kept").stderr


def test_review_reads_a_truth_file_by_its_named_id_column():
    save("labels.csv", [["note", "number", "entity"], *(["", row[0], row[-1]] for row in rows("truth.csv")[1:])])
    run("resolve records.csv --state kept")
    assert "answered 2 questions" in run("review --state kept --truth labels.csv --id number --count 2").stderr
