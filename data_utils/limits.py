"""What a file may hold. All are far above real data, and are checked before the memory is spent."""

import re
import zipfile
from pathlib import Path

from data_utils.errors import DataError

LARGEST_FILE = 8 * 10**9  # bytes, also unpacked
LONGEST_CELL, LONGEST_LINE = 10_000_000, 50_000_000  # characters
LARGEST_JSON_ARRAY, DEEPEST_JSON = 500 * 10**6, 100
LARGEST_WORKBOOK, MOST_SHEET_CELLS = 2 * 10**9, 50_000_000  # unpacked bytes; rows x columns up to the last value
MOST_RATIO, FREE_OF_RATIO = 200, 500 * 10**6  # of unpacked to packed bytes, beyond so many

_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c\s[^<>]{0,200}?\br=["\']([A-Za-z]{1,7})(\d{1,10})[^<>]{0,200}(?<!/)>')


def check_file(path: Path) -> None:
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise DataError(f"{path} is over the limit of {LARGEST_FILE / 1e9:g} GB. Split it.")


def check_unpacked(path: Path, size: int, most: int = LARGEST_FILE) -> None:
    if size > most:
        raise DataError(f"{path} unpacks to over the limit of {most / 1e9:g} GB. Split it.")
    if size > max(FREE_OF_RATIO, MOST_RATIO * path.stat().st_size):
        raise DataError(f"{path} unpacks to over {MOST_RATIO} times its size, which no real table does. Check it.")


def check_cells(source: object, line: int, cells: list[str]) -> list[str]:
    if max(map(len, cells), default=0) > LONGEST_CELL:
        raise DataError(f"{source}, line {line} has a cell over the limit of {LONGEST_CELL:,} characters. Shorten it.")
    return cells


def check_workbook(path: Path) -> None:
    """A sheet is read into a full grid, so one value in its far corner would take all memory."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(entry.file_size for entry in archive.infolist()), LARGEST_WORKBOOK)
        for entry in archive.infolist():
            widest, rows, tail = b"A", 0, b""
            with archive.open(entry) as file:  # reading also shows that the stated size is true
                while block := file.read(1 << 22):
                    for column, row in _CELL_WITH_VALUE.findall(tail + block):
                        if (len(column), column) > (len(widest), widest):
                            widest = column
                        rows = max(rows, int(row))
                    tail = block[-500:]
            if rows * sum((letter % 32) * 26**place for place, letter in enumerate(widest[::-1])) > MOST_SHEET_CELLS:
                raise DataError(
                    f"{path} has a sheet that reaches column {widest.decode()} and row {rows}, over the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
