"""Every way of saving one small table gives the same records, or a message that names the cause."""

import csv
import gzip
import io
import json
from datetime import date
from itertools import count
from pathlib import Path

import polars
import pytest
import xlsxwriter

from stream_er.errors import InputError
from stream_er.files import read_records
from stream_er.records import Record
from stream_er.settings import Settings

SAVED = Path(__file__).with_name("saved")
"""`people` holds the table below under a title, and `typed` a row of numbers and a date."""
HEADER = ["id", "name", "address", "phone"]
ROWS = [["007", "أحمد النجار", "12 Main St, Amman", "0791234567"], ["7", 'Ali "Abu" Saleh', "", "0781112223"]]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
RECORDS = [Record(row["id"], {name: cell for name, cell in row.items() if cell and name != "id"}) for row in OBJECTS]


def delimited(rows=(HEADER, *ROWS), separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def parquet(objects):
    content = io.BytesIO()
    polars.DataFrame(objects).write_parquet(content)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        path = tmp_path / "people"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_records([path], Settings(), encoding=encoding, lasting=False)

    return read


FORMS = {
    "comma": delimited(),
    "semicolon": delimited(separator=";"),
    "tab": delimited(separator="\t"),
    "bar": delimited(separator="|"),
    "byte order mark": "\ufeff" + delimited(),
    "CRLF": delimited(end="\r\n"),
    "CR": delimited(end="\r"),
    "separator line": "sep=;\n" + delimited(separator=";"),
    "title": "Customers, March\n\n" + delimited(),
    "padded title": "Customers;;;\n;;;\n" + delimited(separator=";"),
    "empty rows": delimited([[], HEADER, [""] * 4, ROWS[0], [" "], ROWS[1], []]),
    "empty columns": delimited([["", *row, ""] for row in (HEADER, *ROWS)]),
    "spaced header": delimited([[" ID ", " name", "address ", "phone"], *ROWS]),
    "repeated header": delimited([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "joined files": "".join("\ufeff" + delimited([HEADER, row]) for row in ROWS),
    "ruled header": delimited([HEADER, ["---", ":---", "-----", "---"], *ROWS], "|"),
    "text formulas": delimited([HEADER, *([f'="{row[0]}"', *row[1:3], f'="{row[3]}"'] for row in ROWS)]),
    "gzip": gzip.compress(delimited().encode()),
    "JSON Lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "JSON": "\ufeff" + json.dumps(OBJECTS, indent=2),
    "wrapped JSON": json.dumps({"count": 2, "people": OBJECTS}),
    "deeply wrapped JSON": json.dumps({"data": {"people": OBJECTS}}),
    "JSON with NaN": json.dumps(OBJECTS).replace('"address": ""', '"address": NaN'),
    "Excel": workbook([HEADER, *ROWS]),
    "Excel with a title": workbook([["About"]], [["Customers"], [], HEADER, *ROWS]),
    "Excel 97": (SAVED / "people.xls").read_bytes(),
    "OpenDocument": (SAVED / "people.ods").read_bytes(),
    "Parquet": parquet(OBJECTS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(read, form):
    assert read(FORMS[form]).records == RECORDS


@pytest.mark.parametrize("encoding", ["cp1256", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_when_named_and_never_garbled(read, encoding):
    content = delimited().encode(encoding)
    assert read(content, encoding).records == RECORDS
    with pytest.raises(InputError, match="--encoding"):
        read(content)


def test_each_file_can_have_its_own_encoding(tmp_path):
    paths = [tmp_path / name for name in ("year=1.csv", "new.csv", "wide.csv")]
    for path, encoding in zip(paths, ("cp1256", "utf-8", "utf-16"), strict=True):
        path.write_text("id,name\n1,أحمد\n", encoding)
    reading = read_records(paths, Settings(), encoding=f"{paths[0]}=cp1256, wide.csv=utf-16")
    assert ([record.attributes for record in reading], reading.notes) == ([{"name": "أحمد"}] * 3, [])
    with pytest.raises(InputError, match="takes one name, or a list"):
        read_records(paths, Settings(), encoding="cp1256,wide.csv=utf-16")
    assert "took all files for cp1256" in read_records(paths[:2], Settings(), encoding="cp1256").notes[-1]


def test_typed_cells_read_as_they_were_typed(read):
    born = date(1987, 4, 12)
    saved = [(SAVED / name).read_bytes() for name in ("typed.xls", "typed.ods")]
    for content in (workbook([["id", "phone", "born"], [7, 962791234567, born]]), *saved):
        assert read(content).records == [Record("7", {"phone": "962791234567", "born": "1987-04-12"})]
    assert read(parquet([{"id": 7, "born": born, "home": {"phones": ["1", "2"]}}])).records == [
        Record("7", {"born": "1987-04-12", "home.phones": ["1", "2"]})
    ]


@pytest.mark.parametrize(
    ("content", "attributes"),
    [
        ("name\nAli; Saleh\nMona\nOmar\n", {"name": "Ali; Saleh"}),
        ("name;town\nSaleh, Ali;Amman, JO\nAdel, Mona;Irbid, JO\n", {"name": "Saleh, Ali", "town": "Amman, JO"}),
        ('name,size\nDisk,5" wide\n', {"name": "Disk", "size": '5" wide'}),
        ('name,note\nAli,"one\n\ntwo"\n', {"name": "Ali", "note": "one\n\ntwo"}),
        ("name,phone,phone,\nAli,1,2,x\n", {"name": "Ali", "phone": "1", "phone_2": "2", "column_4": "x"}),
        ("name,state\nAli,ID\nMona,WA\n", {"name": "Ali", "state": "ID"}),
        ("name,note\nAli,x\0\n", {"name": "Ali", "note": "x\0"}),
        (",name\n0,Ali\n1,Mona\n", {"column_1": "0", "name": "Ali"}),
    ],
)
def test_awkward_first_rows(read, content, attributes):
    assert read(content).records[0] == Record("1", attributes)


@pytest.mark.parametrize(
    "content",
    [
        "name,vip,staff\nAli,vip,\nMona,,staff\n",
        "Company,Street,address1\nAcme Company,12 Main Street,Flat 2\n",
        "name,address1\nAli,flat2\nMona,Main St\n",
        "name,2024-01-31\nAli,12500\n",
        'name,address,town\nAli,"Flat 2,\nMain St",Amman\n',
        "id,2020,2021\n1,1250,1300\n",
        "City,E-mail\nAmman,x\n",
        "Pupil,DateOfBirth\nAli,x\n",
        "الاسم الكامل,الحي\nعلي,الجبيهة\n",
        "Pupil,Mark\n" + "Ali,7\n" * 10,
        "Pupil,Tutor\n" + "علي,منى\n" * 10,
        "Pupil,Reach\n" + "Ali,ali@example.com\n" * 10,
        "pupil,form_tutor\n" + "ali,mona\n" * 10,
    ],
)
def test_a_true_header_raises_no_doubt(read, content):
    assert read(content).notes == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (FORMS["title"], "title"),
        (FORMS["Excel with a title"], "not 'Sheet1'"),
        ("id,name,town\n1,Ali,Amman\n2,Mo", "fewer cells"),
        ("id,owed\n1,5\nTotal,5\n", "total"),
        ("1,Ali\n2,Mona\n", "column names"),
        ("Mona,Amman\nAli,Irbid\nOmar,Amman\n", "'Amman' in the header"),
        ("rec-1,Mona\nrec-2,Ali\n", "'rec-1' in the header"),
        ("Mona Adel,x\nMona Saleh,y\nOmar Adel,z\n", "'Mona Adel' in the header"),
        ("id,name,town\n1,Ali,Amman\nPrinted on 1 May,,\n", "footer"),
        ("Mona,Amman\nAli,Irbid\n", "starts with 'Mona' for the header"),
        ("Mona,author\nAli,baker\n", "for the header"),
        ("Price,Kansas City\n" + "Saleh,Irbid\n" * 10, "for the header"),
        ("منى,العمر\n" + "علي,النجار\n" * 10, "for the header"),
        ("Mona,unknown\n" + "Ali,0791234567\n" * 10, "for the header"),
        (workbook([["Mona", "Amman"], ["Ali", "Irbid"]]), "for the header"),
        ("name,weight\n,kg\n" + "Ali,70\n" * 10, "units"),
        ("id,source\n1,crm\n2,CRM\n", "'CRM' and 'crm' count as different sources"),
        ("id name\n1 Ali\n", "only one column"),
        ("id,phone\n1,9.62791E+11\n", "export it again as text"),
        ('id,name,size\n1,"Abu Ali,3\n2,Mona,4\n3,Disk 5",4\n', "stray quote"),
        ('{"data": [{"id": 1}]}\n{"data": [{"id": 2}]}', "pages"),
        ("id,name\n", "no rows"),
        ("", "no rows"),
    ],
    ids=count(),
)
def test_what_was_assumed_is_reported(read, content, words):
    assert words in " ".join(read(content).notes)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,name\n1,Ali\n2,Adel, Mona\n3,Omar\n", "row 2 below the header has 3 cells"),
        ('id,name\n1,"Ali\n2,Mona\n', "quote"),
        ('{"id": 1}\n{"id": 2,}\n', "line 2"),
        ('[{"id": 1}, 2]', "item 2 is not an object"),
        ('{"a": [{"id": 1}], "b": [{"id": 2}]}', "'a' or 'b'"),
        ("Mona,mona@example.com\nAli,\n", "no header: 'mona@example.com'"),
        ("Mona,+962 79 123 4567\nAli,+962 78 111 2223\n", "no header"),
        ("منى,١٩٨٧/٠٤/١٢\nعلي,1990/11/03\n", "no header"),
        ("Mona,Amman\nAli,Amman\nMona,Irbid\n", "no header: 'Mona'"),
        ("<html><table><tr><td>id</td></tr></table></html>", "HTML"),
        ('{"name": {"0": "Ali", "1": "Mona"}}', "list of objects"),
        ('[["id", "name"], [1, "Ali"]]', "not an object"),
        (FORMS["Excel 97"][:-2000], "workbook"),
        (FORMS["OpenDocument"][:-99], "workbook"),
        (FORMS["gzip"][:-9], "cannot read"),
        (FORMS["Excel"][:-99], "workbook"),
        (FORMS["Parquet"][:-9], "Parquet"),
    ],
    ids=count(),
)
def test_a_broken_file_is_refused_with_the_cause(read, content, words):
    with pytest.raises(InputError, match=f"people.*{words}|{words}.*people"):
        read(content)
