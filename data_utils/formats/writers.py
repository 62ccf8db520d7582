"""The one writer: rows stream into a file of any supported form, which appears whole or not at all."""

import csv
import datetime
import gzip
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ..atomic import atomic_write, temporary_sibling
from ..errors import DataError
from .cells import as_text, value_of
from .tables import Table, suffix_of

Rows = Iterable[Sequence[str]]

TEXT_FORMS = (".csv", ".tsv", ".jsonl")
MOST_SHEET_ROWS, MOST_SHEET_COLUMNS, LONGEST_SHEET_CELL = 1_048_575, 16_384, 32_767
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_HARMLESS = re.compile(r"[+-]?(\d+([.,]\d*)*|[.,]\d+)([eE][+-]?\d+)?%?|-")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"column_{number}"
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


@dataclass
class Output:
    """A file to write. `added` maps new columns, which follow those of `source`, to str, float, int or bool.

    A new column whose name `source` has already gets the prefix `pairlab_`.
    """

    path: Path
    source: Table | None = None
    added: Mapping[str, type] = field(default_factory=dict)
    escape_formulas: bool = True

    @property
    def columns(self) -> list[str]:
        columns = list(self.source.columns if self.source else ())
        taken = set(map(str.casefold, columns))
        for name in self.added:
            while name.casefold() in taken:
                name = f"pairlab_{name}"
            columns.append(name)
        return columns

    def check(self, inputs: Iterable[str | Path | None], rows: Rows = ()) -> int:
        """Refuse now what would fail after the work is done. Returns the number of `rows`."""
        path, suffix = self.path, suffix_of(self.path)
        if suffix not in TEXT_FORMS and path.suffix.lower() not in (".parquet", ".xlsx"):
            raise DataError(f"{path} must end in .csv, .tsv or .jsonl (also with .gz), .parquet or .xlsx.")
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name a file.")
        if any(path.resolve() == Path(one).expanduser().resolve() for one in inputs if one):
            raise DataError(f"{path} is also one of the other files of this command. Name another.")
        with self._reporting_os_errors(), temporary_sibling(path.resolve()):
            return sum(1 for _ in (self._fitting_a_sheet(rows) if suffix == ".xlsx" else rows))

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        forms = {".parquet": self._parquet, ".xlsx": self._sheet, ".jsonl": self._json_lines}
        with self._reporting_os_errors(), atomic_write(self.path) as partial:
            forms.get(suffix_of(self.path), self._delimited)(partial, (list(map(as_text, row)) for row in rows))

    @contextmanager
    def _reporting_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(
                f"Cannot write {self.path}: {error.strerror or error}. Nothing there has changed."
            ) from error

    def _open_text(self, partial: Path, encoding: str) -> TextIO:
        open_file: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        return open_file(partial, "wt", encoding=encoding, errors="backslashreplace", newline="")

    def _delimited(self, partial: Path, rows: Rows) -> None:
        def shown(cell: str) -> str:
            return (
                f"'{cell}" if self.escape_formulas and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell
            )

        # Excel takes a file for UTF-8 only by its BOM, which trips other readers. So only its own files get one.
        encoding = "utf-8-sig" if self.source and self.source.from_spreadsheet else "utf-8"
        with self._open_text(partial, encoding) as file:
            writer = csv.writer(file, delimiter="\t" if suffix_of(self.path) == ".tsv" else ",")
            writer.writerow(map(shown, self.columns))
            writer.writerows(map(shown, row) for row in rows)

    def _json_lines(self, partial: Path, rows: Rows) -> None:
        names, breaks = _distinct(self.columns), {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
        with self._open_text(partial, "utf-8") as file:
            for row in rows:
                line = json.dumps(dict(zip(names, map(value_of, row), strict=True)), ensure_ascii=False, default=str)
                file.write(line.translate(breaks) + "\n")

    def _parquet(self, partial: Path, rows: Rows) -> None:
        """Columns from Parquet keep their types. Those of other forms may mix types, so they become text."""
        import pyarrow
        import pyarrow.parquet

        text, source = pyarrow.string(), self.source
        added = {str: text, float: pyarrow.float64(), int: pyarrow.int64(), bool: pyarrow.bool_()}
        kinds = [
            *(source.types or [text] * len(source.columns) if source else ()),
            *map(added.get, self.added.values()),
        ]
        schema, remaining = pyarrow.schema(zip(_distinct(self.columns), kinds, strict=True)), iter(rows)

        def stored(cell: str, kind: Any) -> Any:
            value = value_of(cell)
            return cell.encode(errors="backslashreplace").decode() if kind is text and value is not None else value

        with pyarrow.parquet.ParquetWriter(partial, schema) as writer:
            while block := list(islice(remaining, 8192)):
                columns = zip(zip(*block, strict=True), kinds, strict=True)
                arrays = [pyarrow.array([stored(cell, kind) for cell in cells], kind) for cells, kind in columns]
                writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))

    def _fitting_a_sheet(self, rows: Rows) -> Rows:
        for number, row in enumerate(rows, 1):
            if number > MOST_SHEET_ROWS or len(row) > MOST_SHEET_COLUMNS or max(map(len, row)) > LONGEST_SHEET_CELL:
                raise DataError(
                    f"Row {number} does not fit {self.path}: a sheet holds {MOST_SHEET_ROWS:,} rows of "
                    f"{MOST_SHEET_COLUMNS:,} cells, each of {LONGEST_SHEET_CELL:,} characters. Write CSV or Parquet."
                )
            yield row

    def _sheet(self, partial: Path, rows: Rows) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.freeze_panes = "A2"

        def stored(text: str) -> Any:
            value = value_of(text)
            number = isinstance(value, int | float) and abs(value) < 10**15  # Excel keeps 15 digits
            moment = isinstance(value, datetime.date | datetime.time) and not getattr(value, "tzinfo", None)
            if number or moment or isinstance(value, datetime.timedelta) or not text:
                return float(value) if isinstance(value, float) else value if text else None
            cell: Any = WriteOnlyCell(sheet)
            # Set directly: openpyxl would take `=...` for a formula and `#N/A` for an error, and cut the escaped text.
            cell._value, cell.data_type = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text), "s"
            return cell

        try:
            sheet.append(list(map(stored, self.columns)))
            for row in self._fitting_a_sheet(rows):
                sheet.append(list(map(stored, row)))
        except BaseException:
            sheet.close()
            raise
        book.save(partial)
