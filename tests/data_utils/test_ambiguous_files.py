"""A file is read as its writer meant it, or refused with the cause."""

import datetime
import json
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.corpus import load_corpus
from data_utils.errors import DataError
from data_utils.formats.tables import read_table
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments
from data_utils.loading import load_data
from tests.data_utils.test_tables import cells
from tests.data_utils.test_writers import convert
from tests.helpers import python, write_csv


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


def texts(path, **flags):
    return [text for _, (text,) in InputArguments(path, **flags).open(1)[1]]


def workbook(path, rows, formats=None, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for reference, number_format in (formats or {}).items():
        book.active[reference].number_format = number_format
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Não funciona|Promoção ótima|Avaliações péssimas|Você já viu|Atenção à conexão", "cp1252"),
        ("Très bon séjour|L’hôtel est bien situé|À bientôt, et merci", "cp1252"),
        ("Grüße aus Köln|Qualität mäßig", "cp1252"),
        ("送餐很快|味道一般般|包装破了", "gb18030"),
    ],
)
def test_short_texts_in_a_detected_encoding(saved, caplog, text, encoding):
    assert texts(saved(text.replace("|", "\n"), "a.txt", encoding)) == text.split("|")
    assert f"as {encoding}, with letters such as" in caplog.text


@pytest.mark.parametrize("text", ["£5", "Você já viu", "La città è bella", "It’s fine", "Die Lieferung kam zu spät"])
def test_a_few_letters_are_never_read_in_a_wrong_code_page(saved, text):
    file = saved(f"text\n{text}\n", encoding="cp1252")
    with pytest.raises(DataError, match="too few special letters.*--encoding cp1252"):
        texts(file)
    assert texts(file, encoding="cp1252") == [text]


def test_a_named_encoding_is_taken_unless_the_file_has_a_mark(saved):
    assert texts(saved("text\n£5\n", encoding="cp1252"), encoding="cp1252") == ["£5"]
    assert texts(saved("text\n£5\n", encoding="utf-8-sig"), encoding="cp1252") == ["£5"]


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({}, "keyed by column"),
        ({"orient": "index"}, "keyed by row number"),
        ({"orient": "split"}, "header and rows apart"),
        ({"orient": "table"}, "rows under 'data'"),
        ({"orient": "values"}, "not a JSON object"),
        ({"indent": 2}, "spans several lines"),
    ],
)
def test_other_json_layouts_of_pandas_are_named(saved, options, layout):
    with pytest.raises(DataError, match=f'{layout}.*orient="records"'):
        cells(saved(pd.DataFrame({"text": ["good", "bad"]}).to_json(**options), "a.json"))


def test_one_json_row_with_nested_values_is_a_row(saved):
    assert texts(saved('{"text": "good", "spans": [{"start": 0}]}', "a.json")) == ["good"]
    with pytest.raises(DataError, match="keyed by column"):
        texts(saved('{"text": ["good", "bad"]}', "a.json"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id\ttext\r\n1\tgood\r\n2\tbad, very\r\n", ["good", "bad, very"]),
        ('Ticket\tComment\nA\t"two\nlines"\nB\n', ["two\nlines", ""]),
        ("Export of May\n\nid;text\n1;good\n", ["good"]),
        ("Question, can you help\nYes, gladly\n", ["Question, can you help", "Yes, gladly"]),
        ("\tindented\n\tlines\n", ["indented", "lines"]),
        ("one\ttab\nnone\n", ["one\ttab", "none"]),
    ],
)
def test_a_txt_file_is_a_table_only_if_it_looks_like_one(saved, content, expected):
    assert texts(saved(content, "a.txt", "utf-16")) == expected


def test_a_txt_table_serves_as_a_corpus_and_unknown_columns_need_the_flag(saved, caplog):
    rows = load_corpus(SourceArguments(train_file=saved("id\ttext\n1\tgood\n2\tbad\n", "a.txt"))).splits["train"]
    assert [row["texts"] for row in rows] == [("good",), ("bad",)]
    with pytest.raises(DataError, match="--text_columns NAME, from: 'Nr', 'Meinung'"):
        texts(saved("Nr\tMeinung\n1\tgut\n", "a.txt"))
    assert texts(saved("Review\ngood\n", "a.txt")) == ["Review", "good"]
    assert "If it is a header, give --text_columns Review" in caplog.text


@pytest.mark.parametrize(("name", "header"), [("a.csv", "text\r\n"), ("a.tsv", "text\n"), ("a.txt", "")])
def test_an_empty_line_in_one_column_is_a_row_to_answer(saved, name, header):
    assert texts(saved(f"{header}\na\n\n\nb\n\n", name)) == ["", "a", "", "", "b"]


