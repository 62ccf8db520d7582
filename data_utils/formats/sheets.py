"""Read one sheet of a workbook. calamine reads the values, and openpyxl what it leaves out: errors and formats."""

import datetime
import logging
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..errors import DataError
from .cells import FormulaError, Typed, Uncomputed, as_text
from .delimited import Records
from .escapes import unescape
from .headers import HEADER_SEARCH_ROWS, is_blank
from .limits import check_file, check_workbook, xml_blocks

logger = logging.getLogger(__name__)

Place = tuple[int, int]  # a row and a column, counted from 0

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_ERROR_OR_FORMAT = re.compile(rb"""\st=["']e["']|<(?:\w+:)?xf\s[^<>]{0,900}numFmtId=["'][1-9]""")
_FORMULA_WITHOUT_RESULT = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\s[^<>]{0,900}/>)(?!\s*<(?:\w+:)?v>[^<])")
_QUOTED_OR_ESCAPED = re.compile(r'"([^"]*)"|\\(.)')
# A number format for codes, such as 00000, 00000-0000 or "ID-"000: zeros among literal characters.
_CODE_FORMAT = re.compile(r'(?:0|[-() ]|"[^"0]*"|\\[^0])+')


@dataclass
class Origin:
    """Where in an xlsx workbook a table was read, so that it can be written back. Rows and columns count from 1.

    Attributes:
        content: The file as it was read. The user may save another in its place while the command runs.
        sheet: The name of the sheet.
        header_line: The row of the header.
        header: Its cells, by column.
        columns: The sheet's column for each of the table's.
        earlier: The columns that an earlier round has added, by name. They are written anew in their places.
        edited: The row and column of each of the user's cells that is to be written anew.
    """

    content: bytes = field(repr=False)
    sheet: str
    header_line: int
    header: dict[int, str]
    columns: list[int]
    earlier: dict[str, int] = field(default_factory=dict)
    edited: set[tuple[int, int]] = field(default_factory=set)

    def without(self, added: Mapping[str, int]) -> "Origin":
        """Take the columns that an earlier round has `added` out of the table. Each name maps to its index there."""
        earlier = {name: self.columns[index] for name, index in added.items()}
        kept = [column for column in self.columns if column not in earlier.values()]
        return replace(self, columns=kept, earlier=earlier)

    def edit(self, line: int, index: int) -> None:
        """Note that a row has a new value in the table's column `index`. Columns that it has gained are all new."""
        if index < len(self.columns):
            self.edited.add((line, self.columns[index]))


@dataclass
class _CellDetails:
    """The number formats of a sheet's cells, and the `values` that take the place of calamine's."""

    values: dict[Place, Any] = field(default_factory=dict)
    formats: dict[Place, str] = field(default_factory=dict)


def _is_labelled(sheet: Any) -> bool:
    with suppress(OverflowError):  # which is reported if this sheet is read
        return any("as_written" in row for row in sheet.to_python(nrows=HEADER_SEARCH_ROWS))
    return False


def _choose_sheet(book: CalamineWorkbook, path: Path, name: str | None) -> Any:
    if name is not None:
        if name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {name!r}. Set --sheet from: {', '.join(book.sheet_names)}.")
        return book.get_sheet_by_name(name)
    chosen = None
    count = 0
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet or about.visible != SheetVisibleEnum.Visible:
            continue
        sheet = book.get_sheet_by_name(about.name)
        if not sheet.height:
            continue
        count += 1
        if chosen is None or (_is_labelled(sheet) and not _is_labelled(chosen)):
            chosen = sheet
    if chosen is not None and count > 1:
        logger.warning(f"{path} has several sheets. Reading {chosen.name!r}; --sheet names another.")
    return chosen


