"""The input and output files of the commands that apply a trained model to a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .arguments import COLUMN_NAMES_HELP, ENCODING_HELP, SHEET_HELP, TEXT_COLUMNS_HELP, flag
from .columns import Columns
from .errors import DataError
from .formats.cells import content_of
from .formats.memory import as_source
from .formats.tables import Table, holds_pair_cells, read_table, read_texts, split_pair_cells
from .text_columns import choose_text_columns, header_like, log_columns, row_texts, texts_per_row

InputRows = Iterator[tuple[list[str], tuple[str, ...]]]  # all cells of a row, and its texts


def _rows_with_texts(table: Table, indices: list[int], count: int | None, split_pairs: bool) -> InputRows:
    for line, cells in table.records:
        parts = cells
        if split_pairs:
            one_row = replace(table, records=iter([(line, cells)]))
            _, parts = next(split_pair_cells(one_row).records)
        yield cells, row_texts([content_of(parts[index]) for index in indices], count)


@dataclass
class InputArguments:
    """The table to read. In Python, `input_file` may also be data in memory."""

    input_file: str | None = flag(
        None, "The table to read: CSV, TSV, JSON Lines, Parquet or xlsx. A .txt file may have one text on each line."
    )
    text_columns: list[str] | None = flag(None, TEXT_COLUMNS_HELP)
    encoding: str | None = flag(None, ENCODING_HELP)
    column_names: list[str] | None = flag(None, COLUMN_NAMES_HELP)
    sheet: str | None = flag(None, SHEET_HELP)

    def __post_init__(self) -> None:
        self.input_file = as_source(self.input_file, "input_file")
        self._columns_logged = False  # commands open their input twice

    def read(self, pairs: bool = False) -> Table:
        """Open the table with its blank rows. A .txt file may have a text on each line, unless it is of `pairs`."""
        if not self.input_file:
            raise DataError("Name the table with --input_file.")
        read: Callable[..., Table] = read_table if pairs else read_texts
        named = self.text_columns or ()
        return read(
            self.input_file, self.encoding, self.column_names, self.sheet, keep_blank_rows=True, named_columns=named
        )

    def _text_indices(self, table: Table, count: int, like: Table | None, every: bool = True) -> list[int]:
        names = choose_text_columns(table, self.text_columns, count, like, every=every)
        if not self._columns_logged:
            log_columns(table, Columns(names), chosen_by_user=bool(self.text_columns))
            self._columns_logged = True
        return [table.columns.index(name) for name in names]

    def open(self, count: int | None, like: Table | None = None, every: bool = True) -> tuple[Table, InputRows]:
        """Open the table, and return it with the cells and the texts of each row. Blank rows are kept.

        Args:
            count: The number of texts in a row. With None, as many as the header suggests.
            like: A table whose text columns are preferred, such as the one that a model was trained on.
            every: As for `choose_text_columns`.
        """
        table = self.read(pairs=count == 2)
        count = count or texts_per_row(table, self.text_columns)
        # SemEval's files hold both texts in one cell, which is split for the model and written back whole.
        header = table
        if count == 2 and not self.text_columns and holds_pair_cells(table):
            header = split_pair_cells(replace(table, records=iter(())))
        indices = self._text_indices(header, count, like, every)
        return table, _rows_with_texts(table, indices, count, split_pairs=header is not table)

    def open_records(
        self, like: Table | None, preferred: Callable[[Table], list[str] | None]
    ) -> tuple[Table, InputRows]:
        """Open the table as `open` does for single texts, but keep the text of each column apart.

        Without named columns and a table `like` it, those are read that `preferred` finds, if it finds any.
        """
        table = self.read()
        if not self.text_columns and not like and (found := preferred(table)):
            like = header_like(table.source, found, ())
        return table, _rows_with_texts(table, self._text_indices(table, 1, like), None, split_pairs=False)


@dataclass
class OutputArguments:
    """The file to write."""

    output_file: str | None = flag(
        None, "The file to write the rows to, with their new columns: .csv, .tsv, .jsonl, .parquet or .xlsx."
    )
    escape_formulas: bool = flag(True, "In CSV and TSV, put a ' before text that a spreadsheet would run as a formula.")

    @property
    def path(self) -> Path:
        """The output file, which must have been named."""
        if not self.output_file:
            raise DataError("Name the file to write with --output_file.")
        return Path(self.output_file).expanduser()
