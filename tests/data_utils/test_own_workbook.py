"""An xlsx output is the user's own workbook, with the new columns."""

import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import PatternFill
from openpyxl.worksheet.table import Table as ExcelTable

from data_utils.formats.tables import read_table
from data_utils.formats.writers import Output
from tests.helpers import command
from tests.libreoffice import needs_libreoffice, save_as
from tests.workbooks import FIRST_ROW, SHEET, TOPICS, edit_part, parts, reviews_workbook, write_parts

FIRST_SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["text", "label"], ["one", "a"], ["two", None], ["three", "b"], ["four", None]]
HEAD = ["text", "label", "guess", "score"]


def small_workbook(path, prepare=None, rows=ROWS):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if prepare:
        prepare(book.active)
    book.save(path)
    return path


def answer(source, added=None, earlier=(), corrections=None, **options):
    """Write `source` back with the `added` columns, each with one value, and return the new file."""
    added = added or {"guess": "x", "score": 0.5}
    table = read_table(source, keep_blank_rows=True, **options)
    kept = [index for index, name in enumerate(table.columns) if name not in earlier]
    rows = {line: [cells[index] for index in kept] for line, cells in table.records}
    if earlier:
        origin = table.origin.without({name: table.columns.index(name) for name in earlier})
        table = replace(table, columns=[table.columns[index] for index in kept], origin=origin)
    for line, label in (corrections or {}).items():
        rows[line][1] = label
        table.origin.edit(line, 1)
    output = Output(source.with_stem(f"{source.stem}_").with_suffix(".xlsx"), table, dict.fromkeys(added, str))
    output.write([*cells, *added.values()] for cells in rows.values())
    return output.path


def sheet_of(path, **options):
    return openpyxl.load_workbook(path, **options).worksheets[-1]


def values(path):
    return [list(row) for row in sheet_of(path).values]


def test_all_but_the_new_columns_stays_as_it_was(tmp_path):
    source = reviews_workbook(tmp_path / "in.xlsx")
    output = answer(source, sheet="Guest reviews")
    before, after = parts(source), parts(output)
    assert list(after) == list(before)
    assert {name for name in before if after[name] != before[name]} == {SHEET, "xl/workbook.xml"}
    assert after["xl/workbook.xml"] == before["xl/workbook.xml"].replace("$A$3:$E$33", "$A$3:$G$33")
    without_ours = re.sub(r'<c r="[FG]\d+".*?</c>|<col min="[67]".*?/>', "", after[SHEET])
    assert without_ours.replace("G33", "E33").replace(" />", "/>") == before[SHEET].replace(" />", "/>")

    sheet = sheet_of(output)
    assert sheet.auto_filter.ref == "A3:G33"
    assert sheet["G3"].style_id == sheet["E3"].style_id
    for engine in ("openpyxl", "calamine"):
        frame = pd.read_excel(output, "Guest reviews", header=2, engine=engine)
        assert frame.iloc[1].tolist() == [1, "clean bed number 1", 1.5, 3, "room", "x", 0.5]


@settings(max_examples=25)
@given(text=st.sampled_from(["=1+1", "'=1", "#N/A", "_x000D_", "a\r\nb", "\x07", " a ", "</t>&", "007", "好😀"]))
def test_a_text_stays_that_text(tmp_path_factory, text):
    output = answer(small_workbook(tmp_path_factory.mktemp("text") / "in.xlsx"), {"guess": text, "sure": True, "n": 2})
    assert next(read_table(output).records)[1][2:] == [text, "true", "2"]
    assert [cell.data_type for cell in sheet_of(output)[2][2:]] == ["s", "b", "n"]


def test_answers_stand_beside_their_rows_wherever_the_table_is(tmp_path):
    rows = [[], *([None, None, *row] for row in ROWS[:3]), [], [None, None, "last"]]
    output = answer(small_workbook(tmp_path / "in.xlsx", rows=rows))
    table = read_table(output, keep_blank_rows=True)
    Output(tmp_path / "b.xlsx", table, {"copy": str}).write([*cells, cells[0]] for _, cells in table.records)
    found = [(row[2], row[6]) for row in values(tmp_path / "b.xlsx")]
    assert found == [(None, None), ("text", "copy"), ("one", "one"), ("two", "two"), (None, None), ("last", "last")]


def test_the_file_is_copied_as_it_was_when_it_was_read(tmp_path):
    table = read_table(small_workbook(tmp_path / "in.xlsx"), keep_blank_rows=True)
    small_workbook(tmp_path / "in.xlsx", rows=[ROWS[0], *ROWS[:0:-1]])
    Output(tmp_path / "b.xlsx", table, {"copy": str}).write([*cells, cells[0]] for _, cells in table.records)
    assert values(tmp_path / "b.xlsx")[1] == ["one", "a", "one"]


