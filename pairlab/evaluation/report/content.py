"""What a report says about each task. All its forms are made from this."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pairlab.evaluation.comparisons import compare
from pairlab.evaluation.ensembles import make_ensemble
from pairlab.evaluation.errors import RunError
from pairlab.evaluation.published import SEMEVAL, published_beside
from pairlab.evaluation.runs import ENSEMBLE, ENSEMBLES, Records, SavedRun, folder_name, join
from pairlab.evaluation.scores import CLASS_METRICS, SCORE_METRICS, calibration, confusion_matrix, languages, score
from pairlab.evaluation.systems import System, by_task, into_systems, training_data

logger = logging.getLogger(__name__)

SPLITS = ("test", "folds", "validation")  # in order of preference
MOST_CLASSES = 40  # in a confusion matrix


@dataclass
class Options:
    """`ensembles` maps a name to its members: paths, or patterns for folder names."""

    output_dir: Path
    split: str | None = None
    metric: str | None = None
    baseline: str | None = None
    ensembles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    resamples: int = 5000


@dataclass
class Section:
    """One task. `records` are joined: each run's are in the same order. `summary` is its part of report.json."""

    systems: list[System]
    records: dict[SavedRun, Records]
    new_ensembles: list[SavedRun]
    summary: dict[str, Any]


def _matches(run: SavedRun, pattern: str) -> bool:
    return fnmatchcase(folder_name(run), pattern) or Path(pattern).expanduser().resolve() == run.folder.resolve()


def _ensembles(title: str, systems: Sequence[System], options: Options, taken: set[str]) -> list[System]:
    runs = [run for system in systems for run in system.runs]
    wanted = [System(f"{system.name} ensemble", system.runs, compared=False) for system in systems]
    for name, patterns in options.ensembles.items():
        if any(system.name == name for system in [*systems, *wanted]):
            raise RunError(f"{title} has a system called {name} already. Give --ensemble another name.")
        wanted.append(System(name, [run for run in runs if any(_matches(run, pattern) for pattern in patterns)]))
    made = [system for system in wanted if len(system.runs) > 1 and all(system.name != one.name for one in systems)]
    for system in made:
        name = re.sub(r"[^\w+]+", "-", f"{title} {system.name.removesuffix(' ensemble')}").strip("-")[-80:]
        while name.casefold() in taken:
            name += "+"
        taken.add(name.casefold())
        system.runs = [make_ensemble(system.runs, options.output_dir / ENSEMBLES / name)]
    return made


def _metrics(run: SavedRun, records: Records, wanted: str | None) -> list[str]:
    """Those to show. The first is the one that is tested."""
    shown = ["spearman", "pearson"]
    if run.classes:
        shown = ["accuracy", "f1" if run.positive else "macro_f1"]
        if len(records[0]["texts"]) == 1:
            shown = ["macro_f1", "accuracy"]
    if wanted and wanted in (CLASS_METRICS if run.classes else SCORE_METRICS):
        return list(dict.fromkeys([wanted, *shown]))
    return shown


def _describe(system: System, records: Mapping[SavedRun, Records], scores: Mapping[SavedRun, Any]) -> dict[str, Any]:
    first, runs = system.runs[0], []
    for run in system.runs:
        about = {"folder": str(run.folder), "seed": run.seed, "scores": scores[run]}
        if run.classes:
            about["calibration_error"] = calibration(records[run], run.positive)[2]
            if len(run.classes) <= MOST_CLASSES:
                about["confusion"] = confusion_matrix(records[run], sorted(run.classes)).tolist()
        runs.append(about)
    columns = {name: [scores[run].get(name, np.nan) for run in system.runs] for name in scores[first]}
    models = [first.arguments.get(f"{part}model_name_or_path") for part in ("", "bi_")]
    return {
        "name": system.name,
        "method": first.record["method"],
        "models": [model for model in models if model],
        "members": len(first.record.get("members", [])) if first.record["method"] == ENSEMBLE else None,
        "hardware": sorted({run.record["hardware"] for run in system.runs if run.record.get("hardware")}),
        "mean": {name: float(np.mean(values)) for name, values in columns.items()},
        "deviation": {name: float(np.std(values, ddof=1)) for name, values in columns.items() if len(values) > 1},
        "stand_in": [
            split
            for split, about in (first.record.get("data") or {}).items()
            if first.record.get("task") and (about.get("sampled") or not about.get("official_size", True))
        ],
        "published": published_beside(first, list(filter(None, languages(records[first])))),
        "runs": runs,
    }


