"""The commands, on a state folder."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from stream_er import Resolver
from stream_er.cli import main, reviewing
from stream_er.evaluation.phonebook import write_phonebook
from stream_er.records import Record
from tests.entities.harness import PERSON, book


@pytest.fixture
def run(state):
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, [*map(str, arguments), "--state", str(state)], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run


def test_each_query_prints_a_table_or_json(run):
    phone = book()[1].attributes["phone"]
    assert json.loads(run("status", "--json"))["settled"] is True
    assert "1,000 records" in run("status")
    [hit, *_] = json.loads(run("search", f"phone={phone}", "--json"))
    assert hit["entity"] in run("search", json.dumps({"phone": phone})).split()
    assert hit["entity"] in run("search", "--exact", phone, "--in", "phone").split()
    assert phone in run("entity", hit["entity"])
    assert phone in run("explain", "r0000001", "r0000002")


def test_decisions_are_made_listed_refused_and_withdrawn(run, tmp_path):
    assert '"type":"match"' in run("decide", "r0000001", "r0000002", "same")
    (answers := tmp_path / "answers.csv").write_text("a,b,same\nr0000002,r0000003,yes\nr0000001,r0000003,no\n")
    assert "1 of the 2 decisions were refused" in run("decide", "--decisions", answers, fails=True)
    assert "no record 'r9'" in run("decide", "r9", "r0000002", "same", fails=True)
    run("decide", "r0000001", "r0000002", "withdraw")
    assert run("decide") == "a,b,same\nbook:r0000002,book:r0000003,true\n"
    assert json.loads(run("status", "--json"))["settled"]


def test_models_are_listed_rolled_back_and_unpinned(run, state):
    with Resolver(state) as resolver:
        resolver.add(Record("a", PERSON))
        resolver.settle()

    def states(*action):
        return [model["state"] for model in json.loads(run("models", *action, "--json"))]

    assert states() == ["retired", "serving"]
    assert states("rollback") == ["pinned", "retired"]
    assert states("pin", 2) == ["retired", "pinned"]
    assert "serving" in run("models", "unpin")
    assert "there is no model 9" in run("models", "pin", 9, fails=True)


def test_a_review_from_the_truth_then_an_export_that_can_be_scored(run, tmp_path):
    write_phonebook(tmp_path, 1000)
    questions = list(csv.DictReader(io.StringIO(run("review", "--count", 3))))
    assert [question["same"] for question in questions] == [""] * 3
    run("review", "--truth", tmp_path / "truth.csv", "--count", 5)
    assert json.loads(run("status", "--json"))["decisions"] == 5
    run("export", "--out", tmp_path / "entities.csv")
    scored = CliRunner().invoke(
        main, ["evaluate", str(tmp_path / "entities.csv"), str(tmp_path / "truth.csv"), "--json"]
    )
    assert json.loads(scored.stdout)["pairwise"]["f1"] > 0.9


def test_only_a_file_of_questions_gets_the_mark_that_excel_needs(run, tmp_path):
    run("review", "--count", 3, "--out", tmp_path / "questions.csv")
    assert (tmp_path / "questions.csv").read_text("utf-8") == "\ufeff" + run("review", "--count", 3)


def test_an_export_is_not_written_under_the_name_of_another_format(run, tmp_path):
    assert "cannot write .xlsx" in run("export", "--out", tmp_path / "entities.xlsx", fails=True)


def test_an_interview_takes_answers_until_it_is_quit(resolver):
    with CliRunner().isolation(input="y\ns\nn\nq\n"):
        reviewing.interview(resolver, 10)
    assert sorted(decision.same for decision in resolver.decisions()) == [False, True]


def test_a_folder_remembers_how_it_was_matched(run, state):
    shutil.rmtree(state)
    with Resolver(state, link=True) as resolver:
        resolver.resolve([Record("crm:1", PERSON), Record("crm:2", PERSON), Record("web:3", {"city": "Irbid"})])
    run("decide", "crm:1", "web:3", "different")
    assert json.loads(run("explain", "crm:1", "crm:2", "--json"))["verdict"] == "same source"


def test_record_text_cannot_steer_the_terminal(run, state):
    with Resolver(state) as resolver:
        resolver.add(Record("a", {"city": "\x1b[2J[red]Amman[/nothing]"}))
    assert " [2J[red]Amman[/nothing]" in run("entity", "--key", "a")


def test_a_folder_in_use_can_be_read_but_not_changed(resolver, state):
    def command(*arguments):
        line = [sys.executable, "-m", "stream_er", *arguments, "--state", str(state)]
        return subprocess.run(line, capture_output=True, text=True)

    assert json.loads(command("status", "--json").stdout)["records"] == 1000
    assert "another process is writing" in command("models", "pin").stderr


def test_a_missing_folder_is_reported_and_not_made(tmp_path):
    result = CliRunner().invoke(main, ["decide", "a", "b", "same", "--state", str(tmp_path / "typo")])
    assert "holds no state" in result.stderr
    assert not (tmp_path / "typo").exists()
