"""Work out what a fitted model says about a sheet, and sum it up for its user."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from data_utils.columns import quoted
from pairlab.labelling import fewshot, review
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.sheet import Sheet
from pairlab.markdown import markdown_table
from pairlab.training.supervised import score_records

Records = Sequence[Mapping[str, Any]]

PRECISIONS = (0.9, 0.95)
MOST_NAMED = 10


def _probabilities(records: Records, outputs: int) -> np.ndarray:
    return np.array([list(record["probabilities"].values()) for record in records]).reshape(-1, outputs)


def confidences(records: Records) -> np.ndarray:
    """Return the probability that each prediction is right: for tags, that all of them are."""
    values = []
    for record in records:
        prediction, probabilities = record["prediction"], record["probabilities"]
        if isinstance(prediction, list):
            values.append(np.prod([p if tag in prediction else 1 - p for tag, p in probabilities.items()]))
        else:
            values.append(probabilities[prediction])
    return np.array(values)


def _suspects(fitted: FittedModel, held_out: Records) -> np.ndarray:
    probabilities = _probabilities(held_out, len(fitted.targets.names or ()))
    labels = np.array([fitted.targets.encode(record["label"]) for record in held_out])
    if fitted.targets.tags:
        return review.suspect_tags(probabilities, labels.astype(bool))
    return review.suspect_classes(probabilities, labels)


def _ranks(fitted: FittedModel, predicted: Records) -> np.ndarray:
    """Rank the unlabelled rows from 1, by how much their labels would help."""
    ranks = np.zeros(len(predicted), int)
    if predicted:
        doubts = review.doubt(_probabilities(predicted, len(fitted.targets.names or ())), fitted.targets.tags)
        vectors = fewshot.features(fitted, [record["texts"][0] for record in predicted]).dense
        ranks[review.labelling_order(doubts, vectors)] = np.arange(1, len(predicted) + 1)
    return ranks


@dataclass
class Review:
    """What a fitted model says about a sheet.

    Attributes:
        held_out: The record of each labelled row, predicted without its label.
        predicted: The record of each unlabelled row.
        misspelt: The record of each row whose label looks like a slip, and was not learnt.
        suspects: Whether each given label looks wrong.
        ranks: Each unlabelled row's place in the order of labelling, from 1.
        accuracy: The accuracy to expect on the unlabelled rows.
    """

    held_out: Records
    predicted: Records
    misspelt: Records
    suspects: np.ndarray
    ranks: np.ndarray
    accuracy: review.Estimate

    @classmethod
    def of(cls, fitted: FittedModel, misspelt_ids: Collection[str] = ()) -> "Review":
        held_out = fitted.held_out
        records = fewshot.predict(fitted, fitted.setup.data.unlabelled)
        predicted = [record for record in records if record["id"] not in misspelt_ids]
        misspelt = [record for record in records if record["id"] in misspelt_ids]
        right = np.array([record["prediction"] == record["label"] for record in held_out])
        accuracy = review.expected_accuracy(right, confidences(held_out), confidences(predicted))
        return cls(held_out, predicted, misspelt, _suspects(fitted, held_out), _ranks(fitted, predicted), accuracy)


def _count_table(fitted: FittedModel, held_out: Records, predicted: Records) -> str:
    given: Counter[str] = Counter()
    guessed: Counter[str] = Counter()
    for counts, records, key in ((given, held_out, "label"), (guessed, predicted, "prediction")):
        for record in records:
            counts.update(record[key] if fitted.targets.tags else [record[key]])
    scores = score_records(held_out, fitted.targets, "held-out")
    rows = [["tag" if fitted.targets.tags else "class", "given", "predicted", "held-out F1"]]
    for name in fitted.targets.names or ():
        rows.append([name, f"{given[name]:,}", f"{guessed[name]:,}", f"{scores.get(f'f1/{name}', 0):.2f}"])
    return markdown_table(rows)


def _remarks(fitted: FittedModel, sheet: Sheet, cut: int) -> list[str]:
    """Say which labels were moved or not learnt, which classes rest on one row, and how many texts were cut."""
    lines = []
    if sheet.corrections:
        lines.append(f"{len(sheet.corrections):,} labels from our columns were copied into {sheet.label_column!r}.")
    if sheet.tags and sheet.label_column:
        lines.append("The labels are read as tags, any number to a row. --problem_type classification reads classes.")
    doubted = defaultdict(list)
    for row, reason in sheet.doubts.items():
        doubted[reason].append(str(sheet.lines[row]))
    if doubted:
        reasons = [f"{reason} (line {', '.join(own[:MOST_NAMED])})" for reason, own in doubted.items()]
        lines.append(f"Not learnt: {'; '.join(reasons[:MOST_NAMED])}.")
    counts = Counter(
        name for row in fitted.setup.train_rows for name in (row["label"] if sheet.tags else [row["label"]])
    )
    if lone := [name for name, count in counts.items() if count == 1]:
        lines.append(f"Check these, which you have given only once: {quoted(lone)}.")
    if cut:
        lines.append(f"{cut:,} texts were too long to be read to their end.")
    return lines


def summarise(fitted: FittedModel, found: Review, sheet: Sheet, cut: int) -> str:
    """Write what the command prints. `cut` is the number of texts that were not read whole."""
    held_out, predicted, accuracy = found.held_out, found.predicted, found.accuracy
    lines = [_count_table(fitted, held_out, predicted), ""]
    lines.append(f"{len(held_out):,} rows have your label, and {len(predicted):,} the model's.")
    lines.append(
        f"Expected accuracy{', with every tag right' if fitted.targets.tags else ''}: {accuracy.value:.0%} "
        f"(95% interval {accuracy.low:.0%} to {accuracy.high:.0%})."
    )
    for precision in PRECISIONS if predicted else ():
        count, lowest = review.acceptable(confidences(predicted), precision)
        where = f": those with a confidence of {lowest:.3f} or more" if count else ""
        lines.append(f"At {precision:.0%} precision, about {count:,} rows can be accepted{where}.")
    if review.too_doubtful(confidences(held_out), confidences(predicted)):
        lines.append(
            "Your labelled rows are more doubtful than the others, so these figures tend to be too high. "
            "To check them, also label some rows picked at random."
        )
    if suspects := int(found.suspects.sum()) + len(found.misspelt):
        lines.append(f"{suspects:,} of your labels look wrong: see the column suspect.")
    lines += _remarks(fitted, sheet, cut)
    if predicted:
        lines.append("To improve it, label the rows with the lowest label_next, and run this on that file.")
    return "\n".join(lines)
