"""Stream rows into a file of any supported format. The file is written atomically, and an edited one is kept."""

import csv
import datetime
import gzip
import json
import logging
import math
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ..atomic import temporary_sibling
from ..errors import DataError
from .cells import Typed, as_text, value_of
from .escapes import escape
from .limits import LARGEST_SHEET_NUMBER, MOST_SHEET_COLUMNS, MOST_SHEET_ROWS
from .markup import sheet_text
from .replacing import replacing
from .sheets import WORKBOOKS
from .tables import Table, suffix_of

logger = logging.getLogger(__name__)

Rows = Iterable[Sequence[str]]

TEXT_FORMS = (".csv", ".tsv", ".jsonl")
LONGEST_SHEET_CELL = 32_767
PARQUET_GROUP_ROWS = 8192

# JSON allows these in strings, but some readers take them for the end of a line.
_UNICODE_LINE_BREAKS = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}


def _unique_names(names: Iterable[str]) -> list[str]:
    """Name the columns that have no name, and add `_` to those whose name is taken."""
    taken: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"column_{number}"
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)  # also where the file system ignores letter case
    return first.resolve() == second.resolve()


def _json_value(value: Any) -> Any:
    """Replace NaN and infinities, which JSON does not have, by None."""
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _parquet_value(cell: str, as_string: bool) -> Any:
    value = value_of(cell)
    if as_string and value is not None:
        return cell.encode(errors="backslashreplace").decode()
    return value


def _with_decimal_comma(cell: str) -> str:
    return cell.replace(".", ",") if isinstance(value_of(cell), float) else cell


def _has_sheet_type(value: Any) -> bool:
    """True if a workbook can hold `value` as a number, date, time or duration."""
    if isinstance(value, int | float):
        return abs(value) < LARGEST_SHEET_NUMBER
    if isinstance(value, datetime.date | datetime.time):
        return not getattr(value, "tzinfo", None)
    return isinstance(value, datetime.timedelta)


