"""Read one sheet of a workbook. calamine reads the values, and openpyxl what it leaves out: errors and formats."""

import logging
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..errors import DataError
from .cells import FormulaError, Typed, as_text
from .delimited import Records
from .headers import is_blank
from .limits import check_file, check_workbook, xml_blocks

logger = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xls")

_ERROR_OR_FORMAT = re.compile(rb"""\st=["']e["']|<(?:\w+:)?xf\s[^<>]{0,900}numFmtId=["'][1-9]""")
_QUOTED_OR_ESCAPED = re.compile(r'"([^"]*)"|\\(.)')
# A number format for codes, such as 00000, 00000-0000 or "ID-"000: zeros among literal characters.
_CODE_FORMAT = re.compile(r'(?:0|[-() ]|"[^"0]*"|\\[^0])+')


@dataclass
class _CellDetails:
    """The error values and number formats of a sheet, by row and column, counted from 0."""

    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    formats: dict[tuple[int, int], str] = field(default_factory=dict)


def _choose_sheet(book: CalamineWorkbook, path: Path, name: str | None) -> Any:
    if name is not None:
        if name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {name!r}. Set --sheet from: {', '.join(book.sheet_names)}.")
        return book.get_sheet_by_name(name)
    chosen = None
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
            continue
        sheet = book.get_sheet_by_name(about.name)
        if not sheet.height:
            continue
        if chosen is not None:
            logger.warning(f"{path} has several sheets. Reading {chosen.name!r}; --sheet names another.")
            break
        chosen = sheet
    return chosen


def _has_errors_or_formats(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".xml") and any(map(_ERROR_OR_FORMAT.search, xml_blocks(archive, entry))):
                return True
    return False


def _read_details(path: Path, sheet: Any) -> _CellDetails:
    """Read the errors and number formats of a sheet. This is slow, so it is only done if the workbook has any."""
    details = _CellDetails()
    if not zipfile.is_zipfile(path) or not _has_errors_or_formats(path):
        return details
    from openpyxl import load_workbook

    last_row, last_column = sheet.end
    try:
        # Its warnings are about features that are not read here.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for row, cells in enumerate(book[sheet.name].iter_rows(1, last_row + 1, 1, last_column + 1)):
                for column, cell in enumerate(cells):
                    if cell.value is None:
                        continue
                    if cell.data_type == "e":
                        details.errors[row, column] = cell.value
                    elif cell.data_type != "s" and cell.number_format != "General":
                        details.formats[row, column] = cell.number_format
    except Exception as error:  # openpyxl is stricter than calamine, and raises many unrelated types
        logger.warning(f"{path}: cannot read number formats and error cells ({error}). Reading the values alone.")
    return details


def _format_code(number: int, number_format: str) -> str | None:
    """Show a number as a format for codes does, such as 501 as 00501. None for other formats."""
    if number < 0 or number_format.count("0") < 2 or not _CODE_FORMAT.fullmatch(number_format):
        return None
    literals = _QUOTED_OR_ESCAPED.sub(r"\1\2", number_format).split("0")
    places = len(literals) - 1
    digits = str(number).zfill(places)
    overflow = len(digits) - places
    text = literals[0] + digits[:overflow]
    for digit, literal in zip(digits[overflow:], literals[1:], strict=True):
        text += digit + literal
    return text


def _cell(value: Any, number_format: str | None) -> str:
    if value == "":
        return as_text(None)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # a workbook has only floats
        value = int(value)
    if number_format and type(value) is int and (code := _format_code(value, number_format)):
        return code
    cell = as_text(value)
    if number_format and isinstance(cell, Typed):
        cell.number_format = number_format
    return cell


def _records(sheet: Any, details: _CellDetails) -> Records:
    """Yield the rows of a sheet. A cell that is merged over several rows counts in each of them that is not blank."""
    first_column = sheet.start[1]  # calamine leaves out empty columns on the left, but not empty rows on top
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if 0 <= left - first_column < sheet.width:
            merges[top].append((left - first_column, bottom))
    merged: dict[int, tuple[int, str]] = {}  # for a column: the last row of its latest merge, and the merged cell

    for row, values in enumerate(sheet.iter_rows()):
        cells: list[str] = []
        for column, value in enumerate(values, first_column):
            if (row, column) in details.errors:
                cells.append(FormulaError(details.errors[row, column]))
            else:
                cells.append(_cell(value, details.formats.get((row, column))))
        for column, bottom in merges.get(row, ()):
            merged[column] = (bottom, cells[column])
        if not is_blank(cells):
            for column, (bottom, cell) in merged.items():
                if row <= bottom:
                    cells[column] = cell
        yield row + 1, cells


def read_sheet(path: Path, name: str | None) -> Records:
    """Read the rows of a sheet. A formula gives its stored result.

    Args:
        path: The workbook.
        name: The sheet. By default the first that is visible and not empty.
    """
    check_file(path)
    try:
        if zipfile.is_zipfile(path):
            check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(book, path, name)
    except (CalamineError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}. Save it again, without a password.") from error
    if sheet is None or not sheet.height:
        return iter(())
    return _records(sheet, _read_details(path, sheet))
