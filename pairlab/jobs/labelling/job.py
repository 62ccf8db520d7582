"""Fit the few-shot classifier to a sheet's labels, and answer for every row."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_utils.formats.memory import InMemory
from data_utils.inputs import InputArguments
from data_utils.tags import MULTI_LABEL
from pairlab.errors import UsageError
from pairlab.evaluation.summary import markdown_table
from pairlab.fewshot import review
from pairlab.inference.tables import as_frame, tags_cell
from pairlab.jobs.classification.arguments import FLAG_GROUPS, METHODS
from pairlab.jobs.classification.fewshot import FewShotJob, FittedModel
from pairlab.jobs.labelling.arguments import LabelArguments
from pairlab.jobs.labelling.sheet import ADDED_COLUMNS, Sheet, read_sheet
from pairlab.parsing import as_words, read_flags
from pairlab.runs.folder import remove_run, stored_record
from pairlab.training.supervised import score_records

logger = logging.getLogger(__name__)
Records = Sequence[Mapping[str, Any]]

TASK = "label"
PRECISIONS = (0.9, 0.95)
DIGITS = 4


@dataclass
class Labelled:
    """The result of labelling: the `added` columns with their types, all `rows` with them, and a `summary`."""

    added: dict[str, type]
    rows: list[list[Any]]
    summary: str


class LabellingJob(FewShotJob):
    """A few-shot job on a sheet. Its run may be replaced by that of the next round."""

    def task_name(self) -> str:
        return TASK


def _load_job(sheet: Sheet, args: LabelArguments) -> LabellingJob:
    """Make the job that `pairlab classification --model fewshot` would run on the sheet's texts and labels."""
    settings = {name: value for name, value in asdict(args).items() if name not in ("label_column", "tag_columns")}
    settings |= {"model": "fewshot", "problem_type": MULTI_LABEL if sheet.tags else "classification"}
    flags = read_flags(FLAG_GROUPS, as_words(settings), methods=METHODS)
    # Under the sheet's own names, which messages then show.
    text_column, label_column = " + ".join(sheet.table.text_columns), sheet.label_column or "the tags' columns"
    rows = InMemory(sheet.table.source)
    rows.data = {text_column: sheet.texts, label_column: sheet.labels}
    vars(flags.values).update(train_file=rows, text_columns=[text_column], label_column=label_column)
    return LabellingJob.load(flags)


def _probabilities(records: Records, outputs: int) -> np.ndarray:
    return np.array([list(record["probabilities"].values()) for record in records]).reshape(-1, outputs)


def _confidence(records: Records) -> np.ndarray:
    """Return the probability that each prediction is right: for tags, that all of them are."""
    confidences = []
    for record in records:
        prediction, probabilities = record["prediction"], record["probabilities"]
        if isinstance(prediction, list):
            confidences.append(np.prod([p if tag in prediction else 1 - p for tag, p in probabilities.items()]))
        else:
            confidences.append(probabilities[prediction])
    return np.array(confidences)


def _suspects(job: FewShotJob, held_out: Records) -> np.ndarray:
    probabilities = _probabilities(held_out, len(job.data.label_names or ()))
    labels = np.array([job.targets.encode(record["label"]) for record in held_out])
    if job.data.tags:
        return review.suspect_tags(probabilities, labels.astype(bool))
    return review.suspect_classes(probabilities, labels)


def _ranks(job: FewShotJob, fitted: FittedModel, predicted: Records) -> np.ndarray:
    """Rank the unlabelled rows from 1, by how much their labels would help."""
    ranks = np.zeros(len(predicted), int)
    if predicted:
        doubts = review.doubt(_probabilities(predicted, len(job.data.label_names or ())), job.data.tags)
        vectors = job.features(fitted, [record["texts"][0] for record in predicted]).dense
        ranks[review.labelling_order(doubts, vectors)] = np.arange(1, len(predicted) + 1)
    return ranks


@dataclass
class Review:
    """What a fitted model says about a sheet.

    Attributes:
        held_out: The record of each labelled row, predicted without its label.
        predicted: The record of each unlabelled row.
        suspects: Whether each given label looks wrong.
        ranks: Each unlabelled row's place in the order of labelling, from 1.
        accuracy: The accuracy to expect on the unlabelled rows.
    """

    held_out: Records
    predicted: Records
    suspects: np.ndarray
    ranks: np.ndarray
    accuracy: review.Estimate

    @classmethod
    def of(cls, job: FewShotJob, fitted: FittedModel) -> "Review":
        held_out = fitted.held_out
        predicted = job.predict(fitted, job.data.unlabelled)
        right = np.array([record["prediction"] == record["label"] for record in held_out])
        accuracy = review.expected_accuracy(right, _confidence(held_out), _confidence(predicted))
        return cls(held_out, predicted, _suspects(job, held_out), _ranks(job, fitted, predicted), accuracy)


