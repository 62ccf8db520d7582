"""Read the rows of a Parquet file, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import DataError
from .limits import check_file, check_unpacked

BATCH_ROWS = 256
BATCH_BYTES = 2**26


def _batch_size(dictionary_file: Any, group: int, text_columns: list[str]) -> int:
    """Choose how many rows of a row group fit in BATCH_BYTES.

    A repeated text is stored once, in a dictionary. One row read with its dictionaries shows how long a row can be.
    """
    from pyarrow import compute, types

    if not text_columns:
        return BATCH_ROWS
    first_row = next(dictionary_file.iter_batches(1, [group], text_columns), None)
    if not first_row:
        return BATCH_ROWS
    longest_row = 0
    for column in first_row.columns:
        if types.is_dictionary(column.type):
            longest_row += compute.max(compute.binary_length(column.dictionary)).as_py() or 0
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (longest_row + 1)))


def _text_size(row: dict[str, Any]) -> int:
    return sum(len(value) for value in row.values() if isinstance(value, str | bytes))


def read_parquet(path: Path) -> tuple[Any, Iterator[dict[str, Any]]]:
    """Return the Arrow schema of a Parquet file, and its rows."""
    import pyarrow.parquet

    check_file(path)
    damaged = f"{path} is not a whole Parquet file. Write it again."
    try:
        file = pyarrow.parquet.ParquetFile(path)
        names = file.schema_arrow.names
        if len(set(names)) < len(names):
            raise DataError(f"{path} has two columns of one name. Rename one.")
        text_columns = []
        for column in file.schema:
            if column.physical_type == "BYTE_ARRAY" and column.path in names:
                text_columns.append(column.path)
        dictionary_file = pyarrow.parquet.ParquetFile(path, read_dictionary=text_columns)
    except (OSError, pyarrow.ArrowException) as error:
        raise DataError(damaged) from error
    groups = range(file.num_row_groups)
    stated_size = sum(file.metadata.row_group(group).total_byte_size for group in groups)
    check_unpacked(path, max(stated_size, 8 * file.metadata.num_rows))

    def read_rows() -> Iterator[dict[str, Any]]:
        size = 0
        try:
            for group in groups:
                for batch in file.iter_batches(_batch_size(dictionary_file, group, text_columns), [group]):
                    rows = batch.to_pylist()
                    size += sum(map(_text_size, rows))
                    check_unpacked(path, size)
                    yield from rows
        except (OSError, pyarrow.ArrowException, UnicodeError) as error:
            raise DataError(damaged) from error

    return file.schema_arrow, read_rows()
