"""Predict for the rows of a table, from a file or from memory, and add the answers as columns."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import tee
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from tqdm.auto import tqdm

from data_utils.formats.cells import typed_cell, value_of
from data_utils.formats.tables import Table
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments, InputRows, OutputArguments
from data_utils.tags import join_tags
from pairlab.inference.errors import InferenceError
from pairlab.inference.stored_models import ModelInput
from pairlab.markdown import markdown_table

if TYPE_CHECKING:
    from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)

DIGITS = 6
NULLABLE_TYPES: dict[type, str] = {int: "Int64", bool: "boolean", str: "string"}


def _is_table(inputs: Any) -> bool:
    if isinstance(inputs, list | tuple):
        return len(inputs) > 0 and isinstance(inputs[0], Mapping)
    return isinstance(inputs, os.PathLike | Mapping) or hasattr(inputs, "columns") or hasattr(inputs, "column_names")


def _open_table(table: Any, reads: ModelInput, text_columns: str | Sequence[str] | None) -> tuple[Table, InputRows]:
    names = None
    if text_columns is not None:
        names = [text_columns] if isinstance(text_columns, str) else list(text_columns)
    return reads.open(InputArguments(table, names))


def _series_items(series: pd.Series) -> Iterator[Any]:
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
    if isinstance(inputs, pd.Series):
        return _series_items(inputs)
    if not _is_table(inputs):
        if text_columns is not None:
            raise InferenceError("text_columns applies only to a table, such as a DataFrame or a dict of columns.")
        return inputs

    table, rows = _open_table(inputs, reads, text_columns)
    examples = [texts for _, texts in rows]
    only_numbers = all(isinstance(value_of(text), Number) for texts in examples for text in texts)
    if examples and only_numbers and text_columns is None:
        expected = "a pair of strings" if len(examples[0]) == 2 else "a string"
        raise InferenceError(f"Each row of {table.source} must hold {expected}. Name the columns with text_columns.")
    return [texts[0] if len(texts) == 1 else texts for texts in examples]


@dataclass
class Tally:
    """Counts of the rows that were answered: in all, with an empty text, flagged for review, and by class."""

    rows: int = 0
    empty: int = 0
    flagged: int = 0
    classes: Counter[str] = field(default_factory=Counter)


def tags_cell(tags: list[str]) -> str:
    """Make a cell that shows tags as `a; b` in a sheet, and is a list in JSON, Parquet and pandas."""
    return typed_cell(join_tags(tags), tags)


def _answer_columns(predictor: "Predictor", options: Mapping[str, Any]) -> dict[str, type]:
    columns: dict[str, type] = {"prediction": str if predictor.classes else float, "score": float}
    if predictor.tags:
        columns["prediction"] = list
    for name in predictor.classes or ():
        columns[f"probability_{name}"] = float
    if options.get("review_below") is not None:
        columns["review"] = bool
    return columns


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)


def _answered_rows(
    predictor: "Predictor", rows: InputRows, tally: Tally, options: Mapping[str, Any]
) -> Iterator[list[Any]]:
    """Yield each row's cells followed by its `_answer_columns`, and count it in `tally`."""
    for_model, for_output = tee(rows)
    answers = predictor.stream((texts for _, texts in for_model), **options)
    for answer, (cells, _) in zip(answers, for_output, strict=True):
        prediction, score = answer["prediction"], _rounded(answer["score"])
        if prediction is None:
            tally.empty += 1
        elif predictor.classes:
            tally.classes.update(prediction if predictor.tags else [prediction])
            prediction = tags_cell(prediction) if predictor.tags else prediction
        else:
            prediction = score
        row = [*cells, prediction, score, *map(_rounded, answer.get("probabilities", {}).values())]
        if "review" in answer:
            row.append(answer["review"])
            tally.flagged += answer["review"]
        tally.rows += 1
        yield row
    if tally.empty:
        logger.warning(f"{tally.empty:,} rows have an empty text, and get no prediction.")


def predict_table(
    predictor: "Predictor", data: Any, text_columns: str | Sequence[str] | None = None, **options: Any
) -> pd.DataFrame:
    """Return the rows of `data` with the answers as new columns. See `Predictor.predict_table`."""
    table, rows = _open_table(data, predictor.input, text_columns)
    added = _answer_columns(predictor, options)
    return as_frame(data, table, added, list(_answered_rows(predictor, rows, Tally(), options)))


def as_frame(data: Any, table: Table, added: Mapping[str, type], answered: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Return the rows that a command would write as a DataFrame. If `data` is one, it keeps its index and types.

    Args:
        data: What the user gave.
        table: The table that was read from it.
        added: The new columns, with their types.
        answered: Each row's cells, followed by its values in the new columns.
    """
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


def check_files(source: InputArguments, target: OutputArguments, reads: ModelInput) -> int:
    """Read the whole input and try the output's folder, so that a mistake shows before any model is loaded.

    Args:
        source: The file to read.
        target: The file to write.
        reads: What the model reads.

    Returns:
        The number of rows.
    """
    _, rows = reads.open(source)
    return Output(target.path).check([source.input_file], (cells for cells, _ in rows))


def predict_file(
    predictor: "Predictor", source: InputArguments, target: OutputArguments, total: int | None = None, **options: Any
) -> str:
    """Stream a file's rows through a model into another file, in constant memory.

        source, target = InputArguments("pairs.xlsx"), OutputArguments("answers.xlsx")
        print(predict_file(pairlab.load("out/mrpc"), source, target, review_below=0.8))

    Args:
        predictor: The model.
        source: The file to read.
        target: The file to write.
        total: The result of `check_files`, which is called here if this is None.
        options: As for `Predictor.predict`.

    Returns:
        A summary of what was written.
    """
    if total is None:
        total = check_files(source, target, predictor.input)
    if predictor.rule.rows and not options.get("plain") and options.get("threshold") is None:
        logger.info(predictor.rule.describe())
    table, rows = predictor.input.open(source)
    output = Output(target.path, table, _answer_columns(predictor, options), target.escape_formulas)
    tally = Tally()
    with tqdm(total=total, delay=1, smoothing=0, unit=" rows") as bar:
        output.write(_answered_rows(predictor, rows, tally, {"progress": bar.update, **options}))

    new_columns = output.columns[len(table.columns) :]
    lines = [f"Wrote {tally.rows:,} rows to {output.path}, with: {', '.join(new_columns[:8])}"]
    if predictor.classes:
        counts = [[name, f"{tally.classes[name]:,}"] for name in predictor.classes]
        lines.append(markdown_table([["prediction", "rows"], *counts]))
    if options.get("review_below") is not None:
        lines.append(f"{tally.flagged:,} rows are flagged for review.")
    return "\n".join(lines)
