"""Sort the runs of a report into tasks and systems as its options ask, and make a section of each task."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import Any

from pairlab.errors import RunError
from pairlab.evaluation.comparisons import compare
from pairlab.evaluation.ensembles import make_ensemble
from pairlab.evaluation.external import covers, external_run, read_answers
from pairlab.evaluation.published import SEMEVAL
from pairlab.evaluation.records import Records
from pairlab.evaluation.report.summaries import TaskSummary, named_languages, summarise_systems, trivial_baselines
from pairlab.evaluation.runs import ENSEMBLES, SavedRun, find_runs, join
from pairlab.evaluation.scores import score
from pairlab.evaluation.systems import System, by_task, into_systems

logger = logging.getLogger(__name__)

OPTIONAL_KEYS = ("calibration_error", "confusion", "wilcoxon", "mcnemar")  # which report.json leaves out if None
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
        task: The figures of the task, with those of `systems` in their order.
    """

    systems: list[System]
    records: dict[SavedRun, Records]
    new_ensembles: list[SavedRun]
    task: TaskSummary

    @property
    def summary(self) -> dict[str, Any]:
        """The task's entry in report.json."""
        return asdict(self.task, dict_factory=_without_absent)


def _without_absent(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in items if value is not None or key not in OPTIONAL_KEYS}


@dataclass
class _Task:
    """The runs that are scored on one split of one data set, and the systems that are made of them."""

    title: str
    runs: list[SavedRun]
    split: str
    systems: list[System] = field(default_factory=list)
    new_ensembles: list[SavedRun] = field(default_factory=list)
    baseline: System | None = None

    def system(self, name: str | None) -> System | None:
        return next((system for system in self.systems if system.name == name), None)


def _runs_by_title(runs: Sequence[SavedRun], options: Options) -> dict[str, list[SavedRun]]:
    """Group the runs by the tasks that the options name, and the others by their own."""
    groups = {}
    named = set()
    for title, paths in options.tasks.items():
        folders = {folder.resolve() for folder in find_runs(paths)}
        groups[title] = [run for run in runs if run.folder.resolve() in folders]
        named.update(groups[title])
    for title, own in by_task([run for run in runs if run not in named]).items():
        groups.setdefault(title, []).extend(own)
    return groups


def _scored_tasks(runs: Sequence[SavedRun], options: Options) -> list[_Task]:
    tasks = []
    for title, own in _runs_by_title([run for run in runs if run.predictions], options).items():
        for split in [options.split] if options.split else SPLITS:
            if labelled := [run for run in own if run.labelled(split)]:
                _joined_records(labelled, split)  # refuses incomparable runs before any work is done
                tasks.append(_Task(title, labelled, split, into_systems(labelled)))
                break
    if not tasks:
        wanted = f"{options.split} predictions" if options.split else "predictions"
        raise RunError(f"None of the runs has labelled {wanted}, so there is nothing to score.")
    return tasks


def _joined_records(runs: Sequence[SavedRun], split: str) -> dict[SavedRun, Records]:
    joined = join(runs, [run.labelled(split) for run in runs], split)
    return dict(zip(runs, joined, strict=True))


def _runs_of(systems: Sequence[System]) -> list[SavedRun]:
    return [run for system in systems for run in system.runs]


def _matches(run: SavedRun, patterns: Sequence[str]) -> bool:
    for pattern in patterns:
        if fnmatchcase(run.name, pattern) or Path(pattern).expanduser().resolve() == run.folder.resolve():
            return True
    return False


def _new_folder_name(title: str, ensemble_name: str, taken: set[str]) -> str:
    """Choose an ensemble's folder name, and add it to `taken`."""
    name = f"{title} {ensemble_name.removesuffix(' ensemble')}"
    name = re.sub(r"[^\w+]+", "-", name).strip("-")[-80:]
    while name.casefold() in taken:
        name += "+"
    taken.add(name.casefold())
    return name


def _make_ensembles(task: _Task, options: Options, taken: set[str]) -> list[System]:
    """Make an ensemble of each system's seeds, and those that the options ask for."""
    groups = [System(f"{system.name} ensemble", system.runs, compared=False) for system in task.systems]
    for name, patterns in options.ensembles.items():
        if any(system.name == name for system in (*task.systems, *groups)):
            raise RunError(f"{task.title} has a system called {name} already. Give --ensemble another name.")
        groups.append(System(name, [run for run in _runs_of(task.systems) if _matches(run, patterns)]))

    ensembles = []
    for group in groups:
        if len(group.runs) > 1 and not task.system(group.name):
            folder = options.output_dir / ENSEMBLES / _new_folder_name(task.title, group.name, taken)
            ensembles.append(System(group.name, [make_ensemble(group.runs, folder)], group.compared))
    return ensembles


def _task_of_predictions(entry: Sequence[str], tasks: Sequence[_Task]) -> _Task:
    """Find the task of a `--predictions` entry: the one that it names, or the only one whose ids its file has."""
    name, file, *titles = entry
    fitting = [task for task in tasks if not titles or task.title in titles]
    if len(fitting) > 1:
        answers = read_answers(file)
        fitting = [task for task in fitting if covers(answers, task.runs[0].labelled(task.split))]
    if len(fitting) != 1:
        choices = ", ".join(task.title for task in tasks)
        raise RunError(f"Say which task {file} is for: --predictions {name} {file} TASK, from {choices}.")
    return fitting[0]


