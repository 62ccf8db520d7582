"""A workbook such as a user keeps, and ways to look inside one."""

import re
import zipfile

import openpyxl
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation

WORDS = {"food": "tasty soup", "room": "clean bed", "staff": "kind waiter"}
TOPICS = list(WORDS) * 10
SHEET = "xl/worksheets/sheet2.xml"  # "Guest reviews"
FIRST_ROW = 4


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def write_parts(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        for name, xml in content.items():
            archive.writestr(name, xml)


def edit_part(path, part, *changes):
    """Apply each pattern and replacement, which must match, to a part."""
    content = parts(path)
    for pattern, replacement in changes:
        content[part], count = re.subn(pattern, replacement, content[part])
        assert count, pattern
    write_parts(path, content)


def reviews_workbook(path):
    """Write a summary with a chart, and 30 reviews in A3:E33. Their texts are formulas, and half have a topic."""
    book = openpyxl.Workbook()
    summary, sheet = book.active, book.create_sheet("Guest reviews")
    summary.title = "Summary"
    for row, topic in enumerate(WORDS, 1):
        summary.append([topic, f"=COUNTIF('Guest reviews'!E:E,A{row})"])
    chart = BarChart()
    chart.add_data(Reference(summary, 2, 1, 2, 3))
    summary.add_chart(chart, "D1")
    book.defined_names["topics"] = DefinedName("topics", attr_text="Summary!$A$1:$A$3")

    sheet.append(["Reviews of März"])
    sheet.merge_cells("A1:E1")
    sheet.append([])
    sheet.append(["id", "text", "price", "gross", "topic"])
    for cell in sheet[3]:
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor="DDEEFF")
    for number, topic in enumerate(TOPICS):
        text = f'="{WORDS[topic]} number {number}"'
        sheet.append([number, text, 1.5, f"=C{number + FIRST_ROW}*2", topic if number < 15 else None])
        sheet.cell(number + FIRST_ROW, 3).number_format = "0.00"
    sheet["A4"].hyperlink = "#Summary!A1"
    sheet["B4"].comment = Comment("Call back", "Reception")
    sheet.column_dimensions["B"].width = 40
    sheet.freeze_panes = "A4"
    sheet.auto_filter.ref = "A3:E33"
    sheet.add_data_validation(DataValidation("list", "topics", sqref="E4:E33"))
    sheet.conditional_formatting.add("A4:A33", CellIsRule("lessThan", ["2"], font=Font(italic=True)))
    book.save(path)

    # openpyxl stores no results.
    texts = (r'><f>"([^"]*)"</f><v ?/>', r' t="str"><f>"\1"</f><v>\1</v>')
    edit_part(path, SHEET, texts, ("<v ?/>", "<v>3</v>"))
    edit_part(path, "xl/worksheets/sheet1.xml", ("<v ?/>", "<v>5</v>"))
    return path
