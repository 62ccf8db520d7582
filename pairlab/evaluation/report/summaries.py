"""Compute what a report says about a task, its systems and their runs. report.json holds these records."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, mode
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from pairlab.evaluation.comparisons import Comparison, resampled_means
from pairlab.evaluation.external import EXTERNAL
from pairlab.evaluation.published import Published, published_beside
from pairlab.evaluation.records import Records, column
from pairlab.evaluation.runs import SavedRun
from pairlab.evaluation.scores import calibration, confusion_matrix, languages, score
from pairlab.evaluation.significance import RESAMPLES, percentile_interval
from pairlab.evaluation.systems import System, differences
from pairlab.runs.stand_ins import stand_in_splits
from pairlab.runs.summary import BASELINES, PREFIXES

MOST_CLASSES = 40  # in a confusion matrix


@dataclass
class RunSummary:
    """One seed of a system."""

    folder: str
    seed: int | None
    scores: dict[str, float]
    collapsed: bool  # every prediction is the same, though the labels differ
    calibration_error: float | None = None
    confusion: list[list[int]] | None = None  # a row for each label


@dataclass
class SystemSummary:
    """A system's scores over its seeds, by metric, and what a reader needs beside them."""

    name: str
    method: str
    models: list[str]
    members: int | None  # of an ensemble
    hardware: list[str]
    mean: dict[str, float]
    deviation: dict[str, float]
    interval: dict[str, list[float]]  # of the mean, over the rows
    flags: dict[str, Any]  # those in which the task's systems differ
    parameters: int | None
    training_seconds: float | None
    stand_in: list[str]  # the splits that are not the official ones
    published: Published | None
    runs: list[RunSummary]


@dataclass
class Baseline:
    """A trivial system, such as the majority class."""

    name: str
    mean: dict[str, float]


@dataclass
class TaskSummary:
    """All figures of one task."""

    task: str
    split: str
    rows: int
    metrics: list[str]  # to show; the first is tested
    classes: list[str] | None
    positive_label: str | None
    tags: bool
    languages: list[str]
    same_training_data: bool
    systems: list[SystemSummary]
    baselines: list[Baseline]
    published_by_language: dict[str, dict[str, float]]
    resamples: int
    comparisons: list[Comparison]


def named_languages(records: Records) -> list[str]:
    """List the languages that the records name."""
    return [language for language in languages(records) if language]


def trivial_baselines(run: SavedRun, records: Records, split: str, metrics: Sequence[str]) -> list[Baseline]:
    """List the baselines that `run` scored. Without its majority class, that of the scored rows stands in."""
    baselines = []
    for key in ("majority", "tfidf", "lexical"):
        scores: dict[str, Any] = {name: run.results.get(f"{PREFIXES[split]}_{key}_{name}") for name in metrics}
        if None not in scores.values():
            baselines.append(Baseline(BASELINES[key], scores))
        elif key == "majority" and run.classes and not run.tags:
            commonest = mode(column(records, "label"))
            scores = score(run, [record | {"prediction": commonest} for record in records])
            baselines.append(Baseline(BASELINES[key], {name: scores[name] for name in metrics}))
    return baselines


def _is_constant(values: Sequence[object]) -> bool:
    return all(value == values[0] for value in values)


def _summarise_run(run: SavedRun, records: Records, split: str, metrics: Sequence[str]) -> RunSummary:
    scores = score(run, records)
    if split == "test":
        for name, value in score(run, run.labelled("validation")).items():
            if name in metrics:
                scores[f"validation_{name}"] = value
    collapsed = _is_constant(column(records, "prediction")) and not _is_constant(column(records, "label"))
    summary = RunSummary(str(run.folder), run.seed, scores, collapsed)
    if run.classes and run.method != EXTERNAL:
        summary.calibration_error = calibration(records, run.positive).error
    if run.classes and len(run.classes) <= MOST_CLASSES and not run.tags:
        summary.confusion = confusion_matrix(records, sorted(run.classes)).tolist()
    return summary


def _parameter_count(run: SavedRun) -> int | None:
    """Count the stored weights from the headers of their files, or return None if those are absent or damaged."""
    count = 0
    try:
        for path in run.folder.glob("model*.safetensors"):
            with safe_open(path, "numpy") as file:
                count += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    except (OSError, SafetensorError):
        return None
    return count or None


def _differing_flags(systems: Sequence[System]) -> list[str]:
    trained = [system.runs[0] for system in systems if system.runs[0].arguments]
    names = []
    for first, second in combinations(trained, 2):
        names += differences(first, second)
    return list(dict.fromkeys(names))


def summarise_systems(
    systems: Sequence[System], records: Mapping[SavedRun, Records], split: str, metrics: Sequence[str]
) -> list[SystemSummary]:
    """Score each system on its runs' `records`, which are those of `split` and all in the same order."""
    flags = _differing_flags(systems)
    resampled = resampled_means(systems, records, metrics, RESAMPLES)
    summaries = []
    for system in systems:
        first = system.runs[0]
        runs = [_summarise_run(run, records[run], split, metrics) for run in system.runs]
        means, deviations, intervals = {}, {}, {}
        for name in runs[0].scores:
            by_seed = [run.scores.get(name, np.nan) for run in runs]
            means[name] = float(np.mean(by_seed))
            if len(by_seed) > 1:
                deviations[name] = float(np.std(by_seed, ddof=1))
        for name, distribution in zip(metrics, resampled[system], strict=True):
            if not np.isnan(distribution).all():
                intervals[name] = list(percentile_interval(distribution))
        models = [first.arguments.get("model_name_or_path"), first.arguments.get("bi_model_name_or_path")]
        seconds = [run.results["train_runtime"] for run in system.runs if run.results.get("train_runtime")]
        summary = SystemSummary(
            name=system.name,
            method=first.method,
            models=[model for model in models if model],
            members=len(first.members) or None,
            hardware=sorted({run.record["hardware"] for run in system.runs if run.record.get("hardware")}),
            mean=means,
            deviation=deviations,
            interval=intervals,
            flags={name: first.arguments[name] for name in flags if name in first.arguments},
            parameters=_parameter_count(first),
            training_seconds=fmean(seconds) if seconds else None,
            stand_in=stand_in_splits(first.record) if first.task else [],
            published=published_beside(first, named_languages(records[first])),
            runs=runs,
        )
        summaries.append(summary)
    return summaries
