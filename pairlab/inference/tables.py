"""Read a model's examples from what a user gives in Python, and return rows as a DataFrame."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_utils.formats.cells import typed_cell, value_of
from data_utils.formats.tables import Table
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, InputRows
from data_utils.tags import join_tags
from pairlab.inference.batching import Example
from pairlab.inference.errors import InferenceError
from pairlab.inference.stored_models import ModelInput

if TYPE_CHECKING:
    import pandas as pd

NULLABLE_TYPES: dict[type, str] = {int: "Int64", bool: "boolean", str: "string"}


def _is_table(inputs: object) -> bool:
    if isinstance(inputs, list | tuple):
        return len(inputs) > 0 and isinstance(inputs[0], Mapping)
    return isinstance(inputs, os.PathLike | Mapping) or hasattr(inputs, "columns") or hasattr(inputs, "column_names")


def open_table(table: Any, reads: ModelInput, text_columns: str | Sequence[str] | None) -> tuple[Table, InputRows]:
    """Open a file or a table in memory, and find the texts that the model reads in each row."""
    names = None
    if text_columns is not None:
        names = [text_columns] if isinstance(text_columns, str) else list(text_columns)
    return reads.open(InputArguments(table, names))


def _series_items(series: "pd.Series") -> Iterator[Any]:
    for value, missing in zip(series, series.isna(), strict=True):
        if missing:
            yield ""
        elif isinstance(value, Number):
            yield str(value)
        else:
            yield value


def texts_of(inputs: Any, reads: ModelInput, text_columns: str | Sequence[str] | None = None) -> Iterable[Any]:
    """Return the text or the pair of texts in each row of a table or Series. A missing text is empty.

    Args:
        inputs: A table or a Series. Anything else is taken to be a list of examples already, and is returned as it is.
        reads: What the model reads.
        text_columns: The columns with the texts. By default those that the model was trained on.
    """
    if hasattr(inputs, "iloc") and inputs.ndim == 1:  # a Series
        return _series_items(inputs)
    if not _is_table(inputs):
        if text_columns is not None:
            raise InferenceError("text_columns applies only to a table, such as a DataFrame or a dict of columns.")
        return inputs

    table, rows = open_table(inputs, reads, text_columns)
    examples = [texts for _, texts in rows]
    only_numbers = all(isinstance(value_of(text), Number) for texts in examples for text in texts)
    if examples and only_numbers and text_columns is None:
        expected = "a pair of strings" if len(examples[0]) == 2 else "a string"
        raise InferenceError(f"Each row of {table.source} must hold {expected}. Name the columns with text_columns.")
    return [texts[0] if len(texts) == 1 else texts for texts in examples]


def without_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON can hold and tokenizers refuse."""
    if text.isascii():
        return text
    return text.encode("utf-8", "replace").decode()


def checked_examples(inputs: Iterable[object], count: int | None) -> Iterator[Example]:
    """Yield each input as a tuple of `count` texts, or refuse it. Without a `count`, the first input decides."""
    if isinstance(inputs, str):
        raise InferenceError("predict takes a list: [text], or [(text, other text)].")
    for number, item in enumerate(inputs):
        texts: tuple[Any, ...] = (item,)
        if isinstance(item, Iterable) and not isinstance(item, str | dict | set):
            texts = tuple(item)
        if not count:
            count = 2 if len(texts) > 1 else 1
        if len(texts) != count or not all(isinstance(text, str) for text in texts):
            expected = "a pair of strings" if count == 2 else "a string"
            raise InferenceError(f"Input {number} must be {expected}.")
        yield tuple(map(without_surrogates, texts))


def tags_cell(tags: list[str]) -> str:
    """Make a cell that shows tags as `a; b` in a sheet, and is a list in JSON, Parquet and pandas."""
    return typed_cell(join_tags(tags), tags)


def as_frame(
    data: object, table: Table, added: Mapping[str, type], answered: Sequence[Sequence[Any]]
) -> "pd.DataFrame":
    """Return the rows that a command would write as a DataFrame. If `data` is one, it keeps its index and types.

    Args:
        data: What the user gave.
        table: The table that was read from it.
        added: The new columns, with their types.
        answered: Each row's cells, followed by its values in the new columns.
    """
    import pandas as pd  # slow to import, and commands do not need it

    width = len(table.columns)
    if isinstance(data, pd.DataFrame):
        frame = data.copy()
    else:
        index = data.index if isinstance(data, pd.Series) else None
        frame = pd.DataFrame([list(map(value_of, row[:width])) for row in answered], index, table.columns)
    names = Output(Path(), table, added).columns[width:]
    for column, (name, kind) in enumerate(zip(names, added.values(), strict=True), width):
        values = [value_of(row[column]) for row in answered]
        dtype: Any = object if kind is list else kind
        if None in values:
            dtype = NULLABLE_TYPES.get(kind, dtype)
        frame[name] = pd.Series(values, frame.index, dtype=dtype)
    return frame
