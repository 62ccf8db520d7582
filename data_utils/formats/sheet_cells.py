"""Put values into the cells of a sheet's XML. Rows and columns are counted from 1."""

import html
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from string import digits

from openpyxl.formula.translate import Translator
from openpyxl.utils import column_index_from_string, get_column_letter

from .cells import value_of
from .escapes import escape
from .limits import LARGEST_SHEET_NUMBER
from .markup import BYTES_AS_TEXT, Element, as_xml, attribute, elements, with_attributes


def _cells_of(row: Element | None) -> Iterator[tuple[int, Element]]:
    """Yield each cell with its column. One without a reference follows the one before it."""
    column = 0
    for cell in elements("c").finditer(row["content"] or "" if row else ""):
        letters = attribute(cell, "r").rstrip(digits)
        column = column_index_from_string(letters) if letters else column + 1
        yield column, cell


def _formula_of(cell: Element) -> Element | None:
    """Return a cell's formula, unless it is only how LibreOffice saves a boolean."""
    formula = elements("f").search(cell[0])
    return formula if formula and formula["content"] not in ("TRUE()", "FALSE()") else None


class Cells:
    """The rows of a sheet, from its `sheetData` element.

    Attributes:
        lost_formulas: The cells in which a value has taken the place of a formula.
    """

    def __init__(self, data: Element) -> None:
        self._prefix = data["prefix"]
        self._rows: dict[int, Element] = {}
        line = 0
        for row in elements("row").finditer(data.string, *data.span("content")):
            line = int(attribute(row, "r") or line + 1)
            self._rows[line] = row
        self.last_line = max(self._rows)
        self.lost_formulas: list[str] = []
        self._lost_shared: dict[str, Translator] = {}

    def count_filled(self, first_line: int) -> Counter[int]:
        """Count the values and formulas in each column, from `first_line` down."""
        counts: Counter[int] = Counter()
        for line, row in self._rows.items():
            if line >= first_line:
                counts.update(column for column, cell in _cells_of(row) if cell["content"])
        return counts

    def styles(self, line: int) -> dict[int, str]:
        """Return the number of each cell's style in a row."""
        return {column: attribute(cell, "s") for column, cell in _cells_of(self._rows.get(line))}

    def _cell(self, reference: str, text: str, style: str) -> str:
        """Write a number, a boolean or a text. A text is never a formula."""
        prefix, value = self._prefix, value_of(text)
        start = f'<{prefix}c r="{reference}" s="{style or 0}"'  # with no style, LibreOffice shows TRUE as 1
        if not text:
            return f"{start}/>" if style not in ("", "0") else ""
        if isinstance(value, bool):
            return f'{start} t="b"><{prefix}v>{value:d}</{prefix}v></{prefix}c>'
        if isinstance(value, int | float) and abs(value) < LARGEST_SHEET_NUMBER:
            return f"{start}><{prefix}v>{value}</{prefix}v></{prefix}c>"
        content = f'<{prefix}t xml:space="preserve">{as_xml(escape(text, formulas=False))}</{prefix}t>'
        return f'{start} t="inlineStr"><{prefix}is>{content}</{prefix}is></{prefix}c>'

    def _lose(self, formula: Element, reference: str) -> None:
        self.lost_formulas.append(reference)
        if attribute(formula, "t") == "shared" and formula["content"]:
            self._lost_shared[attribute(formula, "si")] = Translator(f"={html.unescape(formula['content'])}", reference)

    def _kept(self, cell: Element, line: int, column: int) -> str:
        """Return a cell as it is, but with a formula of its own if the cell that it shared one with has lost it."""
        if attribute(cell, "r") and not self._lost_shared:
            return cell[0]
        reference = f"{get_column_letter(column)}{line}"
        xml = with_attributes(cell[0], r=reference)
        formula = elements("f").search(xml)
        if formula and (shared := self._lost_shared.get(attribute(formula, "si"))):
            own = html.escape(shared.translate_formula(reference).removeprefix("="))
            own = own.encode(BYTES_AS_TEXT, "xmlcharrefreplace").decode(BYTES_AS_TEXT)
            return xml.replace(formula[0], f"<{self._prefix}f>{own}</{self._prefix}f>")
        return xml

    def row(self, line: int, values: Mapping[int, str], new: Collection[int] = (), new_style: str = "") -> str:
        """Return the XML of a row with `values` in their columns. An empty value does not replace a formula.

        Args:
            line: The row. Rows must be asked for in order.
            values: The cells to write, by column. They keep the style that they had.
            new: The columns that were empty. Their cells take `new_style`, or else the style of the whole row.
            new_style: The number of a style.
        """
        row = self._rows.get(line)
        if not row and not any(values.values()):
            return ""
        old = dict(_cells_of(row))
        row_style = attribute(row, "s") if row and attribute(row, "customFormat") in ("1", "true") else ""
        cells = []
        for column in sorted({*old, *values}):
            cell = old.get(column)
            formula = _formula_of(cell) if cell and column in values else None
            if cell and (column not in values or (formula and not values[column])):
                cells.append(self._kept(cell, line, column))
                continue
            reference = f"{get_column_letter(column)}{line}"
            if formula:
                self._lose(formula, reference)
            style = attribute(cell, "s") if cell and column not in new else new_style or row_style
            cells.append(self._cell(reference, values[column], style))
        start = with_attributes(f"<{self._prefix}row{row['attributes'] if row else ''}>", r=line, spans=None)
        return f"{start}{''.join(cells)}</{self._prefix}row>"
