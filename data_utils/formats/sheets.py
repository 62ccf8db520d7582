"""The rows of one sheet of a workbook."""

import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..errors import DataError
from .cells import as_text
from .delimited import Records
from .limits import check_file, check_workbook

logger = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xls")


def _cell(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53  # a workbook has only floats
    return as_text(int(value) if whole else None if value == "" else value)


def _choose(book: CalamineWorkbook, path: Path, name: str | None) -> Any:
    if name is not None:
        if name not in book.sheet_names:
            raise DataError(f"{path} has no sheet {name!r}. Set --sheet from: {', '.join(book.sheet_names)}.")
        return book.get_sheet_by_name(name)
    kind = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    sheets = (book.get_sheet_by_name(one.name) for one in book.sheets_metadata if (one.typ, one.visible) == kind)
    filled = (sheet for sheet in sheets if sheet.height)
    first, second = next(filled, None), next(filled, None)
    if first and second:
        logger.warning(f"{path} has several sheets. Reading {first.name!r}; --sheet names another.")
    return first


def read_sheet(path: Path, name: str | None) -> Records:
    """Without a `name`, the first sheet that is visible and not empty. A formula gives its stored result."""
    check_file(path)
    try:
        if zipfile.is_zipfile(path):
            check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose(book, path, name)
    except (CalamineError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}. Save it again, without a password.") from error
    rows = sheet.iter_rows() if sheet and sheet.height else ()
    return ((line, list(map(_cell, row))) for line, row in enumerate(rows, 1))