@pytest.mark.parametrize(
    ("cell", "header"),
    [("F3", [*HEAD, None, None]), ("D3", ["text", "label", "guess", None, "score"]), ("F1", [*HEAD, None, "=1+1"])],
)
def test_the_new_columns_join_the_table_and_leave_stray_cells_alone(tmp_path, caplog, cell, header):
    output = answer(small_workbook(tmp_path / "in.xlsx", lambda sheet: sheet.__setitem__(cell, "=1+1")))
    assert values(output)[0] == header
    assert sheet_of(output)[cell].value == "=1+1"
    assert ("cells in D are between" in caplog.text) == (cell == "D3")


def test_the_new_columns_are_neither_merged_nor_hidden_nor_dates(tmp_path):
    def prepare(sheet):
        sheet.merge_cells("B3:C3")
        sheet.column_dimensions.group("C", "H", hidden=True)
        sheet["E2"].number_format = "yyyy-mm-dd"

    sheet = sheet_of(answer(small_workbook(tmp_path / "in.xlsx", prepare)))
    assert [cell.value for cell in sheet[2]] == ["one", "a", None, "x", 0.5]
    columns = [(column.min, column.max, column.hidden) for column in sheet.column_dimensions.values()]
    assert columns == [(3, 3, True), (4, 4, False), (5, 5, False), (6, 8, True)]


def test_an_excel_table_is_extended_and_one_beside_it_is_not(tmp_path, caplog):
    def prepare(sheet):
        sheet["H1"], sheet["H2"] = "class", "a"
        sheet.add_table(ExcelTable(displayName="Rows", ref="A1:A5"))
        sheet.add_table(ExcelTable(displayName="Classes", ref="H1:H2"))

    tables = sheet_of(answer(small_workbook(tmp_path / "in.xlsx", prepare))).tables
    assert (tables["Rows"].ref, tables["Rows"].autoFilter.ref, tables["Classes"].ref) == ("A1:D5", "A1:D5", "H1:H2")
    assert [(column.id, column.name) for column in tables["Rows"].tableColumns] == list(enumerate(HEAD, 1))
    assert "cannot be extended" not in caplog.text


@pytest.mark.parametrize("heading", [None, 2024, "Label"])
def test_a_table_that_excel_would_refuse_is_left_with_a_warning(tmp_path, caplog, heading):
    def prepare(sheet):
        sheet["C1"], sheet["C2"] = heading, "note"
        sheet.add_table(ExcelTable(displayName="Rows", ref="A1:B5"))

    assert sheet_of(answer(small_workbook(tmp_path / "in.xlsx", prepare))).tables["Rows"].ref == "A1:B5"
    assert "table in A1:B5 cannot be extended" in caplog.text


def test_earlier_columns_are_written_in_their_places(tmp_path):
    def prepare(sheet):
        sheet["C2"].fill = PatternFill("solid", fgColor="FFFF00")
        sheet["D2"] = "=TRUE()"  # as LibreOffice saves a boolean
        sheet["D6"] = "=COUNTA(D2:D5)"

    rows = [["text", "label", "guess", "gone", "mine"], *([*row, "old", "old", "=C2"] for row in ROWS[1:])]
    output = answer(small_workbook(tmp_path / "in.xlsx", prepare, [*rows, ["total"]]), earlier=["guess", "gone"])
    found = values(output)
    assert found[:2] == [["text", "label", "guess", "gone", "mine", "score"], ["one", "a", "x", None, "=C2", 0.5]]
    assert found[5][3] == "=COUNTA(D2:D5)"
    assert sheet_of(output)["C2"].fill.fgColor.rgb == "00FFFF00"


def test_a_correction_within_merged_cells_changes_only_its_row(tmp_path, caplog):
    def prepare(sheet):
        sheet.merge_cells("B2:B4")

    output = answer(small_workbook(tmp_path / "in.xlsx", prepare), corrections={3: "b"})
    assert [cells[1] for _, cells in read_table(output).records] == ["a", "b", "a", ""]
    assert "B2:B4 are no longer merged" in caplog.text


