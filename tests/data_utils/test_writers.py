import csv
import datetime
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_utils.errors import DataError
from data_utils.formats import writers
from data_utils.formats.tables import Table, read_table
from data_utils.formats.writers import Output

FORMS = ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.xlsx", "a.csv.gz"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd|' /C calc'!A0", "\t=1", "＝1"]
ODD = ["None", "007", '"', "a,b", "a\tb", "a\r\nb", "#N/A", "_x000D_", "\x07", " a ", "<r>a</r>", *FORMULAS]
ODD += ["'", "'a", "'=1", "''@a", "'-1", "+ve"]
CELLS = st.sampled_from(ODD) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufffe\uffff"), max_size=6
)


def header(*columns):
    return Table("", list(columns), iter(()))


def cells(path, **options):
    table = read_table(path, **options)
    return [table.columns, *(row for _, row in table.records)]


def convert(source, target):
    table = read_table(source)
    Output(target, table).write(row for _, row in table.records)
    return target


@given(rows=st.lists(st.tuples(CELLS, CELLS), max_size=4), escape=st.booleans())
@pytest.mark.parametrize("form", FORMS)
def test_any_table_is_written_and_read_back_unchanged(tmp_path_factory, form, rows, escape):
    path, rows = (
        tmp_path_factory.getbasetemp() / form,
        [["first", "", "x"], *([f"{n:03}", *row] for n, row in enumerate(rows))],
    )
    Output(path, header("id", "text", "note"), escape_formulas=escape).write(rows)
    assert cells(path) == [["id", "text", "note"], *rows]


@pytest.mark.parametrize("form", ["a.csv", "a.tsv"])
def test_formulas_are_quoted_in_text_files_and_numbers_are_not(tmp_path, form):
    harmless = ["-1", "+4.5", "-1,5", "-2e-3", "-", "a=b", "-3%"]
    Output(tmp_path / form, header("=head")).write([text] for text in FORMULAS + harmless)
    with (tmp_path / form).open(encoding="utf-8", newline="") as file:
        found = [text for (text,) in csv.reader(file, delimiter="\t" if "tsv" in form else ",")]
    assert found == [*(f"'{text}" for text in ("=head", *FORMULAS)), *harmless]


def test_formulas_are_plain_text_in_a_workbook(tmp_path):
    Output(tmp_path / "a.xlsx", header("=head")).write([text] for text in [*FORMULAS, "#N/A"])
    found = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "a.xlsx").active]
    assert [cell.value for cell in found] == ["=head", *FORMULAS, "#N/A"] and {cell.data_type for cell in found} == {
        "s"
    }


def test_numbers_dates_and_lists_keep_their_types(tmp_path):
    row = {"n": 7, "x": 1.5, "code": "007", "flag": True, "when": datetime.datetime(2024, 5, 6, 7, 8), "gap": None}
    book = openpyxl.Workbook()
    book.active.append(list(row)), book.active.append(list(row.values()))
    book.save(tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(convert(tmp_path / "a.xlsx", tmp_path / "b.xlsx")).active.values)[1] == (
        *row.values(),
    )

    table = pyarrow.Table.from_pylist([row | {"tags": ["a", "b"], "long": 2**60 + 1}])
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(convert(tmp_path / "a.parquet", tmp_path / "b.parquet")) == table
    assert cells(convert(tmp_path / "a.parquet", tmp_path / "c.xlsx"))[1][-2:] == ['["a", "b"]', str(2**60 + 1)]

    (tmp_path / "a.jsonl").write_text(line := '{"n": 7, "version": 1.10, "nested": {"k": [1, null]}, "gap": null}')
    assert json.loads(convert(tmp_path / "a.jsonl", tmp_path / "b.jsonl").read_text()) == json.loads(line)
    assert cells(convert(tmp_path / "a.jsonl", tmp_path / "b.csv"))[1] == ["7", "1.10", '{"k": [1, null]}', ""]


def test_no_column_is_lost_to_another_of_its_name(tmp_path):
    Output(tmp_path / "a.jsonl", header("a", "a", "", "Score"), {"score": float}).write([[*"1234", 0.5]])
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {
        "a": "1",
        "a_": "2",
        "column_3": "3",
        "Score": "4",
        "pairlab_score": 0.5,
    }