def _section(title: str, runs: list[SavedRun], split: str, options: Options, taken: set[str]) -> Section:
    join(runs, [run.labelled(split) for run in runs], split)  # refuse before any work is done
    systems = into_systems(runs)
    ensembles = _ensembles(title, systems, options, taken)
    systems += [system for system in ensembles if system.runs[0].labelled(split)]
    every = [run for system in systems for run in system.runs]
    records = dict(zip(every, join(every, [run.labelled(split) for run in every], split), strict=True))
    metrics = _metrics(runs[0], records[runs[0]], options.metric)
    scores = {run: score(run, split) for run in every}
    for run in every if split == "test" else ():
        scores[run] |= {f"validation_{name}": one for name, one in score(run, "validation").items() if name in metrics}

    pairs = list(combinations([system for system in systems if system.compared], 2))
    for baseline in (system for system in systems if system.name == options.baseline):
        pairs = [(system, baseline) for system in systems if system is not baseline]
    summary = {
        "task": title,
        "split": split,
        "rows": len(records[runs[0]]),
        "metrics": metrics,
        "classes": runs[0].classes and sorted(runs[0].classes),
        "positive_label": runs[0].positive,
        "languages": list(filter(None, languages(records[runs[0]]))),
        "same_training_data": len(set(filter(None, map(training_data, runs)))) < 2,
        "systems": [_describe(system, records, scores) for system in systems],
        "published_by_language": SEMEVAL.get(str(runs[0].record.get("task")), {}),
        "resamples": options.resamples,
        "comparisons": compare(pairs, records, scores, metrics[0], options.resamples),
    }
    return Section(systems, records, [system.runs[0] for system in ensembles], summary)


def build_sections(runs: Sequence[SavedRun], options: Options) -> list[Section]:
    """A task is reported on its test split, or else on the first other split that has labels."""
    for name, patterns in options.ensembles.items():
        for pattern in (pattern for pattern in patterns if not any(_matches(run, pattern) for run in runs)):
            raise RunError(f"--ensemble {name}: {pattern!r} matches none of the runs. Give paths, or folder names.")
    sections, taken = [], {folder_name(run).casefold() for run in runs if options.output_dir in run.folder.parents}
    for title, members in by_task([run for run in runs if run.predictions]).items():
        for split in [options.split] if options.split else SPLITS:
            if labelled := [run for run in members if run.labelled(split)]:
                sections.append(_section(title, labelled, split, options, taken))
                break
    if not sections:
        split = f"{options.split} " if options.split else ""
        raise RunError(f"None of the runs has labelled {split}predictions, so there is nothing to score.")
    for run in (run for run in runs if not any(run in section.records for section in sections)):
        logger.warning(f"Leaving out {run.folder}: it has no labelled predictions on the reported --split.")
    names = list(dict.fromkeys(system.name for section in sections for system in section.systems))
    for name in (name for name in options.ensembles if name not in names):
        raise RunError(f"--ensemble {name} needs at least two runs on one task.")
    if options.baseline not in (None, *names):
        raise RunError(f"--baseline must be one of the systems: {', '.join(names)}.")
    if options.metric not in (None, *(section.summary["metrics"][0] for section in sections)):
        raise RunError(f"--metric {options.metric} fits none of these runs: classes and scores each have their own.")
    return sections
