"""Fit the few-shot classifier to a sheet's labels, and answer for every row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from data_utils.errors import DataError
from data_utils.formats.cells import value_of
from data_utils.formats.memory import FIRST_LINE, InMemory
from data_utils.languages import common_language
from data_utils.tags import MULTI_LABEL, split_tags
from pairlab.errors import UsageError
from pairlab.inference.batching import count_cut
from pairlab.inference.tables import as_frame, tags_cell
from pairlab.labelling import fewshot
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.audit import draw_audit
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.findings import Findings, examine
from pairlab.labelling.ranking import ranks
from pairlab.labelling.rounds import FLAG_COLUMNS, GIVEN, MODEL, Written, cell_key
from pairlab.labelling.sheet import Sheet, column_cells, rows_with_text
from pairlab.labelling.summary import summarise, summarise_topics
from pairlab.labelling.topics import find_topics, name_topics, varied_order
from pairlab.parsing import read_keywords
from pairlab.runs.folder import remove_run, stored_record
from pairlab.tasks.classification.arguments import TextModelArguments
from pairlab.tasks.classification.methods import FEWSHOT
from pairlab.tasks.classification.setup import FLAG_GROUPS, TextSetup, choose_frozen_encoders, choose_method
from pairlab.tasks.setup import claim_folder
from pairlab.training.arguments import RunArguments

TASK = "label"  # a run of this task may be replaced by that of the next round
DIGITS = 4
OWN_FLAGS = ("label_column", "tag_columns", "classes", "target_precision", "review", "estimate_easy_rows")
TOPIC_COLUMNS: dict[str, type] = {"label_next": int, "audit": bool, "topic": str}


@dataclass
class Labelled:
    """The result of labelling: the `added` columns with their types, all `rows` with them, and a `summary`.

    A sheet that only got topics has no `findings`.
    """

    added: dict[str, type]
    rows: list[list[Any]]
    summary: str
    findings: Findings | None = None


def _keywords(args: LabelArguments) -> dict[str, Any]:
    """Return the flags that labelling passes on to `pairlab classification --model fewshot`."""
    passed = {name: value for name, value in asdict(args).items() if name not in OWN_FLAGS}
    return passed | {"model": FEWSHOT.name, "skip_doubtful_labels": False}  # the sheet has found those


def _set_up(sheet: Sheet, args: LabelArguments) -> TextSetup:
    """Set up the classifier. A row's id is its place in the sheet, and each of `--classes` is one more row."""
    # Under the sheet's own names, which messages then show and the model remembers.
    text_columns, label_column = list(sheet.table.text_columns), sheet.label_column or "the tags' columns"
    classes = args.described_classes
    rows = InMemory(sheet.table.source)
    rows.data = {name: column_cells(sheet, name) + [""] * len(classes) for name in text_columns}
    rows.data[text_columns[0]][len(sheet.labels) :] = classes.values()
    labels = ["" if row in sheet.doubts else label for row, label in enumerate(sheet.labels)]
    rows.data[label_column] = [*labels, *classes]
    keywords = _keywords(args) | {"train_file": rows, "text_columns": text_columns, "label_column": label_column}
    keywords["problem_type"] = MULTI_LABEL if sheet.tags else "classification"
    setup = choose_method(read_keywords(FLAG_GROUPS, keywords))
    setup.task = TASK
    setup.compares = False
    setup.data.unread_columns = sheet.unread_columns
    for row in (*setup.train_rows, *setup.data.unlabelled):
        row["id"] = str(row["line"] - FIRST_LINE)
    return setup


def _descriptions(setup: TextSetup, sheet: Sheet) -> dict[str, str]:
    """Map each of `--classes`, as the data spells it, to its text."""
    rows = [row for row in setup.train_rows if int(row["id"]) >= len(sheet.labels)]
    return {(row["label"][0] if sheet.tags else row["label"]): row["texts"][0] for row in rows}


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
    unfamiliar: bool | None = None
    audit: bool | None = None
    accept: bool | None = None

    def as_written(self, text_columns: Sequence[str]) -> str | None:
        if self.final_label is None:
            return None
        is_given = self.label_source == GIVEN
        return str(Written(str(self.final_label), is_given, str(self.prediction or ""), " + ".join(text_columns)))


def _answers(sheet: Sheet, found: Findings) -> list[Answer]:
    """Answer for each row of the sheet. One without a text gets no prediction, but keeps any label."""
    answers = [Answer(_label_cell(label, sheet.tags), GIVEN) if label else Answer() for label in sheet.labels]
    marked = found.draw.marked
    for index, (row, record) in enumerate(zip(found.rows, found.records, strict=True)):
        prediction = _label_cell(record["prediction"], sheet.tags)
        answer = Answer(
            prediction=prediction,
            confidence=round(float(found.confidence[index]), DIGITS),
            unfamiliar=bool(found.unfamiliar[index]),
            audit=bool(marked[index]),
            accept=bool(found.accept[index]),
        )
        if sheet.labels[row]:
            label = _label_cell(record["label"] or sheet.labels[row], sheet.tags)
            answers[row] = answer._replace(final_label=label, label_source=GIVEN, suspect=bool(found.suspect[index]))
        else:
            answers[row] = answer._replace(
                final_label=prediction, label_source=MODEL, label_next=int(found.ranks[index])
            )
    return answers


