"""Fit what spans a sheet's columns to new ones: widths, the filter and Excel's tables."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange

from .limits import MOST_SHEET_COLUMNS, MOST_SHEET_ROWS
from .markup import Element, as_xml, attribute, elements, with_attributes, with_content
from .workbook_parts import Parts

logger = logging.getLogger(__name__)

_LAST_COLUMN = re.compile(r"(?<=:)(\$?)[A-Z]+(?=\$?\d*$)")


def range_of(element: Element) -> CellRange:
    """Return the cells that an element refers to, which may be whole columns or rows."""
    left, top, right, bottom = range_boundaries(attribute(element, "ref"))
    return CellRange(None, left or 1, top or 1, right or MOST_SHEET_COLUMNS, bottom or MOST_SHEET_ROWS + 1)


def with_widths(head: str, prefix: str, widths: Mapping[int, int]) -> str:
    """Set the widths of some columns, and show them if they were hidden. `head` is the XML before the rows."""
    columns = {}
    for column, width in widths.items():
        columns[column] = f'<{prefix}col min="{column}" max="{column}" width="{width}" customWidth="1"/>'
    for found in elements("col").finditer(head):
        first, last = int(attribute(found, "min")), int(attribute(found, "max"))
        for cut in [*sorted(column for column in widths if first <= column <= last), last + 1]:
            if first < cut:
                columns[first] = with_attributes(found[0], min=first, max=cut - 1)
            first = cut + 1
    listed = "".join(columns[first] for first in sorted(columns))
    return f"{elements('cols').sub('', head)}<{prefix}cols>{listed}</{prefix}cols>"


def _ending_at(reference: str, column: int) -> str:
    if ":" not in reference:
        reference = f"{reference}:{reference.rpartition('!')[2]}"
    return _LAST_COLUMN.sub(rf"\1{get_column_letter(column)}", reference)


def _widen(xml: str, names: Sequence[str], column: int) -> str:
    """Let the first element of each name reach to `column`."""
    for name in names:
        xml = elements(name).sub(
            lambda found: with_attributes(found[0], ref=_ending_at(attribute(found, "ref"), column)), xml, count=1
        )
    return xml


def _added_part(area: CellRange, column: int) -> CellRange:
    return CellRange(min_col=area.max_col + 1, min_row=area.min_row, max_col=column, max_row=area.max_row)


def _warn_of_sorting(what: str) -> None:
    logger.warning(f"{what} cannot be extended over the new columns. Do not sort by it: they would stay behind.")


def find_filter(tail: str) -> CellRange | None:
    """Return the cells under a sheet's own filter, and not that of a saved view. `tail` is the XML after the rows."""
    found = elements("autoFilter").search(elements("customSheetViews").sub("", tail))
    return range_of(found) if found and attribute(found, "ref") else None


def widen_filter(
    parts: Parts, position: int, tail: str, area: CellRange, column: int, tables: Iterable[CellRange]
) -> str:
    """Extend the filter over `area` of the sheet at `position` to `column`, and return the new `tail`."""
    if not all(map(_added_part(area, column).isdisjoint, tables)):
        _warn_of_sorting("The sheet's filter")
        return tail

    def widen_name(name: Element) -> str:
        if (attribute(name, "name"), attribute(name, "localSheetId")) != ("_xlnm._FilterDatabase", str(position)):
            return name[0]
        return with_content(name, _ending_at(name["content"], column))

    parts.changed[parts.book] = elements("definedName").sub(widen_name, parts.read(parts.book))
    return _widen(tail, ["autoFilter", "sortState"], column)


def find_tables(parts: Parts, sheet: str) -> dict[str, Element]:
    """Return the Excel tables on a sheet, by their parts."""
    return {part: next(elements("table").finditer(parts.read(part))) for part in parts.linked(sheet, "table").values()}


def widen_table(parts: Parts, part: str, header: Mapping[int, str], column: int, taken: Sequence[CellRange]) -> None:
    """Extend an Excel table to `column`, if Excel would accept the result.

    Args:
        parts: The workbook.
        part: The table.
        header: The cells of the table's first row, by column.
        column: The last of the new columns.
        taken: The sheet's tables and merged cells, which a table must not overlap.
    """
    xml = parts.read(part)
    table = next(elements("table").finditer(xml))
    area = range_of(table)
    names = [header.get(number, "") for number in range(area.min_col, column + 1)]
    added = names[area.size["columns"] :]
    are_names = all(type(name) is str and name for name in added) and len(set(map(str.casefold, names))) == len(names)
    is_plain = attribute(table, "tableType") in ("", "worksheet") and attribute(table, "headerRowCount") != "0"
    if not (are_names and is_plain and all(map(_added_part(area, column).isdisjoint, taken))):
        _warn_of_sorting(f"The Excel table in {area}")
        return

    listed = next(elements("tableColumns").finditer(xml))
    last_id = max(int(attribute(found, "id")) for found in elements("tableColumn").finditer(xml))
    content = listed["content"]
    for number, name in enumerate(added, last_id + 1):
        content += f'<{listed["prefix"]}tableColumn id="{number}" name="{as_xml(name)}"/>'
    xml = xml.replace(listed[0], with_attributes(with_content(listed, content), count=len(names)))
    parts.changed[part] = _widen(xml, ["table", "autoFilter", "sortState"], column)
