"""Write a copy of the user's workbook, with new columns in the sheet that was read.

No cell moves, so every reference stays right. Only that sheet's XML and the ranges that span it are edited, and all
other parts are copied. A library that loads and saves a workbook would drop the results of formulas, and more.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from .limits import MOST_SHEET_COLUMNS
from .markup import Element, elements, with_attributes, with_content
from .sheet_cells import Cells
from .sheet_ranges import find_filter, find_tables, range_of, widen_filter, widen_table, with_widths
from .sheets import Origin
from .workbook_parts import Parts

logger = logging.getLogger(__name__)

WIDTH_SAMPLE_ROWS = 200
WIDEST_COLUMN = 30  # characters
FILTER_BUTTON = 4  # characters


class OwnWorkbook:
    """The workbook that a table was read from, made ready to take the table back with new columns.

    Args:
        origin: Where the table was read.
        names: The header to write: the table's columns, and then the added ones.
        added: The added columns, named without the prefix that `names` may give them.

    Raises:
        LookupError, ValueError, TypeError, SyntaxError: If the workbook is unusual, or the sheet has no room.
    """

    def __init__(self, origin: Origin, names: Sequence[str], added: Sequence[str]) -> None:
        self._origin = origin
        self._parts = Parts(origin.content)
        self._position, self._sheet = self._parts.find_sheet(origin.sheet)
        (self._data,) = elements("sheetData").finditer(self._parts.read(self._sheet))
        self._cells = Cells(self._data)
        self._tail = self._data.string[self._data.end() :]
        self._tables = {part: range_of(table) for part, table in find_tables(self._parts, self._sheet).items()}
        self._taken = [*self._tables.values(), *map(range_of, elements("mergeCell").finditer(self._tail))]

        self._filled = self._cells.count_filled(origin.header_line)
        fullest = max(self._filled.values())
        self._well_filled = {column for column, count in self._filled.items() if 2 * count > fullest}

        unplaced = [None] * (len(names) - len(added) - len(origin.columns))  # such as a label column that was missing
        places = [*origin.columns, *unplaced, *map(origin.earlier.get, added)]
        free = self._free_columns(places.count(None))
        self._new: dict[int, str] = {}
        self._columns = []  # the sheet's column for each of `names`
        for name, place in zip(names, places, strict=True):
            if place is None:
                place = free.pop(0)
                self._new[place] = name
            self._columns.append(place)

        self._edited = set(origin.edited)
        self._tail = elements("mergeCells").sub(self._unmerge, self._tail)
        if self._new:
            self._widen_ranges()
        if origin.earlier or origin.edited:
            self._parts.recalculate_on_opening()

    def _free_columns(self, count: int) -> list[int]:
        """Choose the first empty columns after the last well filled one. Beyond a gap, sorting would leave them out."""
        filled, last = self._filled, max(self._well_filled)
        used = set(filled)
        for area in self._taken:
            if area.max_row >= self._origin.header_line:
                used.update(range(area.min_col, area.max_col + 1))
        free = [column for column in range(last + 1, MOST_SHEET_COLUMNS + 1) if column not in used][:count]
        if len(free) < count:
            raise ValueError("the sheet has too few empty columns")
        if between := [get_column_letter(column) for column in sorted(filled) if free and free[0] < column < free[-1]]:
            logger.warning(f"Your cells in {', '.join(between)} are between the new columns. Sorting moves them too.")
        return free

    def _is_written(self, area: CellRange) -> bool:
        if area.min_row > self._origin.header_line and area.min_col in self._origin.earlier.values():
            return True
        return bool(self._origin.edited) and not self._origin.edited.isdisjoint(area.cells)

    def _unmerge(self, merges: Element) -> str:
        """Split the merged cells that are written to, and note that each of their rows needs its value."""
        kept = []
        for merge in elements("mergeCell").finditer(merges[0]):
            area = range_of(merge)
            if self._is_written(area):
                logger.warning(f"The cells {area} are no longer merged, since their rows may now differ.")
                self._edited.update(area.left[1:])
            else:
                kept.append(merge[0])
        return with_attributes(with_content(merges, "".join(kept)), count=len(kept)) if kept else ""

    def _needs_widening(self, area: CellRange) -> bool:
        """True if a range is over the table, and not over a list beside it, and ends before the new columns do."""
        is_over_table = any(area.min_col <= column <= area.max_col for column in self._well_filled)
        return is_over_table and area.max_row >= self._origin.header_line and area.max_col < max(self._new)

    def _widen_ranges(self) -> None:
        line, last = self._origin.header_line, max(self._new)
        area = find_filter(self._tail)
        if area and self._needs_widening(area):
            self._tail = widen_filter(self._parts, self._position, self._tail, area, last, self._tables.values())
        for part, area in self._tables.items():
            if self._needs_widening(area):
                header = self._origin.header | self._new if area.min_row == line else {}
                widen_table(self._parts, part, header, last, self._taken)

    def _head(self, sample: Sequence[Sequence[str]]) -> str:
        """Return the XML before the rows, with the sheet's new size and widths that suit the `sample` of rows."""
        head = self._data.string[: self._data.start()]
        if not self._new:
            return head
        widths = {}
        for column, name in self._new.items():
            index = self._columns.index(column)
            longest = max((len(row[index]) for row in sample), default=0)
            widths[column] = max(len(name) + FILTER_BUTTON, min(longest + 2, WIDEST_COLUMN))
        size = f"A1:{get_column_letter(max(*self._columns, *self._origin.header))}{self._cells.last_line}"
        head = elements("dimension").sub(lambda found: with_attributes(found[0], ref=size), head)
        return with_widths(head, self._data["prefix"], widths)

    def _rows(self, rows: Iterable[Sequence[str]]) -> Iterator[str]:
        origin, cells = self._origin, self._cells
        line = origin.header_line
        for above in range(1, line):
            yield cells.row(above, {})
        named = [column for column, name in origin.header.items() if name and column < min(self._new, default=0)]
        yield cells.row(line, self._new, self._new, cells.styles(line).get(max(named, default=0), ""))

        emptied = dict.fromkeys(origin.earlier.values(), "")  # those that this round does not write keep their names
        ours = {*emptied, *self._new}
        for line, row in enumerate(rows, origin.header_line + 1):
            values = dict(emptied)
            for column, cell in zip(self._columns, row, strict=True):
                if column in ours or (line, column) in self._edited:
                    values[column] = cell
            yield cells.row(line, values, self._new)
        for below in range(line + 1, cells.last_line + 1):
            yield cells.row(below, {})

    def write(self, path: Path, rows: Iterable[Sequence[str]]) -> None:
        """Write the workbook. `rows` are those below the header, blank ones too, with a cell for each of the names."""
        rows = iter(rows)
        sample = list(islice(rows, WIDTH_SAMPLE_ROWS))
        prefix = self._data["prefix"]
        before, after = [self._head(sample), f"<{prefix}sheetData>"], [f"</{prefix}sheetData>", self._tail]
        self._parts.write(path, self._sheet, chain(before, self._rows(chain(sample, rows)), after))
        if lost := self._cells.lost_formulas:
            more = f" and {len(lost) - 5:,} more cells" if len(lost) > 5 else ""
            logger.warning(f"New values take the place of the formulas in {', '.join(lost[:5])}{more}.")
