"""Turn a model's probabilities or score into an answer, and answers into the columns of a table."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import tee
from typing import Any

import numpy as np

from data_utils.inputs import InputRows
from pairlab.evaluation.decision import DecisionRule
from pairlab.evaluation.records import choose_tags
from pairlab.inference.batching import Example
from pairlab.inference.members import Member
from pairlab.inference.tables import tags_cell

logger = logging.getLogger(__name__)
Answer = dict[str, Any]  # see `Predictor.predict`

DIGITS = 6
UNFAMILIAR_TRUST = 0.1  # the weight of the model's answer for an unfamiliar text, against that of a blind guess


def no_answer(model: Member) -> Answer:
    """Make the answer for a row with an empty text."""
    answer: Answer = {"prediction": None, "score": None}
    if model.classes:
        answer["probabilities"] = dict.fromkeys(model.classes)
    return answer


def make_answer(values: np.ndarray, model: Member, rule: DecisionRule) -> Answer:
    """Apply the decision rule to one row's calibrated probabilities, or return its score."""
    if model.classes is None:
        return {"prediction": float(values[0]), "score": float(values[0])}
    probabilities = dict(zip(model.classes, values.tolist(), strict=True))
    if model.gives_tags:
        tags = choose_tags(probabilities, rule.tag_thresholds)
        least_sure = min(value if name in tags else 1 - value for name, value in probabilities.items())
        return {"prediction": tags, "score": least_sure, "probabilities": probabilities}
    if model.positive is None or rule.threshold is None:
        prediction = model.classes[values.argmax()]
    elif probabilities[model.positive] >= rule.threshold:
        prediction = model.positive
    else:
        prediction = next(name for name in model.classes if name != model.positive)
    score = probabilities[model.positive or prediction]
    return {"prediction": prediction, "score": score, "probabilities": probabilities}


def doubted(answer: Answer) -> Answer:
    """Lower the confidence of an answer for an unfamiliar text. Its prediction stays."""
    if isinstance(answer["prediction"], list):
        return answer | {"score": UNFAMILIAR_TRUST * answer["score"]}
    chance = (1 - UNFAMILIAR_TRUST) / len(answer["probabilities"])
    probabilities = {name: UNFAMILIAR_TRUST * value + chance for name, value in answer["probabilities"].items()}
    return answer | {"score": UNFAMILIAR_TRUST * answer["score"] + chance, "probabilities": probabilities}


def needs_review(answer: Answer, below: float) -> bool:
    """True for an empty or unfamiliar text, or if its class or its least sure tag is less likely than `below`."""
    prediction = answer["prediction"]
    if prediction is None or answer.get("unfamiliar"):
        return True
    if isinstance(prediction, list):
        return answer["score"] < below
    return answer["probabilities"][prediction] < below


@dataclass
class Tally:
    """Counts of the answered rows: in all, with an empty text, unfamiliar, flagged for review, and by class."""

    rows: int = 0
    empty: int = 0
    unfamiliar: int = 0
    flagged: int = 0
    classes: Counter[str] = field(default_factory=Counter)


def answer_columns(model: Member, unfamiliar: bool, review: bool) -> dict[str, type]:
    """Name the columns that `answered_rows` adds, with their types."""
    columns: dict[str, type] = {"prediction": str if model.classes else float, "score": float}
    if model.gives_tags:
        columns["prediction"] = list
    for name in model.classes or ():
        columns[f"probability_{name}"] = float
    if unfamiliar:
        columns["unfamiliar"] = bool
    if review:
        columns["review"] = bool
    return columns


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DIGITS)


def answered_rows(
    rows: InputRows, stream: Callable[[Iterable[Example]], Iterable[Answer]], tally: Tally
) -> Iterator[list[Any]]:
    """Yield each row's cells followed by the answer that `stream` gives, and count it in `tally`."""
    for_model, for_output = tee(rows)
    answers = stream(texts for _, texts in for_model)
    for answer, (cells, _) in zip(answers, for_output, strict=True):
        prediction, score = answer["prediction"], _rounded(answer["score"])
        if prediction is None:
            tally.empty += 1
        elif isinstance(prediction, list):
            tally.classes.update(prediction)
            prediction = tags_cell(prediction)
        elif "probabilities" in answer:
            tally.classes[prediction] += 1
        else:
            prediction = score
        row = [*cells, prediction, score, *map(_rounded, answer.get("probabilities", {}).values())]
        if "unfamiliar" in answer:
            row.append(answer["unfamiliar"])
            tally.unfamiliar += bool(answer["unfamiliar"])
        if "review" in answer:
            row.append(answer["review"])
            tally.flagged += answer["review"]
        tally.rows += 1
        yield row
    if tally.empty:
        logger.warning(f"{tally.empty:,} rows have an empty text, and get no prediction.")