def _count_table(job: FewShotJob, held_out: Records, predicted: Records) -> str:
    given: Counter[str] = Counter()
    guessed: Counter[str] = Counter()
    for counts, records, key in ((given, held_out, "label"), (guessed, predicted, "prediction")):
        for record in records:
            counts.update(record[key] if job.data.tags else [record[key]])
    scores = score_records(held_out, job.targets, "held-out")
    rows = [["tag" if job.data.tags else "class", "given", "predicted", "held-out F1"]]
    for name in job.data.label_names or ():
        rows.append([name, f"{given[name]:,}", f"{guessed[name]:,}", f"{scores.get(f'f1/{name}', 0):.2f}"])
    return markdown_table(rows)


def _summarise(job: FewShotJob, found: Review) -> str:
    held_out, predicted, accuracy = found.held_out, found.predicted, found.accuracy
    lines = [_count_table(job, held_out, predicted), ""]
    lines.append(f"{len(held_out):,} rows have your label, and {len(predicted):,} the model's.")
    lines.append(
        f"Expected accuracy{', with every tag right' if job.data.tags else ''}: {accuracy.value:.0%} "
        f"(95% interval {accuracy.low:.0%} to {accuracy.high:.0%})."
    )
    for precision in PRECISIONS if predicted else ():
        count, lowest = review.acceptable(_confidence(predicted), precision)
        where = f": those with a confidence of {lowest:.3f} or more" if count else ""
        lines.append(f"At {precision:.0%} precision, about {count:,} rows can be accepted{where}.")
    if review.too_doubtful(_confidence(held_out), _confidence(predicted)):
        lines.append(
            "Your labelled rows are more doubtful than the others, so these figures tend to be too high. "
            "To check them, also label some rows picked at random."
        )
    if suspects := int(found.suspects.sum()):
        lines.append(f"{suspects:,} of your labels look wrong: see the column suspect.")
    if predicted:
        lines.append("To improve it, label the rows with the lowest label_next, and run this on that file.")
    return "\n".join(lines)


def _label_cell(label: Any) -> Any:
    return tags_cell(label) if isinstance(label, list) else label


def _answer(job: FewShotJob, fitted: FittedModel, sheet: Sheet) -> Labelled:
    found = Review.of(job, fitted)
    held_out, predicted = found.held_out, found.predicted

    # Rows without a text get no answer, but keep any label.
    answers: list[list[Any]] = [[label or None, "given" if label else None, *[None] * 4] for label in sheet.labels]
    for record, confidence, suspect in zip(held_out, _confidence(held_out), found.suspects.tolist(), strict=True):
        label, prediction = _label_cell(record["label"]), _label_cell(record["prediction"])
        answers[int(record["id"])] = [label, "given", prediction, round(float(confidence), DIGITS), None, suspect]
    for record, confidence, rank in zip(predicted, _confidence(predicted), found.ranks.tolist(), strict=True):
        prediction = _label_cell(record["prediction"])
        answers[int(record["id"])] = [prediction, "model", prediction, round(float(confidence), DIGITS), rank, None]

    label_type = list if sheet.tags else str
    added: dict[str, type] = dict(zip(ADDED_COLUMNS, (label_type, str, label_type, float, int, bool), strict=True))
    rows = [[*cells, *answer] for cells, answer in zip(sheet.cells, answers, strict=True)]
    return Labelled(added, rows, _summarise(job, found))


def label_sheet(sheet: Sheet, args: LabelArguments) -> Labelled:
    """Learn from the sheet's labelled and unlabelled rows, and answer for each. With `output_dir`, save the model."""
    job = _load_job(sheet, args)
    folder = Path(args.output_dir).expanduser() if args.output_dir else None
    earlier_run = folder and stored_record(folder)
    if earlier_run and earlier_run["task"] != TASK:
        raise UsageError(f"{folder} holds a run that is not from labelling. Name a new --output_dir.")

    fitted = job.train(*job.build_model())
    labelled = _answer(job, fitted, sheet)
    if folder:
        if earlier_run:
            remove_run(folder)
        with job.open_run() as run:
            job.save(run, fitted, job.evaluate(fitted))
    return labelled


def label_table(table: Any, source: InputArguments, args: LabelArguments) -> pd.DataFrame:
    """Label `table`, which `source` reads, and return its rows with the answers. See `pairlab.label`."""
    sheet = read_sheet(source, args)
    labelled = label_sheet(sheet, args)
    if isinstance(table, pd.DataFrame):
        table = table.drop(columns=sheet.earlier_columns)
        for row, corrected in sheet.corrections.items():
            table = table.astype({sheet.label_column: object})
            table.iloc[row, table.columns.get_loc(sheet.label_column)] = corrected
    frame = as_frame(table, sheet.table, labelled.added, labelled.rows)
    frame.attrs["summary"] = labelled.summary
    return frame