def _external_systems(task: _Task, tasks: Sequence[_Task], options: Options) -> list[System]:
    runs: dict[str, list[SavedRun]] = {}
    for entry in options.predictions:
        if _task_of_predictions(entry, tasks) is task:
            name, file, *_ = entry
            runs.setdefault(name, []).append(external_run(file, task.runs[0], task.split))
    return [System(name, own) for name, own in runs.items()]


def _named_system(entry: str, systems: Sequence[System]) -> System | None:
    """Find the system that `SYSTEM` or `SYSTEM=NEW NAME` means. Its own name may hold `=` too."""
    fitting = [system for system in systems if entry == system.name or entry.startswith(f"{system.name}=")]
    return max(fitting, key=lambda system: len(system.name), default=None)


def _rename_and_order(task: _Task, entries: Sequence[str]) -> None:
    """Apply `--names`. The ensemble of a system's seeds is renamed with it, unless it gets a name of its own."""
    new_names = {}
    new_ensemble_names = {}
    for entry in entries:
        if system := _named_system(entry, task.systems):
            new_names[system] = entry.removeprefix(system.name).removeprefix("=") or system.name
            if ensemble := task.system(f"{system.name} ensemble"):
                new_ensemble_names[ensemble] = f"{new_names[system]} ensemble"
    for system, name in (new_ensemble_names | new_names).items():
        system.name = name
    if len({system.name for system in task.systems}) < len(task.systems):
        raise RunError("Two systems of one task have the same name. Change --names or --predictions.")
    task.systems = list(dict.fromkeys([*new_names, *task.systems]))


def _listed(systems: Sequence[System]) -> str:
    return ", ".join(dict.fromkeys(system.name for system in systems))


def _apply_names(tasks: Sequence[_Task], options: Options) -> None:
    """Rename the systems and find the baseline, by its old name or its new one. Refuses a name that no task has."""
    systems = [system for task in tasks for system in task.systems]
    for name in options.ensembles:
        if not any(task.system(name) for task in tasks):
            raise RunError(f"--ensemble {name} needs at least two runs on one task.")
    for entry in options.names:
        if not _named_system(entry, systems):
            raise RunError(f"--names {entry}: the systems are {_listed(systems)}.")
    for task in tasks:
        by_old_name = task.system(options.baseline)
        _rename_and_order(task, options.names)
        task.baseline = by_old_name or task.system(options.baseline)
    if options.baseline is not None and not any(task.baseline for task in tasks):
        raise RunError(f"--baseline must be one of the systems: {_listed(systems)}.")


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
    if wanted and wanted in score(run, records):
        return list(dict.fromkeys([wanted, *shown]))
    return shown


def _pairs_to_test(task: _Task) -> list[tuple[System, System]]:
    if task.baseline:
        return [(system, task.baseline) for system in task.systems if system is not task.baseline]
    return list(combinations([system for system in task.systems if system.compared], 2))


def _build_section(task: _Task, options: Options) -> Section:
    records = _joined_records(_runs_of(task.systems), task.split)
    first = task.runs[0]
    metrics = _shown_metrics(first, records[first], options.metric)
    summary = TaskSummary(
        task=task.title,
        split=task.split,
        rows=len(records[first]),
        metrics=metrics,
        classes=sorted(first.classes) if first.classes else None,
        positive_label=first.positive,
        tags=first.tags,
        languages=named_languages(records[first]),
        same_training_data=len({run.training_data for run in task.runs} - {None}) < 2,
        systems=summarise_systems(task.systems, records, task.split, metrics),
        baselines=trivial_baselines(first, records[first], task.split, metrics),
        published_by_language=SEMEVAL.get(first.task, {}),
        resamples=options.resamples,
        comparisons=compare(_pairs_to_test(task), records, metrics[0], options.resamples),
    )
    return Section(task.systems, records, task.new_ensembles, summary)


def build_sections(runs: Sequence[SavedRun], options: Options) -> list[Section]:
    """Score and compare the runs of each task, on its test split or else the first other split that has labels.

        sections = build_sections(load_runs(["out/runs"]), Options(Path("out/report"), metric="f1"))

    Args:
        runs: The result of `load_runs`.
        options: The settings of the report.
    """
    for name, patterns in options.ensembles.items():
        for pattern in patterns:
            if not any(_matches(run, [pattern]) for run in runs):
                raise RunError(f"--ensemble {name}: {pattern!r} matches none of the runs. Give paths, or folder names.")
    tasks = _scored_tasks(runs, options)
    for run in runs:
        if not any(run in task.runs for task in tasks):
            logger.warning(f"Leaving out {run.folder}: it has no labelled predictions on the reported split.")

    taken = {run.name.casefold() for run in runs if options.output_dir in run.folder.parents}
    for task in tasks:
        ensembles = _make_ensembles(task, options, taken)
        task.new_ensembles = _runs_of(ensembles)
        task.systems += _external_systems(task, tasks, options)
        task.systems += [ensemble for ensemble in ensembles if ensemble.runs[0].labelled(task.split)]
    _apply_names(tasks, options)

    sections = [_build_section(task, options) for task in tasks]
    if options.metric is not None and not any(section.task.metrics[0] == options.metric for section in sections):
        raise RunError(f"--metric {options.metric} fits none of these runs: classes and scores each have their own.")
    return sections
