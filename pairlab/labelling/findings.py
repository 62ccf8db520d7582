"""Work out what a fitted model, and the labels of the random rows, say about a sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pairlab.evaluation.records import Record, tag_marks
from pairlab.inference.answers import doubted
from pairlab.labelling import fewshot, ranking
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.audit import Draw, draw_audit, passed_over
from pairlab.labelling.claims import Audit, accepted
from pairlab.labelling.easy_rows import read_rows
from pairlab.labelling.familiarity import fit_familiarity
from pairlab.labelling.fewshot import FittedModel
from pairlab.labelling.lone_classes import without_own_class
from pairlab.labelling.sheet import Sheet, rows_with_text
from pairlab.labelling.suspects import suspect_classes, suspect_tags


@dataclass
class Findings:
    """What is known about a sheet. Each list and array has an entry for every row with a text.

    Attributes:
        rows: The rows' places in the sheet.
        records: Their predictions. That of a labelled row was made without its label.
        given: Whether the model has learnt each class or tag from each row: (rows, classes).
        guessed: Whether it predicts each.
        confidence: In each prediction; lowered for an unfamiliar row.
        unfamiliar: True for an unlabelled row that is like none of the labelled ones.
        suspect: True for a label that looks wrong.
        ranks: Each unlabelled row's place in the order of labelling, from 1, and else 0.
        draw: The random rows.
        audit: The evidence for claims.
        accept: True where the model's label can be taken at the target precision.
        easy: True for a row that was answered without the first encoder.
    """

    rows: list[int]
    records: list[Record]
    given: np.ndarray
    guessed: np.ndarray
    confidence: np.ndarray
    unfamiliar: np.ndarray
    suspect: np.ndarray
    ranks: np.ndarray
    draw: Draw
    audit: Audit
    accept: np.ndarray
    easy: np.ndarray


def _confidence(record: Record, is_unfamiliar: bool = False) -> float:
    """Return the probability that a prediction is right: for tags, that all of them are."""
    prediction, probabilities = record["prediction"], record["probabilities"]
    if isinstance(prediction, list):
        score = float(np.prod([p if tag in prediction else 1 - p for tag, p in probabilities.items()]))
    else:
        score = probabilities[prediction]
    return doubted(record | {"score": score})["score"] if is_unfamiliar else score


def _marks(records: Sequence[Mapping[str, Any]], key: str, fitted: FittedModel) -> np.ndarray:
    cells = [record[key] for record in records]
    return tag_marks([(cell or []) if fitted.targets.tags else [cell] for cell in cells], fitted.targets.names or [])


def _fit_prototypes(fitted: FittedModel, texts: Sequence[str], given: np.ndarray) -> dict[int, bool]:
    """Give the model its prototypes, and say of labelled rows whether they are familiar without their own label."""
    names = list(fitted.name_texts.values())
    row_of_text = {texts[row]: row for row in np.flatnonzero(given.any(1)).tolist() if texts[row] not in names}
    learnt = list(row_of_text.values())
    vectors = np.stack([fitted.fitting_vectors[text] for text in (*row_of_text, *names)])
    found = fit_familiarity(vectors[: len(learnt)], given[learnt], vectors[len(learnt) :])
    if found is None:
        return {}
    fitted.model.set_prototypes(torch.from_numpy(found.prototypes), found.least_likeness)
    return dict(zip(learnt, found.held_out >= found.least_likeness, strict=True))


def _in_their_places(some: Sequence[Record], records: Sequence[Record]) -> list[Record]:
    """Put `some` records in the places of those with the same ids."""
    by_id = {record["id"]: record for record in some}
    return [by_id.get(record["id"], record) for record in records]


def _suspects(probabilities: np.ndarray, given: np.ndarray, tags: bool) -> np.ndarray:
    if not len(given):
        return np.zeros(0, bool)
    return suspect_tags(probabilities, given) if tags else suspect_classes(probabilities, given.argmax(1))


def _telling_order(doubts: np.ndarray, vectors: np.ndarray, unfamiliar: np.ndarray, rows: np.ndarray) -> list[int]:
    """Order some `rows` by what their labels would teach: groups of unfamiliar rows and doubtful rows, in turn."""
    doubts = np.where(unfamiliar, ranking.UNFAMILIAR_DOUBT * doubts, doubts)
    doubtful = rows[list(ranking.labelling_order(doubts[rows], vectors[rows]))].tolist()
    return ranking.in_turns(ranking.group_leaders(vectors, rows[unfamiliar[rows]]), doubtful)


def examine(fitted: FittedModel, sheet: Sheet, args: LabelArguments) -> Findings:
    """Predict every row of the sheet, and judge the predictions. A record's id is its row's place in the sheet."""
    rows = rows_with_text(sheet)
    read = {row["id"]: row for row in (*fitted.setup.train_rows, *fitted.setup.data.unlabelled)}
    inputs = [read[str(row)] for row in rows]
    texts = [row["texts"][0] for row in inputs]
    given = _marks(inputs, "label", fitted)
    held_out_familiar = _fit_prototypes(fitted, texts, given)
    reading = read_rows(fitted, texts, args.estimate_easy_rows)

    predicted = fewshot.as_records(fitted, inputs, reading.logits)
    records = _in_their_places(fitted.held_out, predicted)
    probabilities = np.array([list(record["probabilities"].values()) for record in records])
    draw = draw_audit(sheet, args.seed)
    held_out = fewshot.as_records(fitted, fitted.setup.train_rows, reading.held_out_logits)
    judged = without_own_class(_in_their_places(held_out, predicted), draw.sampled, fitted)
    guessed = _marks(judged, "prediction", fitted)

    labelled = np.array([bool(sheet.labels[row]) for row in rows])
    learnt_rows = np.array([int(row["id"]) for row in fitted.setup.train_rows])
    learnt = np.isin(rows, learnt_rows)
    suspect = labelled & ~learnt  # a likely typo
    suspect[learnt] = _suspects(probabilities[learnt], given[learnt], fitted.targets.tags)
    familiar = fewshot.is_familiar(fitted, reading.vectors)
    familiar[list(held_out_familiar)] = list(held_out_familiar.values())
    familiar |= np.isin(rows, learnt_rows[reading.held_out_easy])  # as the open easy rows are
    unfamiliar = ~familiar & ~labelled

    marked_unsure = np.array([row in sheet.doubts for row in rows])
    wrong = np.where(learnt, (given != guessed).any(1), labelled | draw.sampled)
    # A row marked `?` is never accepted. In the sample it stands for others like it, and so has to count against them.
    acceptable = familiar & (draw.sampled | ~marked_unsure)
    audit = Audit(draw.sampled, labelled, wrong, np.array(list(map(_confidence, judged))), acceptable)

    last = ~labelled & (draw.sampled | marked_unsure | passed_over(sheet))
    doubts = ranking.doubt(probabilities, fitted.targets.tags)
    telling = _telling_order(doubts, reading.vectors, unfamiliar, np.flatnonzero(~labelled & ~last & ~draw.marked))
    return Findings(
        rows=rows,
        records=records,
        given=given,
        guessed=guessed,
        confidence=np.array(list(map(_confidence, records, unfamiliar))),
        unfamiliar=unfamiliar,
        suspect=suspect,
        ranks=ranking.ranks(len(rows), telling, draw.next_rows, np.flatnonzero(last).tolist()),
        draw=draw,
        audit=audit,
        accept=accepted(audit, args.target_precision),
        easy=reading.easy,
    )
