"""Bagging: the mean of several runs' probabilities or scores, as a run folder of its own."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from pairlab.evaluation.decision import fit_rule
from pairlab.evaluation.errors import RunError
from pairlab.evaluation.records import FORMAT_VERSION, RESULTS_FILE, RUN_FILE, write_json, write_predictions, write_text
from pairlab.evaluation.runs import ENSEMBLE, Records, SavedRun, join
from pairlab.evaluation.scores import score
from pairlab.evaluation.summary import PREFIXES, markdown_table, results_tables
from pairlab.evaluation.systems import training_data

logger = logging.getLogger(__name__)


def _mean_record(records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    first = records[0]
    if "probabilities" not in first:
        return {**first, "prediction": fmean(record["prediction"] for record in records)}
    means = {name: fmean(record["probabilities"][name] for record in records) for name in first["probabilities"]}
    return {**first, "prediction": max(means, key=means.__getitem__), "probabilities": means}


def mean_predictions(members: Sequence[SavedRun], split: str) -> Records:
    """Empty if a member lacks the split."""
    if not all(split in member.predictions for member in members):
        return []
    joined = join(members, [member.predictions[split] for member in members], split)
    return [_mean_record(records) for records in zip(*joined, strict=True)]


def make_ensemble(members: Sequence[SavedRun], folder: Path) -> SavedRun:
    """Of each split that all members have answered alike. Members are recorded by their path from `folder`."""
    first, predictions = members[0], {}
    for split in PREFIXES:
        try:
            if records := mean_predictions(members, split):
                predictions[split] = records
        except RunError:
            logger.warning(f"The ensemble {folder.name} has no {split} predictions: its members' rows differ there.")
    rule = fit_rule(predictions.get("validation", []), first.positive, first.arguments.get("target_precision"))
    shared = [*predictions, *(["train"] if len(set(map(training_data, members))) == 1 else [])]
    record = {
        "format_version": FORMAT_VERSION,
        "method": ENSEMBLE,
        "task": first.record.get("task"),
        "seed": None,
        "parent": None,
        "stages": [],
        "positive_label": first.positive,
        "decision_rule": rule and asdict(rule),
        "members": [
            {
                "path": Path(os.path.relpath(member.folder.resolve(), folder.resolve())).as_posix(),
                "method": member.record["method"],
                "seed": member.seed,
                "intermediate_tasks": member.arguments.get("intermediate_tasks"),
            }
            for member in members
        ],
        "data": {split: about for split, about in (first.record.get("data") or {}).items() if split in shared},
        "arguments": {},
        "versions": first.record.get("versions", {}),
    }
    return SavedRun(folder, record, predictions, first.positive, first.on_dev)


def save_ensemble(run: SavedRun, files: Mapping[str, str]) -> None:
    """Replaces an earlier ensemble in its folder, and nothing else. `files` are its submissions."""
    folder = run.folder
    if (folder / "config.json").exists():
        raise RunError(f"{folder} holds a model, where an ensemble would go. Name another --output_dir.")
    results = {f"{PREFIXES[split]}_{name}": value for split in PREFIXES for name, value in score(run, split).items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name in (RUN_FILE, *(f"predictions_{split}.jsonl" for split in PREFIXES)):
        (folder / name).unlink(missing_ok=True)
    for split, records in run.predictions.items():
        write_predictions(folder, split, records)
    members = [[member["path"], member["method"], str(member["seed"])] for member in run.record["members"]]
    card = (
        f"# Ensemble\n\nThe mean {'probabilities' if run.classes else 'scores'} of these runs. It has no weights.\n\n"
        f"{markdown_table([['run', 'method', 'seed'], *members])}\n\n{results_tables(results)}\n"
    )
    for name, text in {**files, "README.md": card}.items():
        write_text(folder / name, [text])
    write_json(folder / RESULTS_FILE, results)
    write_json(folder / RUN_FILE, run.record)