@dataclass
class Output:
    """A file to write, in the format that its suffix names.

        table = read_table("reviews.csv")
        Output(Path("scored.xlsx"), table, {"score": float}).write([*cells, 0.5] for _, cells in table.records)

    Attributes:
        path: The file.
        source: The table whose columns come first. If it and `path` are xlsx, a copy of its workbook gets the columns.
        added: The new columns, each with its type: str, float, int, bool, or list for a list of strings.
        escape_formulas: In CSV and TSV, put a `'` before text that a spreadsheet would run as a formula.
        made_from: What the note on the file names as its input, if that is more than `source`.
    """

    path: Path
    source: Table | None = None
    added: Mapping[str, type] = field(default_factory=dict)
    escape_formulas: bool = True
    made_from: str = ""

    @property
    def columns(self) -> list[str]:
        """The header. A new column whose name `source` already has gets the prefix `pairlab_`."""
        columns = list(self.source.columns) if self.source else []
        taken = set(map(str.casefold, columns))
        for name in self.added:
            while name.casefold() in taken:
                name = f"pairlab_{name}"
            columns.append(name)
        return columns

    def check(self, inputs: Iterable[str | Path | None], rows: Rows = ()) -> int:
        """Refuse now what would fail after the work is done, and return the number of `rows`.

        Args:
            inputs: The command's other files, none of which may be overwritten.
            rows: The rows that will be written, to check that they fit the format.
        """
        path = self.path
        suffix = suffix_of(path)
        if suffix not in TEXT_FORMS and path.suffix.lower() not in (".parquet", ".xlsx"):
            raise DataError(f"{path} must end in .csv, .tsv or .jsonl (also with .gz), .parquet or .xlsx.")
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name a file.")
        for other in inputs:
            if other and _is_same_file(path, Path(other).expanduser()):
                raise DataError(f"{path} is also one of the other files of this command. Name another.")
        if suffix == ".xlsx":
            rows = self._check_sheet_size(rows)
        with self._reporting_os_errors(), temporary_sibling(path.resolve()):
            return sum(1 for _ in rows)

    def write(self, rows: Iterable[Sequence[Any]], together: ExitStack | None = None) -> None:
        """Write the header and `rows`, each with one value for each of `columns`.

        Args:
            rows: The rows.
            together: If given, the file appears only when this stack closes, with the others that it holds.
        """
        writers = {".parquet": self._write_parquet, ".xlsx": self._write_workbook, ".jsonl": self._write_json_lines}
        write = writers.get(suffix_of(self.path), self._write_delimited)
        with self._reporting_os_errors(), ExitStack() as alone:
            temporary = (together or alone).enter_context(
                replacing(self.path, self.made_from or (self.source.source if self.source else ""))
            )
            write(temporary, (list(map(as_text, row)) for row in rows))

    @contextmanager
    def _reporting_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise DataError(f"Cannot write {self.path}: {reason}. Nothing there has changed.") from error

    def _open_text(self, temporary: Path, encoding: str) -> TextIO:
        if self.path.suffix.lower() == ".gz":
            return gzip.open(temporary, "wt", encoding=encoding, errors="backslashreplace", newline="")
        return temporary.open("w", encoding=encoding, errors="backslashreplace", newline="")

    def _delimiter(self) -> str:
        """Choose tabs for TSV. CSV keeps the delimiter of its source, such as the semicolon of a European Excel."""
        if suffix_of(self.path) == ".tsv":
            return "\t"
        if self.source and self.source.delimiter and self.source.delimiter != "\t":
            return self.source.delimiter
        return ","

    def _write_delimited(self, temporary: Path, rows: Rows) -> None:
        # Excel takes a file for UTF-8 only by its BOM, which trips other readers. So only its own files get one.
        encoding = "utf-8-sig" if self.source and self.source.from_spreadsheet else "utf-8"
        with self._open_text(temporary, encoding) as file:
            writer = csv.writer(file, delimiter=self._delimiter())
            if self.source and self.source.decimal_comma and self._delimiter() == ";":
                rows = (list(map(_with_decimal_comma, row)) for row in rows)
            for row in chain([self.columns], rows):
                writer.writerow(escape(cell, self.escape_formulas) for cell in row)

    def _write_json_lines(self, temporary: Path, rows: Rows) -> None:
        names = _unique_names(self.columns)
        with self._open_text(temporary, "utf-8") as file:
            for row in rows:
                values = dict(zip(names, map(value_of, row), strict=True))
                line = json.dumps(_json_value(values), ensure_ascii=False, default=str)
                file.write(line.translate(_UNICODE_LINE_BREAKS) + "\n")

    def _write_parquet(self, temporary: Path, rows: Rows) -> None:
        """Write Parquet. Columns from Parquet keep their types; those of other formats may mix types, so are text."""
        import pyarrow
        import pyarrow.parquet

        string = pyarrow.string()
        arrow_types = {str: string, float: pyarrow.float64(), int: pyarrow.int64(), bool: pyarrow.bool_()}
        arrow_types[list] = pyarrow.list_(string)
        types = []
        if self.source:
            types += [own or string for own in self.source.types or [None] * len(self.source.columns)]
        types += [arrow_types[added] for added in self.added.values()]
        schema = pyarrow.schema(zip(_unique_names(self.columns), types, strict=True))

        remaining = iter(rows)
        with pyarrow.parquet.ParquetWriter(temporary, schema) as writer:
            while group := list(islice(remaining, PARQUET_GROUP_ROWS)):
                arrays = []
                for cells, arrow_type in zip(zip(*group, strict=True), types, strict=True):
                    values = [_parquet_value(cell, as_string=arrow_type is string) for cell in cells]
                    arrays.append(pyarrow.array(values, arrow_type))
                writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))

    def _check_sheet_size(self, rows: Rows) -> Rows:
        for number, row in enumerate(rows, 1):
            if number > MOST_SHEET_ROWS or len(row) > MOST_SHEET_COLUMNS or max(map(len, row)) > LONGEST_SHEET_CELL:
                raise DataError(
                    f"Row {number} does not fit {self.path}: a sheet holds {MOST_SHEET_ROWS:,} rows of "
                    f"{MOST_SHEET_COLUMNS:,} cells, each of {LONGEST_SHEET_CELL:,} characters. Write CSV or Parquet."
                )
            yield row

    def _write_workbook(self, temporary: Path, rows: Rows) -> None:
        """Write into a copy of the source's workbook. Where that cannot be done, say so and write a new one."""
        from .own_workbook import OwnWorkbook  # openpyxl takes a while to import

        source = self.source
        if source and source.columns and suffix_of(Path(source.source)) in WORKBOOKS:
            reason = "only an .xlsx file with a header row can be copied"
            if source.origin:
                try:
                    book = OwnWorkbook(source.origin, self.columns, list(self.added))
                except (LookupError, ValueError, TypeError, SyntaxError) as error:
                    reason = f"it cannot be extended ({error})"
                else:
                    return book.write(temporary, self._check_sheet_size(rows))
            logger.warning(
                f"{self.path} gets the values of {source.source} without its formulas, formatting and other sheets: "
                f"{reason}."
            )
        return self._write_new_workbook(temporary, rows)

    def _write_new_workbook(self, temporary: Path, rows: Rows) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.writer.excel import ExcelWriter

        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.freeze_panes = "A2"

        def sheet_cell(text: str) -> Any:
            if not text:
                return None
            cell: Any = WriteOnlyCell(sheet)
            if isinstance(text, Typed) and _has_sheet_type(text.value):
                cell.value = float(text.value) if isinstance(text.value, float) else text.value
                if text.number_format:
                    cell.number_format = text.number_format
                return cell
            # Set directly: openpyxl would take `=...` for a formula and `#N/A` for an error, and cut the escaped text.
            cell._value = sheet_text(escape(text, formulas=False))
            cell.data_type = "s"
            return cell

        try:
            sheet.append(list(map(sheet_cell, self.columns)))
            for row in self._check_sheet_size(rows):
                sheet.append(list(map(sheet_cell, row)))
            # `book.save` would leave the archive open after an error, to fail again when it is collected.
            with temporary.open("wb") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                ExcelWriter(book, archive).write_data()
        except BaseException:
            with suppress(Exception):  # on a full disk closing fails too, and the first error is the one to report
                sheet.close()
            raise
