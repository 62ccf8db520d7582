"""The one reader: a file of any supported form becomes a table of strings."""

import codecs
import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from data_utils.cells import WrittenFloat, as_text
from data_utils.delimited import Opener, Records, guess_delimiter, read_delimited
from data_utils.errors import DataError
from data_utils.sheets import WORKBOOKS, read_sheet

PLAIN_SUFFIXES = (".txt", ".text", "")


@dataclass
class Table:
    """`records` gives the line number and the cells of each row, once. Every row has one cell per column.

    `from_spreadsheet` marks a workbook, or text with a BOM or another encoding than UTF-8. `types` are Parquet's.
    """

    source: str
    columns: list[str]
    records: Records
    from_spreadsheet: bool = False
    types: list[Any] | None = None


def table_of(source: str, columns: Sequence[str], objects: Iterable[tuple[int, Mapping[str, Any]]]) -> Table:
    return Table(source, list(columns), ((line, [as_text(row.get(name)) for name in columns]) for line, row in objects))


def text_opener(path: Path, encoding: str | None = None) -> Opener:
    """Opens `path` as text, as often as needed. Raises now if any of its bytes cannot be decoded."""
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open

    def open_text() -> TextIO:
        return open_file(path, "rt", encoding=encoding, newline="")

    try:
        with open_file(path, "rb") as raw:
            start = raw.read(2)
        if encoding is None or codecs.lookup(encoding).name == "utf-8":
            encoding = "utf-16" if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        with open_text() as file:
            while file.read(1 << 20):
                pass
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {str(encoding).removesuffix('-sig')} text. Name its encoding, "
            "for example --encoding gb18030 or --encoding cp1252."
        ) from error
    except LookupError as error:
        raise DataError(f"Unknown --encoding {encoding}. Try utf-8, utf-16, gb18030 or cp1252.") from error
    except (OSError, EOFError) as error:
        raise DataError(f"Cannot read {path}: {error}. Check the file and its permissions.") from error
    return open_text


def _json_objects(open_text: Opener, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text() as file:
        for line, text in enumerate(file, 1):
            if not text.strip():
                continue
            try:
                row = json.loads(text, parse_float=WrittenFloat)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise DataError(f"{path}, line {line} is not a JSON object. JSON Lines has one object on each line.")
            yield line, row


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
    except FileNotFoundError as error:
        raise DataError(f"There is no file {path}. Check the path.") from error
    except (OSError, ValueError) as error:
        raise DataError(f"{path} is not a whole Parquet file. Write it again.") from error
    rows = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
    table = table_of(str(path), file.schema_arrow.names, enumerate(rows, 1))
    return replace(table, types=file.schema_arrow.types)


def _fitted(records: Records, width: int, path: Path, cut: bool) -> Records:
    for line, cells in records:
        if not cut and any(cell.strip() for cell in cells[width:]):
            raise DataError(
                f"{path}, line {line} has {len(cells)} cells, and the header has {width}. "
                "Put the cell that holds the delimiter in quotes."
            )
        yield line, cells[:width] + [""] * (width - len(cells))


def read_lines(file: str | Path, encoding: str | None = None) -> Table:
    """Plain text as a table with the one column `text`: a row for each line that is not blank."""
    path = Path(file).expanduser()
    open_text = text_opener(path, encoding)

    def records() -> Records:
        with open_text() as lines:
            yield from ((line, [text.strip()]) for line, text in enumerate(lines, 1) if text.strip())

    return Table(str(path), ["text"], records())


def file_fingerprint(file: str, encoding: str | None = None) -> dict[str, Any]:
    """The number of lines with text in a plain file, its size, and their hash."""
    digest, rows = hashlib.sha256(), 0
    for line, (text,) in read_lines(file, encoding).records:
        digest.update(f"{line} {text}\n".encode())
        rows += 1
    return {"rows": rows, "bytes": Path(file).expanduser().stat().st_size, "fingerprint": digest.hexdigest()[:32]}


def split_pair_cells(table: Table) -> Table:
    """SemEval-2024 Task 1 keeps both sentences in the cell `Text`, beside a `PairID`. Other tables stay as they are."""
    names = [name.casefold() for name in table.columns]
    if not {"pairid", "text"} <= set(names) <= {"pairid", "text", "score"}:
        return table
    place = names.index("text")

    def records() -> Records:
        for line, cells in table.records:
            parts = next(
                (found for mark in ("\n", "\t", "\\n") if len(found := cells[place].strip().split(mark)) == 2), None
            )
            if parts is None:
                raise DataError(
                    f"{table.source}, line {line}: Text must hold two sentences, parted by one line break or tab."
                )
            yield line, [*cells[:place], *map(str.strip, parts), *cells[place + 1 :]]

    return Table(
        table.source, [*table.columns[:place], "sentence1", "sentence2", *table.columns[place + 1 :]], records()
    )


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _without_blanks(records: Records, keep_inner: bool) -> Records:
    """With `keep_inner`, a row of empty cells stays if there are rows above and below it. An empty line is no row."""
    waiting: list[int] | None = None
    for line, cells in records:
        if any(map(str.strip, cells)):
            yield from ((blank, [""]) for blank in waiting or ())
            yield line, cells
            waiting = []
        elif keep_inner and waiting is not None and cells:
            waiting.append(line)


def read_table(
    file: str | Path,
    encoding: str | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    keep_blank_rows: bool = False,
) -> Table:
    """Read CSV, TSV, JSON Lines, Parquet or a workbook. `columns` names the first columns of a headless TSV file."""
    path = Path(file).expanduser()
    suffix = suffix_of(path)
    if suffix == ".zip":
        raise DataError(f"{path} is an archive. Unpack it, and name the table in it.")
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix in WORKBOOKS:
        records, from_spreadsheet = read_sheet(path, sheet), True
    else:
        open_text = text_opener(path, encoding)
        if suffix in (".jsonl", ".ndjson", ".json"):
            names = {name: None for _, row in _json_objects(open_text, path) for name in row}
            return table_of(str(path), list(names), _json_objects(open_text, path))
        delimiter = "\t" if suffix == ".tsv" or columns else guess_delimiter(open_text)
        records = read_delimited(open_text, delimiter, str(path))
        with open_text() as text:
            from_spreadsheet = text.encoding != "utf-8-sig" or text.buffer.read(3) == codecs.BOM_UTF8
    records = _without_blanks(records, keep_blank_rows)
    header = list(columns) if columns else [name.strip() for name in next(records, (0, []))[1]]
    if not header:
        raise DataError(f"{path} is empty. It needs a header and at least one row.")
    return Table(str(path), header, _fitted(records, len(header), path, cut=bool(columns)), from_spreadsheet)
