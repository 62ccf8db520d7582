"""Compute what a report says about each task. The tables and the page are all made from this."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pairlab.errors import RunError
from pairlab.evaluation.comparisons import compare
from pairlab.evaluation.ensembles import make_ensemble
from pairlab.evaluation.external import EXTERNAL, covers, external_run, read_answers
from pairlab.evaluation.published import SEMEVAL, published_beside
from pairlab.evaluation.report import context
from pairlab.evaluation.runs import ENSEMBLE, ENSEMBLES, Records, SavedRun, find_runs, folder_name, join
from pairlab.evaluation.scores import calibration, confusion_matrix, languages, score, weighted_metrics
from pairlab.evaluation.systems import System, by_task, into_systems, training_data
from pairlab.runs.stand_ins import stand_in_splits

logger = logging.getLogger(__name__)

MOST_CLASSES = 40  # in a confusion matrix
SPLITS = ("test", "folds", "validation")  # in order of preference


@dataclass
class Options:
    """The settings of a report.

    Attributes:
        output_dir: Where the report and its ensembles go.
        split: The split to score. By default, the first of `SPLITS` that has labels.
        metric: The metric to test. By default accuracy for pairs, macro-F1 for single texts, Spearman for scores.
        baseline: The system that all others are tested against. By default every pair of systems is tested.
        ensembles: Further ensembles by name. A member is a run's path, or a pattern for folder names.
        resamples: The number of bootstrap resamples.
        tasks: Names for your own data sets, each with the folders that hold its runs.
        predictions: Other systems' predictions: a name, a table and, if the ids fit several tasks, the task.
        names: Systems to put first, in this order, each as `SYSTEM` or as `SYSTEM=NEW NAME`.
    """

    output_dir: Path
    split: str | None = None
    metric: str | None = None
    baseline: str | None = None
    ensembles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    resamples: int = 5000
    tasks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    predictions: Sequence[Sequence[str]] = ()
    names: Sequence[str] = ()


@dataclass
class Section:
    """The part of a report that covers one task.

    Attributes:
        systems: The systems, and after them the ensembles.
        records: Each run's labelled predictions, all in the same order.
        new_ensembles: The ensembles that this report made, which are yet to be saved.
        summary: The task's entry in report.json.
    """

    systems: list[System]
    records: dict[SavedRun, Records]
    new_ensembles: list[SavedRun]
    summary: dict[str, Any]


def _matches(run: SavedRun, patterns: Sequence[str]) -> bool:
    for pattern in patterns:
        if fnmatchcase(folder_name(run), pattern) or Path(pattern).expanduser().resolve() == run.folder.resolve():
            return True
    return False


def _runs_of(systems: Sequence[System]) -> list[SavedRun]:
    return [run for system in systems for run in system.runs]


def _new_folder_name(title: str, ensemble_name: str, taken: set[str]) -> str:
    """Choose an ensemble's folder name, and add it to `taken`."""
    name = f"{title} {ensemble_name.removesuffix(' ensemble')}"
    name = re.sub(r"[^\w+]+", "-", name).strip("-")[-80:]
    while name.casefold() in taken:
        name += "+"
    taken.add(name.casefold())
    return name


def _make_ensembles(title: str, systems: Sequence[System], options: Options, taken: set[str]) -> list[System]:
    """Make an ensemble of each system's seeds, and those that the options ask for."""
    system_names = {system.name for system in systems}
    groups = [System(f"{system.name} ensemble", system.runs, compared=False) for system in systems]
    for name, patterns in options.ensembles.items():
        if name in system_names or any(group.name == name for group in groups):
            raise RunError(f"{title} has a system called {name} already. Give --ensemble another name.")
        groups.append(System(name, [run for run in _runs_of(systems) if _matches(run, patterns)]))

    ensembles = []
    for group in groups:
        if len(group.runs) > 1 and group.name not in system_names:
            folder = options.output_dir / ENSEMBLES / _new_folder_name(title, group.name, taken)
            ensembles.append(System(group.name, [make_ensemble(group.runs, folder)], group.compared))
    return ensembles


def _shown_metrics(run: SavedRun, records: Records, wanted: str | None) -> list[str]:
    """Choose the metrics to show. The first is the one that is tested."""
    if not run.classes:
        shown = ["spearman", "pearson"]
    elif run.tags:
        shown = ["micro_f1", "macro_f1"]
    elif len(records[0]["texts"]) == 1:
        shown = ["macro_f1", "accuracy"]
    elif run.positive:
        shown = ["accuracy", "f1"]
    else:
        shown = ["accuracy", "macro_f1"]
    if wanted and wanted in weighted_metrics(run, records, np.ones((1, len(records)))):
        return list(dict.fromkeys([wanted, *shown]))
    return shown


def _score_run(run: SavedRun, split: str, metrics: Sequence[str]) -> dict[str, float]:
    scores = score(run, split)
    if split == "test":
        for name, value in score(run, "validation").items():
            if name in metrics:
                scores[f"validation_{name}"] = value
    return scores


