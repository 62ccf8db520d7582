"""The table that a trained model is put to work on: its flags, and its texts row by row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .arguments import flag
from .columns import Columns, text_columns
from .errors import DataError
from .formats.memory import as_source
from .formats.tables import Table, is_plain_text, read_lines, read_table, split_pair_cells


@dataclass
class InputArguments:
    input_file: str | None = flag(None, "CSV, TSV, JSON Lines, Parquet or xlsx; or .txt, with a text on each line.")
    text_columns: list[str] | None = flag(None, "The columns with the texts, where the header is ambiguous.")
    encoding: str | None = flag(None, "The encoding of text files, where it cannot be told.")
    column_names: list[str] | None = flag(None, "The names of all columns, for files without a header.")
    sheet: str | None = flag(None, "The sheet of a workbook, if not its first.")

    def __post_init__(self) -> None:
        self.input_file = as_source(self.input_file, "input_file")

    def open(self, count: int | None) -> tuple[Table, Iterator[tuple[list[str], tuple[str, ...]]]]:
        """The table, and each row's cells and `count` texts (None: as many as the header suggests)."""
        if not self.input_file:
            raise DataError("Name the table with --input_file.")
        if is_plain_text(self.input_file) and not (self.text_columns or self.column_names) and count != 2:
            table = read_lines(self.input_file, self.encoding)
        else:
            table = read_table(self.input_file, self.encoding, self.column_names, self.sheet, keep_blank_rows=True)
        # SemEval's files hold both texts in one cell. It is split to be read, and written back whole.
        header = split_pair_cells(replace(table, records=iter(()))) if count == 2 and not self.text_columns else table
        places = [header.columns.index(name) for name in text_columns(header, Columns(self.text_columns), count)]

        def rows() -> Iterator[tuple[list[str], tuple[str, ...]]]:
            for line, cells in table.records:
                parts = cells
                if header.columns != table.columns:
                    _, parts = next(split_pair_cells(Table(table.source, table.columns, iter([(line, cells)]))).records)
                yield cells, tuple(parts[place] for place in places)

        return table, rows()


@dataclass
class OutputArguments:
    output_file: str | None = flag(
        None, "Where the rows go, with their new columns: .csv, .tsv, .jsonl, .parquet or .xlsx."
    )
    escape_formulas: bool = flag(True, "In CSV and TSV, put a ' before text that a spreadsheet would run as a formula.")

    @property
    def path(self) -> Path:
        if not self.output_file:
            raise DataError("Name the file to write with --output_file.")
        return Path(self.output_file).expanduser()