def _answer(fitted: FittedModel, sheet: Sheet, args: LabelArguments) -> Labelled:
    found = examine(fitted, sheet, args)
    label_type = list if sheet.tags else str
    added: dict[str, type] = {"final_label": label_type, "label_source": str, "prediction": label_type}
    added |= {
        "confidence": float,
        "label_next": int,
        **dict.fromkeys(("suspect", *FLAG_COLUMNS), bool),
        "as_written": str,
    }
    rows = []
    for cells, answer in zip(sheet.cells, _answers(sheet, found), strict=True):
        rows.append([*cells, *answer, answer.as_written(sheet.table.text_columns)])
    processor = fitted.processor
    examples = [(text,) for text in sheet.texts]
    cut = count_cut(
        examples, lambda batch: processor([text for (text,) in batch]), processor.max_length, processor.chunks
    )
    return Labelled(added, rows, summarise(fitted, found, sheet, args.target_precision, cut), found)


def answer_with_topics(sheet: Sheet, args: LabelArguments) -> Labelled:
    """Give each row of a sheet without labels its topic, and its rank in a varied first batch."""
    rows = rows_with_text(sheet)
    texts = [sheet.texts[row] for row in rows]
    if not texts:
        raise DataError(f"{sheet.table.source} has no row with a text.")
    if args.output_dir:
        raise UsageError("Without labels or --classes there is no model to save. Leave out --output_dir.")
    flags = read_keywords(FLAG_GROUPS, _keywords(args))
    model_args = choose_frozen_encoders(flags.build(TextModelArguments), common_language(texts))
    vectors = fewshot.topic_vectors(model_args, flags.build(RunArguments), texts, args.estimate_easy_rows)
    topics = find_topics(vectors)
    names = name_topics(texts, topics)
    draw = draw_audit(sheet, args.seed)
    order = ranks(len(rows), varied_order(vectors, topics), draw.next_rows, [])
    answered: list[list[Any]] = [[*cells, None, None, None] for cells in sheet.cells]
    for row, rank, is_audit, topic in zip(rows, order.tolist(), draw.marked.tolist(), topics, strict=True):
        answered[row] = [*sheet.cells[row], rank, is_audit, names[topic]]
    return Labelled(TOPIC_COLUMNS, answered, summarise_topics(names, topics, sheet))


def check_model_folder(folder: Path) -> None:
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


def lone_label(sheet: Sheet, args: LabelArguments) -> str | None:
    """Return the label that all rows to learn from have, if there is just one."""
    labels = [sheet.labels[row] for row in rows_with_text(sheet) if sheet.labels[row] and row not in sheet.doubts]
    labels += args.described_classes
    return labels[0] if len(set(map(cell_key, labels))) == 1 else None


def label_sheet(sheet: Sheet, args: LabelArguments) -> Labelled:
    """Learn from the sheet's labelled and unlabelled rows, and answer for each. With `output_dir`, save the model."""
    if not args.classes and not any(sheet.labels):
        return answer_with_topics(sheet, args)
    if label := lone_label(sheet, args):
        raise DataError(
            f"{sheet.table.source}: the only label is {label!r}, and learning needs at least two. "
            "Give some rows another, or check --label_column."
        )
    setup = _set_up(sheet, args)
    folder = Path(args.output_dir).expanduser() if args.output_dir else None
    if folder:
        check_model_folder(folder)
    fitted = fewshot.fit(setup, _descriptions(setup, sheet), is_one_sheet=True)
    labelled = _answer(fitted, sheet, args)
    if folder:
        _save_model(fitted, folder)
    return labelled


def _corrected_frame(frame: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Return a DataFrame's own columns, with the labels that were given elsewhere in its label columns."""
    frame = frame.iloc[:, sheet.kept_columns].copy()
    if len(sheet.table.columns) > len(sheet.kept_columns):
        frame[sheet.label_column] = None
    if rows := [*sheet.corrections, *sheet.answered]:
        for name in sheet.tag_columns or [str(sheet.label_column)]:
            column = sheet.table.columns.index(name)
            labels = frame.iloc[:, column].to_numpy(dtype=object, copy=True)
            labels[rows] = [value_of(sheet.cells[row][column]) for row in rows]
            frame.isetitem(column, labels)
    return frame


def labelled_frame(table: Any, sheet: Sheet, labelled: Labelled) -> pd.DataFrame:
    """Return the rows of `table`, from which the sheet was read, with the answers. See `pairlab.label`."""
    if isinstance(table, pd.DataFrame):
        table = _corrected_frame(table, sheet)
    frame = as_frame(table, sheet.table, labelled.added, labelled.rows)
    frame.attrs["summary"] = labelled.summary
    return frame