@pytest.mark.parametrize(("encoding", "marked"), [("utf-8", False), ("utf-8-sig", True), ("utf-16", True)])
def test_a_file_from_excel_gets_the_mark_that_excel_needs(tmp_path, encoding, marked):
    (tmp_path / "a.csv").write_text("文本\n好\n", encoding)
    assert convert(tmp_path / "a.csv", tmp_path / "b.csv").read_bytes().startswith(b"\xef\xbb\xbf") == marked


@pytest.mark.parametrize(
    ("line", "encoding", "written"),
    [
        ("Nr. 1.5;-1.234,50 €", "utf-8", "Nr. 1.5;-1.234,50 €;0,25;1.10"),
        ("01.02.2024;3,5", "utf-8", "01.02.2024;3,5;0,25;1.10"),
        ("1,000;3.5", "utf-8-sig", "1,000;3.5;0.25;1.10"),
        ("1.000;7", "utf-8-sig", "1.000;7;0,25;1.10"),
        ("1,000;7", "utf-8", "1,000;7;0.25;1.10"),
        ('"1,2",7', "utf-8-sig", '"1,2",7,0.25,1.10'),
    ],
)
def test_new_numbers_take_the_decimal_mark_of_a_csv_file(tmp_path, line, encoding, written):
    (tmp_path / "a.csv").write_text(("text;price\n" if ";" in line else "text,price\n") + line, encoding)
    for name in ("b.csv", "b.jsonl"):
        table = read_table(tmp_path / "a.csv")
        Output(tmp_path / name, table, {"p": float, "class": str}).write(
            [*row, 0.25, "1.10"] for _, row in table.records
        )
    assert (tmp_path / "b.csv").read_text("utf-8").splitlines()[1] == written
    assert read_table(tmp_path / "b.csv").decimal_comma == ("0,25" in written)
    assert json.loads((tmp_path / "b.jsonl").read_text())["p"] == 0.25


@pytest.mark.parametrize("form", FORMS)
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, form):
    def rows():
        yield from [["text"]] * 10_000
        raise KeyboardInterrupt

    (tmp_path / form).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        Output(tmp_path / form, header("text")).write(rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_someone_has_changed_is_copied_before_it_is_replaced(tmp_path, form):
    path = tmp_path / form
    for text in ("first", "second"):
        Output(path, header("text")).write([[text]])
    assert list(tmp_path.iterdir()) == [path]
    for typed in ("typed", "typed again"):
        path.write_text(typed)
        Output(path, header("text")).write([["new"]])
    assert cells(path) == [["text"], ["new"]]
    copies = [tmp_path / form.replace("a.", f"a.backup-{number}.") for number in (1, 2)]
    assert [copy.read_text() for copy in copies] == ["typed", "typed again"]


def test_what_cannot_be_written_is_refused_beforehand(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "MOST_SHEET_ROWS", 2)
    (tmp_path / "file").touch()
    for name, rows, message in (
        ("a.xlsx", [["x" * 32_768]], "Row 1 does not fit"),
        ("a.xlsx", [["x"]] * 3, "Row 3 does not fit"),
        ("a.docx", [], "must end in"),
        ("in.csv", [], "also one of the other files"),
        ("file/a.csv", [], "Cannot write"),
    ):
        with pytest.raises(DataError, match=message):
            Output(tmp_path / name).check([tmp_path / "in.csv"], rows)


def test_sheets(tmp_path, caplog):
    book = openpyxl.Workbook()
    for name, state in (("secret", "hidden"), ("reviews", "visible"), ("notes", "visible")):
        book.create_sheet(name).sheet_state = state
        book[name]["B3"], book[name]["B4"], book[name]["B6"] = "text", name, "last"
    book.save(path := tmp_path / "a.xlsx")
    assert [row[-1] for row in cells(path, keep_blank_rows=True)] == ["text", "reviews", "", "last"]
    assert "Reading 'reviews'; --sheet" in caplog.text
    assert [(line, row[-1]) for line, row in read_table(path, sheet="notes").records] == [(4, "notes"), (6, "last")]
    with pytest.raises(DataError, match="Set --sheet from: Sheet, secret"):
        read_table(path, sheet="other")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match="as a workbook"):
        read_table(path)