def test_an_empty_line_among_several_columns_is_no_row(saved):
    assert texts(saved("id,text\n1,a\n\n,\n3,b\n")) == ["a", "", "b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n7,"Fine\n8,poor\n9,a 12"\n10,ok\n', "line 2: a quote joins 3 lines"),
        ("a.csv", 'text;label\n"a; b";no\n"Fine;yes\n5 ft 2";no\nok;yes\n', "line 3: a quote joins 2 lines"),
        ("a.csv", 'id,text\nT-1,"a, b"\nT-2,"Fine\nT-3,a 12"\n', "line 3: a quote joins 2 lines"),
        ("a.csv", 'id,text\n1,"fine"\n2,"a "big" one"\n', "line 3: .* double their own quotes"),
        ("a.csv", 'text\n"fine"\n"a "big" one"\n', "line 3: .* double their own quotes"),
        ("a.tsv", 'id\ttext\n1\t"fine"\n2\t"a "big" one"\n3\t"poor"\n', "line 3: .* double their own quotes"),
    ],
)
def test_faulty_quotes_are_refused_by_line(saved, name, content, message):
    with pytest.raises(DataError, match=message):
        cells(saved(content, name))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'id,text\n1,"Hello\nWell, thanks"\n2,b\n', ["Hello\nWell, thanks", "b"]),
        (
            "a.csv",
            'text,label\n"It cost 1,000\nin all",1\n"Dear Jo,\nthanks",\n',
            ["It cost 1,000\nin all", "Dear Jo,\nthanks"],
        ),
        ("a.csv", 'id,text\n1,"Big" deal\n2,b\n', ['"Big" deal', "b"]),
        ("a.tsv", 'id\ttext\n1\t"Go," he said\n2\t"No."\n3\tb\n', ['"Go," he said', '"No."', "b"]),
    ],
)
def test_cells_of_several_lines_and_unquoted_files_are_read(saved, name, content, expected):
    assert texts(saved(content, name)) == expected


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [["Opinion", ""], ["Works well", "review"], ["Slow", "bug"]],
        [["Opinion", "", ""], ["Works well", "question", "May"], ["Slow", "question", "June"]],
        [["Opinion"], ["Works well"], ["comment"]],
    ],
)
def test_a_header_that_may_be_a_title_is_settled_by_the_flag(tmp_path, suffix, rows):
    path = (write_csv if suffix == ".csv" else workbook)(tmp_path / f"a{suffix}", rows)
    with pytest.raises(DataError, match="Cannot tell whether the header .* --text_columns"):
        texts(path)
    assert texts(path, text_columns=["Opinion"]) == [row[0] for row in rows[1:]]


def test_a_named_column_shows_the_header(saved):
    assert texts(saved("Opinion,\nFine,praise\nSlow,bug\nOk,praise\n"), text_columns=["Opinion"]) == [
        "Fine",
        "Slow",
        "Ok",
    ]
    assert texts(saved("Export,\nTicket,Comment\nA,fine\n"), text_columns=["comment"]) == ["fine"]
    assert texts(saved("Export of May 2024,\nTicket,Comment\nA,fine\n")) == ["fine"]
    assert texts(saved("Export,,\nTicket,Day,Comment\nA,1,fine\n")) == ["fine"]


def test_workbook_cells_come_back_as_they_were_shown(tmp_path):
    rows = [
        [],
        [None, "text", "zip", "phone", "code", "rate", "found"],
        [None, "a", 2134, 5550001234, 7, 0.125, "#REF!"],
    ]
    formats = {"C3": "00000", "D3": r"\(000\)\ 000\-0000", "E3": '"ID-"000', "F3": "0%"}
    path = workbook(tmp_path / "a.xlsx", rows, formats)
    shown = ["a", "02134", "(555) 000-1234", "ID-007", "0.125", "#REF!"]
    assert cells(path)[1] == cells(convert(path, tmp_path / "b.csv"))[1] == shown
    rate = openpyxl.load_workbook(convert(path, tmp_path / "b.xlsx")).active["E2"]
    assert (rate.value, rate.number_format) == (0.125, "0%")


def test_an_error_cell_is_no_text_or_label(tmp_path):
    rows = [["text", "label"], ["a", "x"], ["b", "#N/A"], ["#VALUE!", "y"], ["c", "y"]]
    data = load_data(DataArguments(train_file=workbook(tmp_path / "a.xlsx", rows)), 1)
    assert data.label_names == ["x", "y"]
    assert data.notes["train"]["skipped_lines"] == {"no label": [3], "empty text": [4]}
    assert texts(tmp_path / "a.xlsx") == ["a", "b", "", "c"]