def _pairs_to_test(systems: Sequence[System], baseline_name: str | None) -> list[tuple[System, System]]:
    for baseline in systems:
        if baseline.name == baseline_name:
            return [(system, baseline) for system in systems if system is not baseline]
    return list(combinations([system for system in systems if system.compared], 2))


def _named_languages(records: Records) -> list[str]:
    return [language for language in languages(records) if language]


def _describe_run(run: SavedRun, records: Records, scores: Mapping[str, float]) -> dict[str, Any]:
    about: dict[str, Any] = {"folder": str(run.folder), "seed": run.seed, "scores": scores}
    about["collapsed"] = context.has_collapsed(records)
    if run.classes:
        if run.record["method"] != EXTERNAL:
            _, _, about["calibration_error"] = calibration(records, run.positive)
        if len(run.classes) <= MOST_CLASSES and not run.tags:
            about["confusion"] = confusion_matrix(records, sorted(run.classes)).tolist()
    return about


def _describe_system(
    system: System,
    records: Mapping[SavedRun, Records],
    scores: Mapping[SavedRun, Mapping[str, float]],
    metrics: Sequence[str],
    flags: Sequence[str],
) -> dict[str, Any]:
    first = system.runs[0]
    means = {}
    standard_deviations = {}
    for name in scores[first]:
        values = [scores[run].get(name, np.nan) for run in system.runs]
        means[name] = float(np.mean(values))
        if len(values) > 1:
            standard_deviations[name] = float(np.std(values, ddof=1))
    models = [first.arguments.get("model_name_or_path"), first.arguments.get("bi_model_name_or_path")]
    members = None
    if first.record["method"] == ENSEMBLE:
        members = len(first.record.get("members", []))
    return {
        "name": system.name,
        "method": first.record["method"],
        "models": [model for model in models if model],
        "members": members,
        "hardware": sorted({run.record["hardware"] for run in system.runs if run.record.get("hardware")}),
        "mean": means,
        "deviation": standard_deviations,
        "interval": context.intervals(system, records, metrics),
        "flags": {name: first.arguments[name] for name in flags if name in first.arguments},
        "parameters": context.parameter_count(first),
        "training_seconds": context.training_seconds(system),
        "stand_in": stand_in_splits(first.record) if first.record.get("task") else [],
        "published": published_beside(first, _named_languages(records[first])),
        "runs": [_describe_run(run, records[run], scores[run]) for run in system.runs],
    }


def _joined_records(runs: Sequence[SavedRun], split: str) -> dict[SavedRun, Records]:
    joined = join(runs, [run.labelled(split) for run in runs], split)
    return dict(zip(runs, joined, strict=True))


def _external_systems(files: Mapping[str, Sequence[str]], like: SavedRun, split: str) -> list[System]:
    records = like.labelled(split)
    return [System(name, [external_run(file, like, records, split) for file in own]) for name, own in files.items()]


def _parse_name(entry: str, systems: Sequence[System]) -> tuple[System, str] | None:
    """Find the system that `SYSTEM` or `SYSTEM=NEW NAME` means. Its own name may hold `=` too."""
    for system in sorted(systems, key=lambda system: -len(system.name)):
        if entry == system.name or entry.startswith(f"{system.name}="):
            return system, entry[len(system.name) + 1 :] or system.name
    return None


def _rename_and_order(systems: Sequence[System], entries: Sequence[str], used: set[str]) -> list[System]:
    """Apply `--names`, and add the entries that meant one of these systems to `used`."""
    new_names = {}
    for entry in entries:
        if found := _parse_name(entry, systems):
            new_names[found[0]] = found[1]
            used.add(entry)
    by_name = {system.name: system for system in systems}
    for system, name in list(new_names.items()):
        if ensemble := by_name.get(f"{system.name} ensemble"):
            ensemble.name = f"{name} ensemble"
    for system, name in new_names.items():
        system.name = name
    if len({system.name for system in systems}) < len(systems):
        raise RunError("Two systems of one task have the same name. Change --names or --predictions.")
    return list(dict.fromkeys([*new_names, *systems]))


def _build_section(
    title: str,
    runs: list[SavedRun],
    split: str,
    options: Options,
    taken: set[str],
    external: Mapping[str, Sequence[str]],
    used_names: set[str],
) -> Section:
    _joined_records(runs, split)  # refuses incomparable runs before any work is done
    systems = into_systems(runs)
    ensembles = _make_ensembles(title, systems, options, taken)
    systems += _external_systems(external, runs[0], split)
    systems += [ensemble for ensemble in ensembles if ensemble.runs[0].labelled(split)]
    baseline = next((system for system in systems if system.name == options.baseline), None)
    systems = _rename_and_order(systems, options.names, used_names)
    records = _joined_records(_runs_of(systems), split)

    first = runs[0]
    metrics = _shown_metrics(first, records[first], options.metric)
    scores = {run: _score_run(run, split, metrics) for run in records}
    pairs = _pairs_to_test(systems, baseline.name if baseline else options.baseline)
    flags = context.differing_flags(systems)
    if baseline:
        used_names.add(str(options.baseline))
    summary = {
        "task": title,
        "split": split,
        "rows": len(records[first]),
        "metrics": metrics,
        "classes": sorted(first.classes) if first.classes else None,
        "positive_label": first.positive,
        "tags": first.tags,
        "languages": _named_languages(records[first]),
        "same_training_data": len(set(map(training_data, runs)) - {None}) < 2,
        "systems": [_describe_system(system, records, scores, metrics, flags) for system in systems],
        "baselines": context.trivial_baselines(first, records[first], split, metrics),
        "published_by_language": SEMEVAL.get(str(first.record.get("task")), {}),
        "resamples": options.resamples,
        "comparisons": compare(pairs, records, scores, metrics[0], options.resamples),
    }
    return Section(systems, records, _runs_of(ensembles), summary)


