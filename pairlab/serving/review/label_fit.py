"""Run a round of labelling without writing it, and keep what the page needs."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from data_utils.labels import label_key
from data_utils.tags import split_tags
from pairlab.evaluation.records import Record
from pairlab.labelling.answers import TOPIC_COLUMNS, answer_with_topics, label_sheet, lone_label
from pairlab.labelling.arguments import LabelArguments
from pairlab.labelling.audit import Draw, draw_audit
from pairlab.labelling.findings import Findings
from pairlab.labelling.sheet import Sheet, rows_with_text
from pairlab.labelling.summary import describe_acceptance, describe_accuracy

# The sizes of the sample at which the claims are worked out. Someone who saw them after every answer would stop at a
# lucky moment, so there are no more looks than in rounds with the sheet.
LOOKS = (20, 40, 60, 80, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200)


class Claims(NamedTuple):
    """The `sentences` that were worked out when the sample had reached so many of the `LOOKS`."""

    looks: int = 0
    sentences: tuple[str, ...] = ()


@dataclass
class LabelFit:
    """A sheet, and what a model says about it. Rows are named by their keys.

    Attributes:
        sheet: The sheet, with the answers that had been given when the fit began.
        rows: The place in it of each row with a text.
        drawn: The audit rows to label next, in their order.
        audit: Those, and the audit rows that have been answered or passed over.
        passed_over: The audit rows that have no label, and count as errors.
        sampled: The size of the sample.
        waiting: How many answered audit rows it has not reached.
        telling: The other unlabelled rows, in the order of `label_next`.
        topics: Each row's topic, while there are too few classes for a model.
        records: Each row's prediction, once there is one.
        suspect: The rows whose label looks wrong.
        unfamiliar: The unlabelled rows that are like none of the labelled ones, but for audit rows.
        claims: What the sample shows.
    """

    sheet: Sheet
    rows: dict[str, int]
    drawn: list[str]
    audit: set[str]
    passed_over: list[str]
    sampled: int
    waiting: int
    telling: list[str] = field(default_factory=list)
    topics: dict[str, str] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    suspect: list[str] = field(default_factory=list)
    unfamiliar: list[str] = field(default_factory=list)
    claims: Claims = Claims()


def _marked(keys: list[str], marks: np.ndarray) -> list[str]:
    return [keys[index] for index in np.flatnonzero(marks)]


def _with_sample(sheet: Sheet, draw: Draw) -> LabelFit:
    rows = {sheet.row_names.names[row].key: row for row in rows_with_text(sheet)}
    keys = list(rows)
    audited = {answer.key for answer in sheet.answers if answer.audit}.union(_marked(keys, draw.waiting))
    beyond = [rows[key] for key in _marked(keys, ~draw.sampled) if key in audited]
    return LabelFit(
        sheet,
        rows,
        drawn=[keys[index] for index in draw.next_rows],
        audit=set(_marked(keys, draw.marked)),
        passed_over=[key for key in _marked(keys, draw.sampled) if not sheet.labels[rows[key]]],
        sampled=int(draw.sampled.sum()),
        waiting=sum(bool(sheet.labels[row]) or row in sheet.doubts for row in beyond),
    )


def _in_order(fit: LabelFit, ranks: list[int]) -> list[str]:
    return [key for rank, key in sorted(zip(ranks, fit.rows, strict=True)) if rank and key not in fit.audit]


def _count_classes(sheet: Sheet, args: LabelArguments) -> int:
    names = set(args.described_classes)
    for row in rows_with_text(sheet):
        if sheet.labels[row] and row not in sheet.doubts:
            names.update(split_tags(sheet.labels[row]) if sheet.tags else [sheet.labels[row]])
    return len(set(map(label_key, names)))


def _fit_topics(sheet: Sheet, args: LabelArguments) -> LabelFit:
    answered = answer_with_topics(sheet, args).rows
    fit = _with_sample(sheet, draw_audit(sheet, args.seed))
    added = [dict(zip(TOPIC_COLUMNS, answered[row][-len(TOPIC_COLUMNS) :], strict=True)) for row in fit.rows.values()]
    fit.telling = _in_order(fit, [cells["label_next"] for cells in added])
    fit.topics = {key: cells["topic"] for key, cells in zip(fit.rows, added, strict=True)}
    return fit


def _claims(found: Findings, sheet: Sheet, precision: float, before: Claims) -> Claims:
    looks = bisect_right(LOOKS, found.draw.sampled.sum())
    if not looks or found.audit.labelled.all():
        return Claims()
    if looks == before.looks:
        return before
    return Claims(looks, (describe_accuracy(found.audit, sheet.tags), describe_acceptance(found, precision)))


def fit_sheet(sheet: Sheet, args: LabelArguments, before: Claims) -> LabelFit:
    """Fit a model, or with fewer than two classes, find topics. The claims stay as `before` until the next look."""
    args = replace(args, output_dir=None)
    can_learn = _count_classes(sheet, args) > 1 and not lone_label(sheet, args)
    found = label_sheet(sheet, args).findings if can_learn else None
    if found is None:
        return _fit_topics(sheet, args)
    fit = _with_sample(sheet, found.draw)
    keys = list(fit.rows)
    fit.telling = _in_order(fit, found.ranks.tolist())
    fit.records = dict(zip(keys, found.records, strict=True))
    fit.suspect = _marked(keys, found.suspect)
    unfamiliar = set(_marked(keys, found.unfamiliar))
    fit.unfamiliar = [key for key in fit.telling if key in unfamiliar]
    fit.claims = _claims(found, sheet, args.target_precision, before)
    return fit
