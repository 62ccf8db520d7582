"""Collect what a reader needs beside the scores: trivial baselines, intervals, settings, sizes and times."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from pairlab.evaluation.runs import Records, SavedRun
from pairlab.evaluation.scores import languages, weighted_metrics
from pairlab.evaluation.significance import bootstrap
from pairlab.evaluation.systems import System, differences
from pairlab.runs.summary import BASELINES, PREFIXES

INTERVAL_RESAMPLES = 1000


def trivial_baselines(run: SavedRun, records: Records, split: str, metrics: Sequence[str]) -> list[dict[str, Any]]:
    """List the baselines that `run` scored. Without its majority class, that of the scored rows stands in."""
    found: dict[str, Any] = {}
    for key in ("majority", "tfidf", "lexical"):
        scores = {name: run.results.get(f"{PREFIXES[split]}_{key}_{name}") for name in metrics}
        if None not in scores.values():
            found[key] = scores
    if run.classes and not run.tags and "majority" not in found:
        ((commonest, _),) = Counter(record["label"] for record in records).most_common(1)
        constant = [record | {"prediction": commonest} for record in records]
        computed = weighted_metrics(run, constant, np.ones((1, len(records))))
        found = {"majority": {name: float(computed[name][0]) for name in metrics}} | found
    return [{"name": BASELINES[key], "mean": scores} for key, scores in found.items()]


def has_collapsed(records: Records) -> bool:
    """True if every prediction is the same, though the labels differ."""
    first = records[0]
    same_prediction = all(record["prediction"] == first["prediction"] for record in records)
    return same_prediction and any(record["label"] != first["label"] for record in records)


def intervals(system: System, records: Mapping[SavedRun, Records], metrics: Sequence[str]) -> dict[str, list[float]]:
    """Compute the 95% bootstrap interval, over the rows, of each metric's mean over the seeds."""

    def means(weights: np.ndarray) -> np.ndarray:
        by_seed = [weighted_metrics(run, records[run], weights) for run in system.runs]
        return np.array([np.mean([scores[name] for scores in by_seed], axis=0) for name in metrics])

    strata = list(languages(records[system.runs[0]]).values())
    found = {}
    for name, values in zip(metrics, bootstrap(means, strata, INTERVAL_RESAMPLES), strict=True):
        defined = values[np.isfinite(values)]
        if len(defined):
            found[name] = np.quantile(defined, [0.025, 0.975]).tolist()
    return found


def parameter_count(run: SavedRun) -> int | None:
    """Count the stored weights from the headers of their files, or return None if those are absent or damaged."""
    count = 0
    try:
        for path in run.folder.glob("model*.safetensors"):
            with safe_open(path, "numpy") as file:
                count += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    except (OSError, SafetensorError):
        return None
    return count or None


def training_seconds(system: System) -> float | None:
    """Return the mean training time of a system's runs."""
    times = [run.results["train_runtime"] for run in system.runs if run.results.get("train_runtime")]
    return fmean(times) if times else None


def differing_flags(systems: Sequence[System]) -> list[str]:
    """List the flags in which any two of the systems differ."""
    trained = [system.runs[0] for system in systems if system.runs[0].arguments]
    names = [name for first, second in combinations(trained, 2) for name in differences(first, second)]
    return [name for name in dict.fromkeys(names) if name != "training data"]
