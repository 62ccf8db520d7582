"""Read data that is already in memory: DataFrames, datasets, lists and dicts of columns."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import DataError
from .cells import as_text, replace_surrogates, typed_cell
from .limits import collect_columns

FIRST_LINE = 2  # as in a CSV file, where line 1 is the header
ACCEPTED = "a path, a DataFrame, a datasets.Dataset, a list of dicts, a dict of columns or a list of strings"


class InMemory(str):
    """Stands for in-memory `data` where a file name is expected.

    As a string it is a short name such as `<train_file: DataFrame>`, so messages and run records never hold the rows.
    """

    data: Any


def as_source(data: Any, role: str = "") -> Any:
    """Return a path as a string and in-memory data as an `InMemory`. None stays None.

    Args:
        data: A path or in-memory data.
        role: What the data is for, such as `train_file`. It becomes part of the name.
    """
    if data is None or isinstance(data, str):
        return data
    if isinstance(data, os.PathLike):
        return os.fspath(data)
    name = type(data).__name__
    if role:
        name = f"{role}: {name}"
    source = InMemory(f"<{name}>")
    source.data = data
    return source


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Check for a class of a library without importing it: if it is not loaded, `value` cannot be one of its own."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, getattr(library, name))


def _is_column(value: Any) -> bool:
    if isinstance(value, str | bytes | Mapping):
        return False
    return isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0


def _plain_value(value: Any) -> Any:
    """Turn NumPy's scalars and arrays into Python's, and every kind of missing value into None."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, tuple | set | frozenset):
        return list(value)
    if value != value:  # NaN
        return None
    return value


def _cell(value: Any) -> str:
    """Return the text that a CSV writer gives `value`."""
    if isinstance(value, str):
        return replace_surrogates(value)
    plain = _plain_value(value)
    if plain is None or isinstance(plain, list | dict):
        return as_text(plain)
    return typed_cell(str(value), plain)


def _column_cells(column: Any) -> list[str]:
    if not _is_instance(column, "pandas", "Series"):
        return [_cell(value) for value in column]
    if column.dtype.kind == "M":  # pandas leaves out the time if it is midnight throughout
        dates = zip(column.astype(str), column.isna(), column, strict=True)
        return [as_text(None) if missing else typed_cell(text, value) for text, missing, value in dates]
    return [_cell(value) for value in column.array]  # unlike the Series, its array keeps float32 as it is


def _class_name(value: Any, names: Sequence[str] | None) -> Any:
    if isinstance(value, list):
        return [_class_name(item, names) for item in value]
    if value is None or value < 0:  # -1 marks a hidden label
        return None
    return value if names is None else names[value]


def dataset_rows(dataset: Any, class_names: bool = True) -> Iterator[dict[str, Any]]:
    """Yield the rows of a `datasets.Dataset`, with class labels by name or else by number. Hidden labels are None."""
    classes = {}
    for column, feature in dataset.features.items():
        feature = getattr(feature, "feature", feature)  # the items, if it is a list
        if hasattr(feature, "names"):
            classes[column] = feature.names
    for row in dataset.with_format(None):
        for column, names in classes.items():
            row[column] = _class_name(row[column], names if class_names else None)
        yield row


def _dataset_columns(dataset: Any) -> dict[str, Any]:
    import numpy as np

    columns: dict[str, Any] = {name: [] for name in dataset.column_names}
    for row in dataset_rows(dataset):
        for name, values in columns.items():
            values.append(row[name])
    for name, feature in dataset.features.items():
        if getattr(feature, "dtype", None) in ("float16", "float32"):  # so that 0.1 is not written 0.10000000149
            columns[name] = np.array(columns[name], dtype=feature.dtype)
    return columns


def _columns_of_dicts(rows: Sequence[Mapping[Any, Any]], source: str) -> list[tuple[Any, Any]]:
    columns = []
    for name in collect_columns(source, enumerate(rows, FIRST_LINE)):
        columns.append((name, [row.get(name) for row in rows]))
    return columns


def _columns_of_list(rows: list[Any], source: str, names: Sequence[str] | None) -> Iterable[tuple[Any, Any]]:
    """Split a list of dicts, of tuples or of single texts into named columns."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        return _columns_of_dicts(rows, source)
    if not any(isinstance(row, Mapping) or _is_column(row) for row in rows):
        return [(names[0] if names else "text", rows)]
    if not all(_is_column(row) and len(row) == len(rows[0]) for row in rows):
        raise DataError(f"The rows of {source} are not alike. Give only dicts, only strings, or tuples of one length.")
    width = len(rows[0])
    names = names or {1: ["text"], 2: ["sentence1", "sentence2"]}.get(width, [])
    if len(names) != width:
        raise DataError(f"The rows of {source} have {width} cells. Name each of them with --column_names.")
    return zip(names, zip(*rows, strict=True), strict=True)


def _named_columns(source: InMemory, names: Sequence[str] | None) -> Iterable[tuple[Any, Any]]:
    data = source.data
    if _is_instance(data, "pandas", "DataFrame"):
        return data.items()
    if _is_instance(data, "pandas", "Series") and isinstance(data.name, str):
        return [(data.name, data)]
    if _is_instance(data, "datasets", "Dataset"):
        return _dataset_columns(data).items()
    if _is_instance(data, "datasets", "DatasetDict"):
        raise DataError(f"{source} has the splits {', '.join(map(str, data))}. Give one of them.")
    if isinstance(data, Mapping):
        for name, column in data.items():
            if not _is_column(column):
                raise DataError(f"{source}: {name!r} is not a list. Give a dict of columns, or a list of dicts.")
        return data.items()
    if _is_column(data):
        return _columns_of_list(list(data), source, names)
    raise DataError(f"Cannot read rows from {source}. Give {ACCEPTED}.")


def read_memory(source: InMemory, names: Sequence[str] | None = None) -> tuple[list[str], Iterator[list[str]]]:
    """Return the header and the rows of in-memory data, with the cells that it would have as a CSV file.

    Args:
        source: The data. The index of a DataFrame is left out.
        names: Column names, for a list of strings or tuples.
    """
    header: list[str] = []
    columns: list[list[str]] = []
    for name, column in _named_columns(source, names):
        cells = _column_cells(column)
        if columns and len(cells) != len(columns[0]):
            raise DataError(
                f"{source}: {name!r} has {len(cells)} rows, and {header[0]!r} has {len(columns[0])}. "
                "Give columns of one length."
            )
        header.append(str(name).strip())
        columns.append(cells)
    if not header:
        raise DataError(f"{source} is empty. It needs at least one column.")
    return header, map(list, zip(*columns, strict=True))