def _check_ensemble_members(runs: Sequence[SavedRun], options: Options) -> None:
    for name, patterns in options.ensembles.items():
        for pattern in patterns:
            if not any(_matches(run, [pattern]) for run in runs):
                raise RunError(f"--ensemble {name}: {pattern!r} matches none of the runs. Give paths, or folder names.")


def _check_options_applied(sections: Sequence[Section], options: Options, used_names: set[str]) -> None:
    """Refuse an option that had no effect on any task."""
    names = []
    for section in sections:
        names += [system.name for system in section.systems]
    for name in options.ensembles:
        if name not in names and not any(entry.startswith(f"{name}=") for entry in used_names):
            raise RunError(f"--ensemble {name} needs at least two runs on one task.")
    if options.baseline is not None and options.baseline not in {*names, *used_names}:
        raise RunError(f"--baseline must be one of the systems: {', '.join(dict.fromkeys(names))}.")
    for entry in options.names:
        if entry not in used_names:
            raise RunError(f"--names {entry}: the systems are {', '.join(dict.fromkeys(names))}.")
    tested = [section.summary["metrics"][0] for section in sections]
    if options.metric is not None and options.metric not in tested:
        raise RunError(f"--metric {options.metric} fits none of these runs: classes and scores each have their own.")


def _named_tasks(runs: Sequence[SavedRun], options: Options) -> dict[str, list[SavedRun]]:
    """Group the runs by the tasks that the options name, and the others by their own."""
    tasks = {}
    for title, paths in options.tasks.items():
        folders = {folder.resolve() for folder in find_runs(paths)}
        tasks[title] = [run for run in runs if run.folder.resolve() in folders]
    others = [run for run in runs if not any(run in own for own in tasks.values())]
    for title, own in by_task(others).items():
        tasks.setdefault(title, []).extend(own)
    return tasks


def _assign_predictions(scored: Mapping[str, Records], options: Options) -> dict[str, dict[str, list[str]]]:
    """Find the task of each file of predictions: the one that is named, or the only one whose ids it has."""
    assigned: dict[str, dict[str, list[str]]] = {title: {} for title in scored}
    for name, file, *titles in options.predictions:
        titles = titles or list(scored)
        if len(titles) > 1:
            answers = read_answers(file)
            titles = [title for title in titles if covers(answers, scored[title])]
        if len(titles) != 1 or titles[0] not in scored:
            raise RunError(f"Say which task {file} is for: --predictions {name} {file} TASK, from {', '.join(scored)}.")
        assigned[titles[0]].setdefault(name, []).append(file)
    return assigned


def build_sections(runs: Sequence[SavedRun], options: Options) -> list[Section]:
    """Score and compare the runs of each task, on its test split or else the first other split that has labels."""
    _check_ensemble_members(runs, options)
    splits = [options.split] if options.split else SPLITS
    taken = {folder_name(run).casefold() for run in runs if options.output_dir in run.folder.parents}
    scored = {}
    for title, task_runs in _named_tasks([run for run in runs if run.predictions], options).items():
        for split in splits:
            labelled = [run for run in task_runs if run.labelled(split)]
            if labelled:
                scored[title] = labelled, split
                break
    if not scored:
        wanted = f"{options.split} predictions" if options.split else "predictions"
        raise RunError(f"None of the runs has labelled {wanted}, so there is nothing to score.")

    external = _assign_predictions({title: own[0].labelled(split) for title, (own, split) in scored.items()}, options)
    used_names: set[str] = set()
    sections = []
    for title, (own, split) in scored.items():
        sections.append(_build_section(title, own, split, options, taken, external[title], used_names))
    for run in runs:
        if not any(run in section.records for section in sections):
            logger.warning(f"Leaving out {run.folder}: it has no labelled predictions on the reported split.")
    _check_options_applied(sections, options, used_names)
    return sections


def run_title(system: System, run: SavedRun) -> str:
    """Name a run by its system, and by its seed if the system has several."""
    if len(system.runs) > 1 and run.seed is None:
        return f"{system.name}, {run.folder.name}"
    if len(system.runs) > 1:
        return f"{system.name}, seed {run.seed}"
    return system.name