def test_numbers_outside_the_calendar_keep_their_values(tmp_path):
    early = [datetime.date(1850, 1, 2), datetime.datetime(1850, 1, 2, 3, 4)]
    rows = [["text", "value"], *(["a", value] for value in (10**9, 10**14, *early))]
    path = workbook(tmp_path / "a.xlsx", rows, {"B2": "yyyy-mm-dd", "B3": "yyyy-mm-dd"})
    expected = ["value", str(10**9), str(10**14), "1850-01-02", "1850-01-02 03:04:00"]
    assert [row[1] for row in cells(path)] == expected
    assert [row[1] for row in cells(convert(path, tmp_path / "b.xlsx"))] == expected
    with pytest.raises(DataError, match="row 3 has a number that is too large for its time format"):
        cells(workbook(path, rows, {"B3": "[h]:mm"}))


def test_a_formula_without_a_result_is_carried_along_but_never_read(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text", "price", "taxed"], ["a", 2, "=B2*1.2"]])
    assert texts(path) == ["a"]
    assert cells(convert(path, tmp_path / "b.csv"))[1] == ["a", "2", "=B2*1.2"]
    with pytest.raises(DataError, match="cell C2 is a formula without a stored result"):
        texts(path, text_columns=["taxed"])


def test_values_are_read_even_if_the_formats_cannot_be(tmp_path, caplog):
    source = workbook(tmp_path / "a.xlsx", [["text", "zip"], ["a", 501]], {"B2": "00000"})
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'patternType="gray125"', b'patternType="odd"'))
    assert cells(tmp_path / "b.xlsx")[1] == ["a", "501"]
    assert "cannot read number formats" in caplog.text


def test_a_cell_merged_over_rows_counts_in_each(tmp_path):
    rows = [["Tickets"], ["label", "text"], [], ["x", "a"], [None, "b"], ["y", "c"], [None, "d"], [None, "e"]]
    path = workbook(tmp_path / "a.xlsx", rows, merged=["A1:B1", "A2:A3", "B2:B3", "A4:A5", "A6:A7"])
    assert cells(path) == [["label", "text"], ["x", "a"], ["x", "b"], ["y", "c"], ["y", "d"], ["", "e"]]


def test_rows_may_not_lack_thousands_of_columns(saved):
    sparse = [{"text": "a", f"key{number}": 1} for number in range(1100)]
    wide_header = ",".join(f"c{number}" for number in range(1100))
    for data in (sparse, saved("\n".join(map(json.dumps, sparse)), "a.jsonl"), saved(f"{wide_header}\na,b\n")):
        with pytest.raises(DataError, match="limit of 1,000 of the table's columns"):
            cells(data)
    dense = dict.fromkeys(wide_header.split(","), 1)
    assert len(read_table(saved(json.dumps([dense, dense]), "a.json")).columns) == 1100


@pytest.mark.parametrize(
    ("name", "delimiter", "target", "expected"),
    [
        ("a.csv", ";", "b.csv", ";"),
        ("a.csv", "|", "b.csv", "|"),
        ("a.tsv", "\t", "b.csv", ","),
        ("a.csv", ";", "b.tsv", "\t"),
    ],
)
def test_csv_keeps_its_delimiter(saved, tmp_path, name, delimiter, target, expected):
    source = saved(f"id{delimiter}text\n1{delimiter}a\n", name)
    assert convert(source, tmp_path / target).read_text() == f"id{expected}text\n1{expected}a\n"


def test_json_has_no_infinity(tmp_path):
    Output(tmp_path / "a.jsonl", None, {"a": float, "b": str}).write([[float("inf"), {"c": [float("nan"), 1.5]}]])
    assert (tmp_path / "a.jsonl").read_text() == '{"a": null, "b": {"c": [null, 1.5]}}\n'


WRITE_TO_A_FULL_DISK = """import pathlib, resource, sys, uuid
import openpyxl, pyarrow.parquet
from data_utils.errors import DataError
from data_utils.formats.writers import Output
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    Output(pathlib.Path(sys.argv[1]), None, {"text": str}).write([uuid.uuid4().hex] for _ in range(int(sys.argv[2])))
except DataError as error:
    print(error)"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size")
@pytest.mark.parametrize(
    ("name", "rows"), [("a.xlsx", 1), ("a.xlsx", 40), ("a.xlsx", 5000), ("a.parquet", 5000), ("a.csv.gz", 5000)]
)
def test_a_full_disk_gives_one_message(tmp_path, name, rows):
    done = python("-c", WRITE_TO_A_FULL_DISK, tmp_path / name, rows)
    assert done.stdout.startswith("Cannot write") and done.stderr == ""
    assert not list(tmp_path.iterdir())