def _occurs(pattern: re.Pattern[bytes], path: Path) -> bool:
    """True if the XML of a workbook has this pattern. An .xls file has no XML."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".xml") and any(map(pattern.search, xml_blocks(archive, entry))):
                return True
    return False


def _openpyxl_cells(path: Path, sheet: Any, formulas: bool) -> Iterator[tuple[Place, Any]]:
    """Yield each cell of a sheet with its place. Dates stay numbers, and with `formulas` those are not evaluated."""
    from openpyxl import load_workbook

    last_row, last_column = sheet.end
    with (
        warnings.catch_warnings(action="ignore"),  # they are about features that are not read here
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, data_only=not formulas)) as book,
    ):
        book._date_formats = set()  # or a number that is too large for its date format would turn into an error
        for row, cells in enumerate(book[sheet.name].iter_rows(1, last_row + 1, 1, last_column + 1)):
            for column, cell in enumerate(cells):
                yield (row, column), cell


def _early_date(cell: Any) -> datetime.datetime | None:
    """Return the date of a cell that is before the workbook's day 0. calamine reads only its time of day."""
    from openpyxl.styles.numbers import is_timedelta_format
    from openpyxl.utils.datetime import from_excel

    if cell.data_type == "n" and cell.is_date and cell.value < 0 and not is_timedelta_format(cell.number_format):
        with suppress(OverflowError):
            return from_excel(cell.value, cell.parent.parent.epoch)
    return None


def _read_details(path: Path, sheet: Any) -> _CellDetails:
    """Read what calamine leaves out or gets wrong. This is slow, so it is only done if the workbook has any of it."""
    details = _CellDetails()
    has_uncomputed = _occurs(_FORMULA_WITHOUT_RESULT, path)
    if not has_uncomputed and not _occurs(_ERROR_OR_FORMAT, path):
        return details
    try:
        if has_uncomputed:
            for place, cell in _openpyxl_cells(path, sheet, formulas=True):
                if cell.data_type == "f":
                    formula = details.values[place] = Uncomputed(getattr(cell.value, "text", cell.value))
                    formula.place = f"{path}, cell {cell.coordinate}"
        for place, cell in _openpyxl_cells(path, sheet, formulas=False):
            if cell.value is not None or cell.data_type == "str":  # a formula has a result, if only an empty text
                details.values.pop(place, None)
            if cell.data_type == "e":
                details.values[place] = FormulaError(cell.value)
            elif cell.value is not None and cell.data_type != "s" and cell.number_format != "General":
                details.formats[place] = cell.number_format
                if date := _early_date(cell):
                    details.values[place] = date.date() if date.time() == datetime.time() else date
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
    if type(value) is str:  # the workbook may have been saved from one of our CSV files
        return unescape(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # a workbook has only floats
        value = int(value)
    if number_format and type(value) is int and (code := _format_code(value, number_format)):
        return code
    cell = as_text(value)
    if number_format and isinstance(cell, Typed):
        cell.number_format = number_format
    return cell


def _rows(path: Path, sheet: Any) -> Iterator[list[Any]]:
    count = 0
    try:
        for values in sheet.iter_rows():
            yield values
            count += 1
    except OverflowError as error:
        raise DataError(
            f"{path}, row {count + 1} has a number that is too large for its time format. Format it as a number."
        ) from error


def _records(path: Path, sheet: Any, details: _CellDetails) -> Records:
    """Yield the rows of a sheet. A cell that is merged over several rows counts in each of them that is not blank."""
    first_column = sheet.start[1]  # calamine leaves out empty columns on the left, but not empty rows on top
    merges = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if 0 <= left - first_column < sheet.width:
            merges[top].append((left - first_column, bottom))
    merged: dict[int, tuple[int, str]] = {}  # for a column: the last row of its latest merge, and the merged cell

    for row, values in enumerate(_rows(path, sheet)):
        cells: list[str] = []
        for column, value in enumerate(values, first_column):
            cells.append(_cell(details.values.get((row, column), value), details.formats.get((row, column))))
        for column, bottom in merges.get(row, ()):
            merged[column] = (bottom, cells[column])
        if not is_blank(cells):
            for column, (bottom, cell) in merged.items():
                if row <= bottom:
                    cells[column] = cell
        yield row + 1, cells


def read_sheet(path: Path, name: str | None) -> tuple[Records, str, int]:
    """Return the rows of a sheet, its name, and the column in which the rows begin. A formula gives its stored result.

    Args:
        path: The workbook.
        name: The sheet. By default the first that `label` has written, or else the first that is visible and not empty.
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
        return iter(()), "", 1
    return _records(path, sheet, _read_details(path, sheet)), sheet.name, sheet.start[1] + 1
