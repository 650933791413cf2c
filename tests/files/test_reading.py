import pytest

from stream_er.errors import InputError
from stream_er.files import read_decisions, read_entities, read_records
from stream_er.records import Decision, Record, split_key
from stream_er.settings import Input, Settings


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    return save


def keys(*paths, lasting=False, **settings):
    return [record.key for record in read_records(paths, Settings(**settings), lasting=lasting).records]


def test_one_file_with_no_ids_gets_plain_row_numbers(save):
    reading = read_records([save("a.csv", "name\nAli\n\nMona\n")], Settings(), lasting=False)
    assert [record.key for record in reading.records] == ["1", "2"]
    assert reading.columns(["x", "y"]) == {"id": ["1", "2"], "name": ["Ali", "Mona"], "entity": ["x", "y"]}


def test_several_files_are_sources_and_share_their_columns(save):
    paths = [save("crm.csv", "id,first_name\n1,Ali\n"), save("web.jsonl", '{"ID": 1, "First Name": "Aly", "n": [2]}')]
    reading = read_records(paths, Settings())
    assert reading.records == [Record("crm:1", {"first_name": "Ali"}), Record("web:1", {"first_name": "Aly", "n": [2]})]
    assert reading.columns(["x", "x"]) == {
        "source": ["crm", "web"],
        "id": ["1", "1"],
        "first_name": ["Ali", "Aly"],
        "n": ["", "[2]"],
        "entity": ["x", "x"],
    }


@pytest.mark.parametrize("text", ["name\nAli\n", "source,name\ncrm,Ali\n"])
@pytest.mark.parametrize("source_name", [None, "crm"])
def test_made_ids_never_collide(save, text, source_name):
    paths = [save(name, text) for name in ("may/a.csv", "june/a.csv", "june/a.txt", "b.csv")]
    assert len(set(keys(*paths, source_name=source_name))) == 4

    def separately(*paths):
        return {key for path in paths for key in keys(path, lasting=True, source_name=source_name)}

    earlier = separately(*paths)
    assert len(earlier) == 4
    assert separately(*paths) == earlier
    assert separately(save("b.csv", text.replace("Ali", "Mona"))).isdisjoint(earlier)


def test_a_lasting_record_keeps_its_row_number_as_its_id(save):
    assert split_key(keys(save("a.csv", "name\nAli\n"), lasting=True)[0])[1] == "1"


def test_each_file_may_have_its_own_settings(save):
    paths = save("a.csv", "no,name\n5,Ali\n"), save("b.csv", "id,name\n6,Ali\n")
    assert keys(*paths, inputs={"a.csv": Input(id="no"), "b": Input(source_name="web")}) == ["a:5", "web:6"]


def test_settings_that_name_nothing_are_reported(save):
    path = save("people.jsonl", '{"id": 1, "Home Town": {"name": "Irbid"}, "notes": "x"}')
    sound = Settings(kinds={"home_town.name": "name"}, ignore=("Notes",), inputs={"shops.csv": Input()})
    assert read_records([path], sound).notes == []
    misspelt = Settings(kinds={"fone": "phone"}, ignore=("note",), version="rev", inputs={"poeple.jsonl": Input()})
    notes = " ".join(read_records([path], misspelt).notes)
    assert all(f"{name!r}, but" in notes for name in ("fone", "note", "rev", "poeple.jsonl"))


def test_repeated_ids_are_kept_and_reported(save):
    reading = read_records([save("a.csv", "id,name\n1,Ali\n2,Omar\n1 ,Mona\n")], Settings())
    assert [record.key for record in reading.records] == ["1", "2", "1"]
    assert "repeated: '1'" in reading.notes[0]


def test_a_rejected_row_is_reported_and_written_with_no_entity(save):
    reading = read_records([save("a.csv", f"id,name\n1,Ali\n,Omar\n3,{'x' * 200_000}\n4,Mona\n")], Settings())
    assert reading.columns(["x", "y"])["entity"] == ["x", "", "", "y"]
    assert "a.csv, row 2" in reading.rejects[1]


def test_an_entity_column_of_the_input_is_kept(save):
    reading = read_records([save("a.csv", "id,Entity\n1,Acme\n")], Settings())
    assert reading.columns(["x"]) == {"id": ["1"], "input_entity": ["Acme"], "entity": ["x"]}


def test_mistakes_in_the_command_are_named(save):
    path = save("a.csv", "no,name\n1,Ali\n")
    with pytest.raises(InputError, match=r"'number'.*The columns are 'no', 'name'"):
        keys(path, id="number")
    with pytest.raises(InputError, match=r"'shop'.*The columns are"):
        keys(path, source="shop")
    with pytest.raises(InputError, match="twice"):
        keys(path, path)
    with pytest.raises(InputError, match="no encoding 'arabian'"):
        read_records([path], Settings(), encoding="arabian")


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("ID;Entity\n007;a\n7;b\n", {"007": "a", "7": "b"}),
        ("id,source,name,entity\n1,crm,Ali,a\n,crm,Omar,\n", {"crm:1": "a"}),
        ("id,entity\n1,NULL\n2,NA\n", {"1": "", "2": ""}),
        ("key,source,entity\ncrm:1,crm,a\n", {"crm:1": "a"}),
        ("customer,name,entity\n1,Ali,a\n1,Aly,a\n", {"1": "a"}),
    ],
)
def test_reads_entities(save, text, entities):
    assert read_entities(save("truth.csv", text)) == entities


@pytest.mark.parametrize(("text", "words"), [("id,entity\n1,a\n1,b\n", "two entities"), ("id,x\n1,a\n", "'entity'")])
def test_refuses_unclear_entities(save, text, words):
    with pytest.raises(InputError, match=words):
        read_entities(save("truth.csv", text))


def test_reads_decisions_by_id_or_key(save):
    path = save("decisions.csv", "a,b,same\n1,web:2,TRUE\n1,3,no\n2,3,\n1,9,null\n")
    assert read_decisions(path, ["crm:1", "web:2", "web:3"]) == [
        Decision("crm:1", "web:2", True),
        Decision("crm:1", "web:3", False),
        Decision("crm:1", "9", None),
    ]
    with pytest.raises(InputError, match="crm:1 or web:1"):
        read_decisions(path, ["crm:1", "web:1"])
    with pytest.raises(InputError, match="row 1"):
        read_decisions(save("decisions.csv", "a,b,same\n1,2,maybe\n"))
