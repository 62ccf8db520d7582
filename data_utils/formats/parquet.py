"""The rows of a Parquet file, a few at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import DataError
from .limits import check_file, check_unpacked

BATCH_ROWS, BATCH_BYTES = 256, 2**26


def _batch_rows(coded: Any, group: int, columns: list[str]) -> int:
    """A repeated text is stored once, in a dictionary. One row read with its dictionaries shows how long it can be."""
    from pyarrow import compute, types

    first = next(coded.iter_batches(1, [group], columns), None) if columns else None
    dictionaries = [one.dictionary for one in (first.columns if first else ()) if types.is_dictionary(one.type)]
    longest = sum(compute.max(compute.binary_length(one)).as_py() or 0 for one in dictionaries)
    return max(1, min(BATCH_ROWS, BATCH_BYTES // (longest + 1)))


def read_parquet(path: Path) -> tuple[Any, Iterator[dict[str, Any]]]:
    """The file's Arrow schema, and its rows."""
    import pyarrow.parquet

    check_file(path)
    broken = DataError(f"{path} is not a whole Parquet file. Write it again.")
    try:
        file = pyarrow.parquet.ParquetFile(path)
        if len(set(names := file.schema_arrow.names)) < len(names):
            raise DataError(f"{path} has two columns of one name. Rename one.")
        texts = [one.path for one in file.schema if one.physical_type == "BYTE_ARRAY" and one.path in names]
        coded = pyarrow.parquet.ParquetFile(path, read_dictionary=texts)
    except (OSError, pyarrow.ArrowException) as error:
        raise broken from error
    groups = range(file.num_row_groups)
    stated = sum(file.metadata.row_group(group).total_byte_size for group in groups)
    check_unpacked(path, max(stated, 8 * file.metadata.num_rows))

    def rows() -> Iterator[dict[str, Any]]:
        size = 0
        try:
            for group in groups:
                for batch in file.iter_batches(_batch_rows(coded, group, texts), [group]):
                    rows = batch.to_pylist()
                    size += sum(len(cell) for row in rows for cell in row.values() if isinstance(cell, str | bytes))
                    check_unpacked(path, size)
                    yield from rows
        except (OSError, pyarrow.ArrowException, UnicodeError) as error:
            raise broken from error

    return file.schema_arrow, rows()
