"""Fit the few-shot classifier to a sheet's labels, and answer for every row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from data_utils.formats.memory import FIRST_LINE, InMemory
from data_utils.inputs import InputArguments
from data_utils.tags import MULTI_LABEL, split_tags
from pairlab.errors import UsageError
from pairlab.inference.batching import count_cut
from pairlab.inference.tables import as_frame, tags_cell
from pairlab.labelling import fewshot
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.findings import Review, confidences, summarise
from pairlab.labelling.rounds import ADDED_COLUMNS, GIVEN, MODEL, Written
from pairlab.labelling.sheet import Sheet, column_cells, read_sheet
from pairlab.parsing import read_keywords
from pairlab.runs.folder import remove_run, stored_record
from pairlab.tasks.classification.methods import FEWSHOT
from pairlab.tasks.classification.setup import FLAG_GROUPS, TextSetup, choose_method
from pairlab.tasks.setup import claim_folder

TASK = "label"  # a run of this task may be replaced by that of the next round
DIGITS = 4


@dataclass
class Labelled:
    """The result of labelling: the `added` columns with their types, all `rows` with them, and a `summary`."""

    added: dict[str, type]
    rows: list[list[Any]]
    summary: str


def _set_up(sheet: Sheet, args: LabelArguments) -> TextSetup:
    """Set up what `pairlab classification --model fewshot` would run. A row's id is its place in the sheet."""
    # Under the sheet's own names, which messages then show and the model remembers.
    text_columns, label_column = list(sheet.table.text_columns), sheet.label_column or "the tags' columns"
    rows = InMemory(sheet.table.source)
    rows.data = {name: column_cells(sheet, name) for name in text_columns}
    rows.data[label_column] = ["" if row in sheet.doubts else label for row, label in enumerate(sheet.labels)]
    keywords = asdict(args) | {
        "model": FEWSHOT.name,
        "train_file": rows,
        "text_columns": text_columns,
        "label_column": label_column,
        "tag_columns": None,
        "problem_type": MULTI_LABEL if sheet.tags else "classification",
        "skip_doubtful_labels": False,  # the sheet has found them
    }
    setup = choose_method(read_keywords(FLAG_GROUPS, keywords))
    setup.task = TASK
    setup.data.unread_columns = sheet.unread_columns
    for row in (*setup.train_rows, *setup.data.unlabelled):
        row["id"] = str(row["line"] - FIRST_LINE)
    return setup


def _label_cell(label: Any, tags: bool) -> Any:
    if tags and isinstance(label, str):
        label = split_tags(label)
    return tags_cell(label) if tags else label


class Answer(NamedTuple):
    """The values of one row in the added columns, but for `as_written`."""

    final_label: Any = None
    label_source: str | None = None
    prediction: Any = None
    confidence: float | None = None
    label_next: int | None = None
    suspect: bool | None = None

    def as_written(self, text_columns: Sequence[str]) -> str | None:
        if self.final_label is None:
            return None
        is_given = self.label_source == GIVEN
        return str(Written(str(self.final_label), is_given, str(self.prediction or ""), " + ".join(text_columns)))


def _answers(sheet: Sheet, found: Review) -> list[Answer]:
    """Answer for each row of the sheet. One without a text gets no prediction, but keeps any label."""
    answers = [Answer(_label_cell(label, sheet.tags), GIVEN) if label else Answer() for label in sheet.labels]
    records = [*found.held_out, *found.predicted, *found.misspelt]
    for record, confidence in zip(records, confidences(records).tolist(), strict=True):
        row = int(record["id"])
        prediction = _label_cell(record["prediction"], sheet.tags)
        answers[row] = answers[row]._replace(prediction=prediction, confidence=round(confidence, DIGITS))

    for record, suspect in zip(found.held_out, found.suspects.tolist(), strict=True):
        row = int(record["id"])
        answers[row] = answers[row]._replace(final_label=_label_cell(record["label"], sheet.tags), suspect=suspect)
    for record in found.misspelt:
        row = int(record["id"])
        answers[row] = answers[row]._replace(suspect=True)
    for record, rank in zip(found.predicted, found.ranks.tolist(), strict=True):
        row = int(record["id"])
        answers[row] = answers[row]._replace(final_label=answers[row].prediction, label_source=MODEL, label_next=rank)
    return answers


def _answer(fitted: FittedModel, sheet: Sheet) -> Labelled:
    found = Review.of(fitted, {str(row) for row in sheet.doubts if sheet.labels[row]})
    label_type = list if sheet.tags else str
    added: dict[str, type] = dict(zip(ADDED_COLUMNS, (label_type, str, label_type, float, int, bool, str), strict=True))
    rows = []
    for cells, answer in zip(sheet.cells, _answers(sheet, found), strict=True):
        rows.append([*cells, *answer, answer.as_written(sheet.table.text_columns)])
    processor = fitted.processor
    examples = [(text,) for text in sheet.texts]
    cut = count_cut(
        examples, lambda batch: processor([text for (text,) in batch]), processor.max_length, processor.chunks
    )
    return Labelled(added, rows, summarise(fitted, found, sheet, cut))


def _check_model_folder(folder: Path) -> None:
    """Refuse now a folder that holds something else than an earlier round's model."""
    earlier_run = stored_record(folder)
    if earlier_run and earlier_run["task"] != TASK:
        raise UsageError(f"{folder} holds a run that is not from labelling. Name a new --output_dir.")


def _save_model(fitted: FittedModel, folder: Path) -> None:
    """Save the model in place of an earlier round's. Its folder may be passed on, so it holds none of the texts."""
    evaluation = fewshot.evaluate(fitted)
    for split, records in evaluation.predictions.items():
        evaluation.predictions[split] = [{**record, "texts": [""]} for record in records]
    if stored_record(folder):
        remove_run(folder)
    with claim_folder(fitted.setup) as run:
        fewshot.save(run, fitted, evaluation)


def label_sheet(sheet: Sheet, args: LabelArguments) -> Labelled:
    """Learn from the sheet's labelled and unlabelled rows, and answer for each. With `output_dir`, save the model."""
    setup = _set_up(sheet, args)
    folder = Path(args.output_dir).expanduser() if args.output_dir else None
    if folder:
        _check_model_folder(folder)
    fitted = fewshot.fit(setup)
    labelled = _answer(fitted, sheet)
    if folder:
        _save_model(fitted, folder)
    return labelled


def _corrected_frame(frame: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Return a DataFrame's own columns, with the labels that were typed elsewhere in its label column."""
    frame = frame.iloc[:, sheet.kept_columns].copy()
    if len(sheet.table.columns) > len(sheet.kept_columns):
        frame[sheet.label_column] = None
    if sheet.corrections:
        column = sheet.table.columns.index(str(sheet.label_column))
        labels = frame.iloc[:, column].to_numpy(dtype=object, copy=True)
        labels[sheet.corrections] = [str(sheet.labels[row]) for row in sheet.corrections]
        frame.isetitem(column, labels)
    return frame


def label_table(table: Any, source: InputArguments, args: LabelArguments) -> pd.DataFrame:
    """Label `table`, which `source` reads, and return its rows with the answers. See `pairlab.label`."""
    sheet = read_sheet(source, args)
    labelled = label_sheet(sheet, args)
    if isinstance(table, pd.DataFrame):
        table = _corrected_frame(table, sheet)
    frame = as_frame(table, sheet.table, labelled.added, labelled.rows)
    frame.attrs["summary"] = labelled.summary
    return frame