def test_a_correction_over_a_formula_leaves_the_other_formulas_sound(tmp_path, caplog):
    source = small_workbook(tmp_path / "in.xlsx", rows=[ROWS[0], ["one", '=A2&"é"'], ["two", "=0"]])
    shared = ("<f>A2", '<f t="shared" ref="B2:B3" si="0">A2'), ("<f>0</f>", '<f t="shared" si="0"/>')
    edit_part(source, FIRST_SHEET, *shared)
    edit_part(source, "xl/workbook.xml", (' fullCalcOnLoad="1"', ""))
    link = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/calcChain"
    entry = f'<Relationship Id="chain" Type="{link}" Target="calcChain.xml"/>'
    edit_part(source, "xl/_rels/workbook.xml.rels", ("(?=</Relationships>)", entry))
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.calcChain+xml"
    edit_part(
        source,
        "[Content_Types].xml",
        ("(?=</Types>)", f'<Override PartName="/xl/calcChain.xml" ContentType="{kind}"/>'),
    )
    write_parts(source, parts(source) | {"xl/calcChain.xml": '<calcChain><c r="B2" i="1"/></calcChain>'})

    output = answer(source, corrections={2: "b"})
    assert [row[1] for row in values(output)] == ["label", "b", '=A3&"é"']
    assert "formulas in B2." in caplog.text
    assert "calcChain" not in str(parts(output))
    assert 'fullCalcOnLoad="1"' in parts(output)["xl/workbook.xml"]


@pytest.mark.parametrize(
    "changes",
    [
        [("<(/?)(?=[a-zA-Z])", r"<\1x:"), ("xmlns=", "xmlns:x=")],
        [(r' r="\w+"', "")],
        [('"', "'"), ("(?=<row|<c |</row)", "\n  ")],
    ],
    ids=["prefixes", "no references", "indented"],
)
def test_the_xml_of_other_programs(tmp_path, caplog, changes):
    source = small_workbook(tmp_path / "in.xlsx")
    edit_part(source, FIRST_SHEET, *changes)
    assert values(answer(source)) == [HEAD, *([*row, "x", 0.5] for row in ROWS[1:])]
    assert "without its formulas" not in caplog.text


@pytest.mark.parametrize("case", ["macros", "no header", "no room"])
def test_a_workbook_that_cannot_be_copied_gives_its_values_and_a_warning(tmp_path, caplog, case):
    source = small_workbook(tmp_path / ("in.xlsm" if case == "macros" else "in.xlsx"), rows=ROWS[case == "no header" :])
    if case == "no room":
        edit_part(source, FIRST_SHEET, ("(?<=</sheetData>)", '<mergeCells><mergeCell ref="A3:XFD3"/></mergeCells>'))
    output = answer(source, columns=ROWS[0] if case == "no header" else None)
    assert values(output) == [HEAD, *([*row, "x", 0.5] for row in ROWS[1:])]
    assert "without its formulas, formatting and other sheets" in caplog.text


def test_predict_and_mine_return_the_workbook(trained, tiny, tmp_path):
    flags = {"input_file": reviews_workbook(tmp_path / "in.xlsx"), "sheet": "Guest reviews"}
    command("predict", model_name_or_path=trained("fewshot"), output_file=tmp_path / "answers.xlsx", **flags)
    command("mine", model_name_or_path=tiny.bert, output_file=tmp_path / "groups.xlsx", **flags)
    for name, column in (("answers.xlsx", "prediction"), ("groups.xlsx", "group")):
        sheet = sheet_of(tmp_path / name)
        assert (sheet["D4"].value, sheet["F3"].value) == ("=C4*2", column)
    assert openpyxl.load_workbook(tmp_path / "groups_pairs.xlsx").sheetnames == ["Sheet"]


@pytest.mark.parametrize("resaved", [False, pytest.param(True, marks=[needs_libreoffice, pytest.mark.slow])])
def test_rounds_of_labelling_go_on_in_the_workbook(tiny, tmp_path, caplog, resaved):
    flags = {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path / "cache", "use_cpu": True}
    source, first, second = reviews_workbook(tmp_path / "in.xlsx"), tmp_path / "1.xlsx", tmp_path / "2.xlsx"
    command("label", input_file=source, sheet="Guest reviews", output_file=first, **flags)
    header = values(first)[2]
    letter = openpyxl.utils.get_column_letter(header.index("final_label") + 1)
    assert sheet_of(first)[f"{letter}33"].value == "staff"
    edit_part(first, SHEET, (f'(<c r="{letter}33".*?)staff', r"\1food"))
    if resaved:
        first = save_as(first, "xlsx", tmp_path / "saved")

    command("label", input_file=first, output_file=second, **flags)
    found = values(second)
    assert found[2] == header
    assert [row[4] for row in found[FIRST_ROW - 1 :]] == [*TOPICS[:15], *[None] * 14, "food"]
    assert found[-1][header.index("label_source")] == "given"
    assert (found[-1][3], sheet_of(second, data_only=True)["D33"].value) == ("=C33*2", 3)
    assert sheet_of(second).auto_filter.ref == f"A3:{openpyxl.utils.get_column_letter(len(header))}33"
    assert sheet_of(second)["B4"].comment.text == "Call back"
    assert "xl/charts/chart1.xml" in parts(second)
    assert "take the place of the formulas" not in caplog.text
