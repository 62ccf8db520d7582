"""Limit what a file may hold. All limits are far above real data, and are checked before the memory is spent."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import DataError

LARGEST_FILE = 8 * 10**9  # bytes, also when unpacked
LONGEST_CELL = 10_000_000  # characters
LONGEST_LINE = 50_000_000  # characters
MOST_ABSENT_COLUMNS = 1000  # that a row leaves out; each becomes an empty cell
LARGEST_JSON_ARRAY = 500 * 10**6  # characters
DEEPEST_JSON = 100
LARGEST_WORKBOOK = 2 * 10**9  # bytes when unpacked
MOST_SHEET_CELLS = 50_000_000  # rows x columns, up to the last value
MOST_SHEET_ROWS = 1_048_575  # below a header
MOST_SHEET_COLUMNS = 16_384
LARGEST_SHEET_NUMBER = 10**15  # Excel keeps 15 digits
MOST_RATIO = 200  # of unpacked to packed size
FREE_OF_RATIO = 500 * 10**6  # bytes up to which any ratio is allowed

_ANY_TAG = re.compile(rb"<")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|c)(?=[\s/>])([^<>]{0,900})>(?:\s*<(?:\w+:)?v>(\d{1,10})<)?")
_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{0,7})(\d{1,10})""")
_IS_SHARED = re.compile(rb"""\st=["']s["']""")


def check_file(path: Path) -> None:
    """Refuse a file that is missing or too large."""
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > LARGEST_FILE:
        raise DataError(f"{path} is over the limit of {LARGEST_FILE / 1e9:g} GB. Split it.")


def check_unpacked(path: Path, size: int, most: int = LARGEST_FILE) -> None:
    """Refuse a file whose unpacked `size` is over `most` bytes, or out of proportion to its size on disk."""
    if size > most:
        raise DataError(f"{path} unpacks to over the limit of {most / 1e9:g} GB. Split it.")
    if size > max(FREE_OF_RATIO, MOST_RATIO * path.stat().st_size):
        raise DataError(f"{path} unpacks to over {MOST_RATIO} times its size, which no real table does. Check it.")


def check_cells(source: object, line: int, cells: list[str]) -> list[str]:
    """Refuse a row with a cell that is too long, and return `cells`."""
    if max(map(len, cells), default=0) > LONGEST_CELL:
        raise DataError(f"{source}, line {line} has a cell over the limit of {LONGEST_CELL:,} characters. Shorten it.")
    return cells


def check_width(source: object, line: int, cells: int, columns: int) -> None:
    """Refuse a row that has far fewer cells than the table has columns, since filling such rows is quadratic."""
    if columns - cells > MOST_ABSENT_COLUMNS:
        raise DataError(
            f"{source}, line {line} lacks more than the limit of {MOST_ABSENT_COLUMNS:,} of the table's columns. "
            "Give all rows the same columns."
        )


def collect_columns(source: object, objects: Iterable[tuple[int, Mapping[Any, Any]]]) -> list[Any]:
    """Return the keys of numbered rows in order of appearance, within the limit on absent columns."""
    columns: dict[Any, None] = {}
    narrowest: tuple[int, int] | None = None  # its line and its number of cells
    for line, row in objects:
        columns.update(dict.fromkeys(row))
        if narrowest is None or len(row) < narrowest[1]:
            narrowest = (line, len(row))
        check_width(source, *narrowest, len(columns))
    return list(columns)


def xml_blocks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, tag: re.Pattern[bytes] = _ANY_TAG) -> Iterator[bytes]:
    """Yield an entry in blocks, each cut before a `tag` where possible. Reading also verifies its stated size."""
    rest = b""
    with archive.open(entry) as file:
        while block := file.read(1 << 22):
            block = rest + block
            last_tags = tag.finditer(block, max(0, len(block) - 2000))
            cut = max((found.start() for found in last_tags), default=len(block))
            yield block[:cut]
            rest = block[cut:]
    yield rest


def _shared_string_sizes(archive: zipfile.ZipFile) -> list[int]:
    """Return the size in bytes of each shared string, with its markup."""
    starts = []
    offset = 0
    for entry in archive.infolist():
        if not entry.filename.lower().endswith("sharedstrings.xml"):
            continue
        for block in xml_blocks(archive, entry):
            for found in _SHARED_STRING.finditer(block):
                starts.append(offset + found.start())
            offset += len(block)
    return [end - start for start, end in pairwise([*starts, offset])]


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter % 32
    return number


def _measure_sheet(blocks: Iterable[bytes], string_sizes: list[int]) -> tuple[int, int, int]:
    """Return a sheet's last row and column with a value, and the bytes of the shared strings that it uses.

    A row or cell without a reference follows the one before it.
    """
    row = column = last_row = last_column = size = 0
    for block in blocks:
        for tag, attributes, value in _ROW_OR_CELL.findall(block):
            reference = _REFERENCE.search(attributes)
            letters, number = reference.groups() if reference else (b"", b"")
            if tag == b"row":
                row = int(number or row + 1)
                column = 0
                continue
            row = int(number or row)
            column = _column_number(letters) or column + 1
            if not attributes.endswith(b"/"):
                last_row = max(last_row, row)
                last_column = max(last_column, column)
            if value and _IS_SHARED.search(attributes) and int(value) < len(string_sizes):
                size += string_sizes[int(value)]
    return last_row, last_column, size


def check_workbook(path: Path) -> None:
    """Refuse a workbook that would not fit in memory.

    A sheet is read into a full grid, with a copy of a shared string in each cell that uses it.
    """
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(entry.file_size for entry in archive.infolist()), LARGEST_WORKBOOK)
        string_sizes = _shared_string_sizes(archive)
        total_size = 0
        for entry in archive.infolist():
            rows, columns, size = _measure_sheet(xml_blocks(archive, entry, _ROW_OR_CELL), string_sizes)
            total_size += size
            check_unpacked(path, total_size, LARGEST_WORKBOOK)
            if rows * columns > MOST_SHEET_CELLS:
                raise DataError(
                    f"{path} has a sheet that reaches column {columns:,} and row {rows:,}, over the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
