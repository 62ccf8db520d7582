"""What a file may hold. All are far above real data, and are checked before the memory is spent."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from ..errors import DataError

LARGEST_FILE = 8 * 10**9  # bytes, also unpacked
LONGEST_CELL, LONGEST_LINE = 10_000_000, 50_000_000  # characters
LARGEST_JSON_ARRAY, DEEPEST_JSON = 500 * 10**6, 100
LARGEST_WORKBOOK, MOST_SHEET_CELLS = 2 * 10**9, 50_000_000  # unpacked bytes; rows x columns up to the last value
MOST_RATIO, FREE_OF_RATIO = 200, 500 * 10**6  # of unpacked to packed bytes, beyond so many

_ANY_TAG, _SHARED_STRING = re.compile(rb"<"), re.compile(rb"<(?:\w+:)?si[\s/>]")
_ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|c)(?=[\s/>])([^<>]{0,900})>(?:\s*<(?:\w+:)?v>(\d{1,10})<)?")
_PLACE, _IS_SHARED = re.compile(rb"""\sr=["']([A-Za-z]{0,7})(\d{1,10})"""), re.compile(rb"""\st=["']s["']""")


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


def _blocks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, tag: re.Pattern[bytes]) -> Iterator[bytes]:
    """Parts of an entry, cut before a `tag` where there is one. Reading also shows that the stated size is true."""
    rest = b""
    with archive.open(entry) as file:
        while block := file.read(1 << 22):
            block = rest + block
            cut = max((found.start() for found in tag.finditer(block, max(0, len(block) - 2000))), default=len(block))
            yield block[:cut]
            rest = block[cut:]
    yield rest


def _shared_lengths(archive: zipfile.ZipFile) -> list[int]:
    """The bytes of each shared string, with its markup."""
    starts, offset = [], 0
    for entry in (one for one in archive.infolist() if one.filename.lower().endswith("sharedstrings.xml")):
        for block in _blocks(archive, entry, _ANY_TAG):
            starts += [offset + found.start() for found in _SHARED_STRING.finditer(block)]
            offset += len(block)
    return [end - start for start, end in pairwise([*starts, offset])]


def _column_number(letters: bytes) -> int:
    return sum((letter % 32) * 26**place for place, letter in enumerate(letters[::-1]))


def _reach(blocks: Iterable[bytes], shared: list[int]) -> tuple[int, int, int]:
    """A sheet's last row and column with a value, and the bytes of the shared strings that it uses.

    A row or cell that does not say where it lies follows the one before.
    """
    row = column = last_row = last_column = size = 0
    for block in blocks:
        for kind, attributes, value in _ROW_OR_CELL.findall(block):
            letters, number = place.groups() if (place := _PLACE.search(attributes)) else (b"", b"")
            if kind == b"row":
                row, column = int(number or row + 1), 0
                continue
            row, column = int(number or row), _column_number(letters) or column + 1
            if not attributes.endswith(b"/"):
                last_row, last_column = max(last_row, row), max(last_column, column)
            if value and _IS_SHARED.search(attributes) and int(value) < len(shared):
                size += shared[int(value)]
    return last_row, last_column, size


def check_workbook(path: Path) -> None:
    """A sheet is read into a full grid, with a copy of a shared string in each cell that uses it."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(entry.file_size for entry in archive.infolist()), LARGEST_WORKBOOK)
        shared, size = _shared_lengths(archive), 0
        for entry in archive.infolist():
            rows, columns, used = _reach(_blocks(archive, entry, _ROW_OR_CELL), shared)
            check_unpacked(path, size := size + used, LARGEST_WORKBOOK)
            if rows * columns > MOST_SHEET_CELLS:
                raise DataError(
                    f"{path} has a sheet that reaches column {columns:,} and row {rows:,}, over the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )
