"""Run a predictor's members, of which there may be one, and combine what they give."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pairlab.errors import RunError
from pairlab.evaluation.decision import DecisionRule, fit_rule
from pairlab.evaluation.records import Records
from pairlab.evaluation.runs import load_run
from pairlab.inference.batching import Examples, Item, in_batches
from pairlab.inference.errors import InferenceError
from pairlab.inference.members import Member, Output, unit
from pairlab.inference.processes import compute_batches
from pairlab.runs.files import RUN_FILE, read_json

logger = logging.getLogger(__name__)
Advance = Callable[[float], None]  # takes the fraction of one member's pass that has just been done


def _describe_output(member: Member) -> str:
    return f"{', '.join(member.classes or ['a score'])} for {member.texts or 'any'} text(s)"


def check_members_agree(members: Sequence[Member], texts: int | None) -> None:
    """Refuse models that give different outputs, or read another number of `texts`."""
    first, *others = members
    for other in others:
        same_classes = set(other.classes or ()) == set(first.classes or ())
        if not same_classes or other.gives_tags != first.gives_tags or other.texts not in (None, texts):
            raise InferenceError(
                f"{first.name} and {other.name} cannot be an ensemble: "
                f"they give {_describe_output(first)} and {_describe_output(other)}."
            )


def mean_validation(members: Sequence[Member]) -> Records:
    """Average the members' stored validation predictions. The result is empty unless all have the same rows."""
    from pairlab.evaluation.ensembles import mean_predictions  # slow to import

    try:
        runs = [load_run(Path(member.name)) for member in members]
        return mean_predictions(runs, "validation")
    except RunError:
        return []


def ensemble_rule(members: Sequence[Member], paths: Sequence[str]) -> DecisionRule:
    """Read the rule that an ensemble's folder stores, or else fit one on the members' validation predictions."""
    if len(paths) == 1:
        stored = read_json(Path(paths[0]).expanduser() / RUN_FILE).get("decision_rule")
        if stored:
            return DecisionRule(**stored)
    first = members[0]
    if not first.classes:
        return DecisionRule()
    rule = fit_rule(mean_validation(members), first.positive, first.rule.target_precision)
    if rule is None:
        logger.warning("These models share no validation data to fit a decision rule on: the likeliest class is taken.")
        return DecisionRule()
    return rule


def row_counter(progress: Callable[[int], object] | None, rows: int, passes: int) -> Advance:
    """Make a function that takes fractions of one pass over `rows`, and reports whole rows to `progress`."""
    done = 0.0

    def advance(fraction: float) -> None:
        nonlocal done
        before = done
        done += fraction * rows / passes
        if progress:
            progress(round(done) - round(before))

    return advance


def _outputs(member: Member, output: Output, items: Sequence[Item], size: int | None, advance: Advance) -> np.ndarray:
    """Compute one member's row for each item."""
    count = len(set(items))
    row_of: dict[Item, int] = {}
    rows = np.empty(0)
    split = partial(member.batches, output, size=size)
    for batch, computed in in_batches(items, split, partial(compute_batches, member, output)):
        start = len(row_of)
        if start == 0:
            rows = np.empty((count, computed.shape[1]), computed.dtype)
        rows[start : start + len(batch)] = computed
        row_of.update({item: row for row, item in enumerate(batch, start)})
        advance(len(batch) / count)
    return rows[[row_of[item] for item in items]]


def mean_values(members: Sequence[Member], examples: Examples, size: int | None, advance: Advance) -> np.ndarray:
    """Average the members' uncalibrated probabilities, in the order of the first one's classes, or their scores.

    If all members mark unfamiliar texts, a last column has their mean familiarity.
    """
    outputs = []
    for member in members:
        values = _outputs(member, "values", examples, size, advance)
        columns = [0]
        if member.classes:
            columns = [member.classes.index(name) for name in members[0].classes or ()]
        if all(one.marks_unfamiliar for one in members):
            columns.append(-1)
        outputs.append(values[:, columns])
    return np.mean(outputs, axis=0)


def mean_over_orders(members: Sequence[Member], pairs: Examples, size: int | None, advance: Advance) -> np.ndarray:
    """Average the `mean_values` of each pair in both orders."""
    if len(pairs[0]) != 2:
        raise InferenceError("Only pairs can be scored in both orders.")
    forwards = [tuple(sorted(pair)) for pair in pairs]  # sorted, so that swapping changes not even the rounding
    backwards = [pair[::-1] for pair in forwards]
    values = mean_values(members, forwards + backwards, size, advance)
    return (values[: len(pairs)] + values[len(pairs) :]) / 2


def joined_vectors(members: Sequence[Member], texts: Sequence[str], size: int, advance: Advance) -> np.ndarray:
    """Embed the texts. The vectors of several members are concatenated, each at length 1."""
    by_member = [_outputs(member, "vectors", texts, size, advance) for member in members]
    if len(members) == 1:
        return by_member[0]
    return np.hstack([unit(vectors) for vectors in by_member])
