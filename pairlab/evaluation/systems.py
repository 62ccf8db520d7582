"""Sorting runs into tasks, and into systems: runs that differ in nothing but their seed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairlab.evaluation.records import FREE_FLAGS
from pairlab.evaluation.runs import ENSEMBLE, SavedRun, folder_name

OWN_DATA = "own data"
SEED_IN_PATH = re.compile(r"seed[-_=]?\d+")


@dataclass(eq=False)
class System:
    """`compared` is false for the ensemble of one system's seeds, which would double every significance test."""

    name: str
    runs: list[SavedRun]
    compared: bool = True


def by_task(runs: Sequence[SavedRun]) -> dict[str, list[SavedRun]]:
    """SemEval runs on different languages are different tasks."""
    tasks = defaultdict(list)
    for run in runs:
        title = run.record.get("task") or OWN_DATA
        if title.startswith("semrel-"):
            records = run.predictions.get("test") or next(iter(run.predictions.values()))
            title += f" ({' '.join(sorted({record.get('language', '') for record in records}))})"
        tasks[title].append(run)
    return tasks


def training_data(run: SavedRun) -> str | None:
    return ((run.record.get("data") or {}).get("train") or {}).get("fingerprint")


def _settings(run: SavedRun) -> dict[str, Any]:
    settings = {
        name: SEED_IN_PATH.sub("seed", value) if isinstance(value, str) else value
        for name, value in run.arguments.items()
        if not name.startswith((*FREE_FLAGS, "seed", "data_seed"))
    }
    return settings | {"model": run.record["method"], "training data": training_data(run)}


def differences(first: SavedRun, second: SavedRun) -> list[str]:
    """The settings in which two runs differ. A flag that only one of them knows is from another release."""
    ours, theirs = _settings(first), _settings(second)
    return [name for name in ours if theirs.get(name, ours[name]) != ours[name]]


def _stem(run: SavedRun) -> str:
    """A folder's name without task and seed; its parent's if that leaves nothing."""
    for name in (folder_name(run), run.folder.resolve().parent.name):
        name = re.sub(rf"(^|[-_. ])(seed|run|s)?[-_=]?0*{run.seed}$", "", SEED_IN_PATH.sub("", name))
        if name := name.removeprefix(f"{run.record.get('task')}-").strip("-_. "):
            return name
    return str(run.record["method"])


def _telling_apart(system: System, others: Sequence[System]) -> str:
    run = system.runs[0]
    names = dict.fromkeys(name for other in others for name in differences(run, other.runs[0]))
    return ", ".join(f"{name} {str(_settings(run)[name])[-40:]}" for name in list(names)[:2])


def into_systems(runs: Sequence[SavedRun]) -> list[System]:
    """A repeated seed begins another system, so that a copy of a run never counts as more evidence."""
    groups: list[list[SavedRun]] = []
    for run in runs:
        fitting = [
            group
            for group in groups
            if run.record["method"] != ENSEMBLE
            and not differences(run, group[0])
            and all(run.seed != other.seed for other in group)
        ]
        if fitting:
            max(fitting, key=lambda group: _stem(group[0]) == _stem(run)).append(run)
        else:
            groups.append([run])
    systems = []
    for group in groups:
        stems = set(map(_stem, group))
        name = stems.pop() if len(stems) == 1 else group[0].record["method"]
        systems.append(System(name, sorted(group, key=lambda run: run.seed or 0)))
    namesakes = [[other for other in systems if other.name == system.name] for system in systems]
    for system, others in zip(systems, namesakes, strict=True):
        if detail := _telling_apart(system, others):
            system.name += f" ({detail})"
    counts: Counter[str] = Counter()
    for system in systems:
        counts[system.name] += 1
        system.name += f" #{counts[system.name]}" if counts[system.name] > 1 else ""
    return systems
