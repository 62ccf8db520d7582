"""Average several runs' probabilities or scores, and store the result as a run folder of its own."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from data_utils.atomic import write_text
from data_utils.submissions import glue_submission, semeval_submissions
from data_utils.tasks import TASKS
from pairlab.errors import RunError
from pairlab.evaluation.decision import DecisionRule, apply_tag_thresholds, fit_rule
from pairlab.evaluation.records import USUAL_THRESHOLD, Record, Records, answer, column, has_tags
from pairlab.evaluation.runs import ENSEMBLE, SavedRun, join
from pairlab.evaluation.scores import score
from pairlab.markdown import markdown_table
from pairlab.runs.files import FORMAT_VERSION, RESULTS_FILE, RUN_FILE, write_json, write_predictions
from pairlab.runs.summary import PREFIXES, results_tables

logger = logging.getLogger(__name__)


def _mean_record(records: Sequence[Record]) -> Record:
    first = records[0]
    if "probabilities" not in first:
        return first | {"prediction": fmean(column(records, "prediction"))}
    by_member = column(records, "probabilities")
    means = {name: fmean(column(by_member, name)) for name in first["probabilities"]}
    return first | answer(means, has_tags(first))


def mean_predictions(members: Sequence[SavedRun], split: str) -> Records:
    """Average the members' predictions on one split. The result is empty if a member lacks the split."""
    if not all(split in member.predictions for member in members):
        return []
    joined = join(members, [member.predictions[split] for member in members], split)
    return [_mean_record(records) for records in zip(*joined, strict=True)]


def _describe_member(member: SavedRun, folder: Path) -> dict[str, Any]:
    relative_path = os.path.relpath(member.folder.resolve(), folder.resolve())
    return {
        "path": Path(relative_path).as_posix(),
        "method": member.method,
        "seed": member.seed,
        "intermediate_tasks": member.arguments.get("intermediate_tasks"),
    }


def _mean_tag_rule(members: Sequence[SavedRun]) -> DecisionRule:
    thresholds = {}
    for name in members[0].classes or ():
        thresholds[name] = fmean((member.tag_thresholds or {}).get(name, USUAL_THRESHOLD) for member in members)
    return DecisionRule(tag_thresholds=thresholds)


def make_ensemble(members: Sequence[SavedRun], folder: Path) -> SavedRun:
    """Build an ensemble in memory, with predictions for each split on which all members have the same rows.

    Args:
        members: The runs to average.
        folder: Where the ensemble will be saved. Its members are recorded by their paths from there.
    """
    first = members[0]
    predictions = {}
    for split in PREFIXES:
        try:
            records = mean_predictions(members, split)
        except RunError:
            logger.warning(f"The ensemble {folder.name} has no {split} predictions: its members' rows differ there.")
            continue
        if records:
            predictions[split] = records
    rule = fit_rule(predictions.get("validation", []), first.positive, first.arguments.get("target_precision"))

    if first.tags:
        rule = rule or _mean_tag_rule(members)
        for records in predictions.values():
            apply_tag_thresholds(records, rule.tag_thresholds)

    shared_splits = set(predictions)
    if len({member.training_data for member in members}) == 1:
        shared_splits.add("train")
    data = first.record.get("data") or {}
    record = {
        "format_version": FORMAT_VERSION,
        "method": ENSEMBLE,
        "task": first.record.get("task"),
        "seed": None,
        "parent": None,
        "stages": [],
        "positive_label": first.positive,
        "decision_rule": rule.as_json() if rule else None,
        "members": [_describe_member(member, folder) for member in members],
        "data": {split: data[split] for split in data if split in shared_splits},
        "arguments": {},
        "versions": first.record.get("versions", {}),
    }
    return SavedRun(folder, record, predictions, first.positive, first.on_dev)


def _card(run: SavedRun, results: Mapping[str, float]) -> str:
    rows = [["run", "method", "seed"]]
    for member in run.members:
        rows.append([member["path"], member["method"], str(member["seed"])])
    averaged = "probabilities" if run.classes else "scores"
    return (
        f"# Ensemble\n\nThe mean {averaged} of these runs. It has no weights.\n\n"
        f"{markdown_table(rows)}\n\n{results_tables(results)}\n"
    )


def _as_predict_answers(run: SavedRun, records: Records) -> Records:
    """Decide the records by the ensemble's threshold, as `predict` does. The result is empty if it has none."""
    rule = DecisionRule(**run.record["decision_rule"] or {})
    if rule.threshold is None or not run.positive:
        return []
    return [record | {"prediction": rule.decide(record["probabilities"], run.positive)} for record in records]


def _submissions(run: SavedRun) -> dict[str, str]:
    """Return the name and text of each GLUE or SemEval submission file for a run's test predictions."""
    records = run.predictions.get("test", [])
    if run.task.startswith("semrel-"):
        return semeval_submissions(records, run.task.removeprefix("semrel-"))
    return glue_submission(TASKS.get(run.task), records)


def save_ensemble(run: SavedRun) -> None:
    """Write the folder of a run from `make_ensemble`, replacing an earlier ensemble there."""
    folder = run.folder
    if (folder / "config.json").exists():
        raise RunError(f"{folder} holds a model, where an ensemble would go. Name another --output_dir.")
    results = {}
    for split, prefix in PREFIXES.items():
        records = run.labelled(split)
        for name, value in score(run, records).items():
            results[f"{prefix}_{name}"] = value
        for name, value in score(run, _as_predict_answers(run, records)).items():
            results[f"{prefix}_predict_{name}"] = value

    folder.mkdir(parents=True, exist_ok=True)
    (folder / RUN_FILE).unlink(missing_ok=True)  # it is written last, and marks the folder as complete
    for split in PREFIXES:
        (folder / f"predictions_{split}.jsonl").unlink(missing_ok=True)
    for split, records in run.predictions.items():
        write_predictions(folder, split, records)
    for name, text in _submissions(run).items():
        write_text(folder / name, [text])
    write_text(folder / "README.md", [_card(run, results)])
    write_json(folder / RESULTS_FILE, results)
    write_json(folder / RUN_FILE, run.record)
