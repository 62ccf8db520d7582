"""Sort runs into tasks, and into systems: runs that differ in nothing but their seed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairlab.evaluation.runs import SavedRun
from pairlab.runs.identity import FREE_FLAGS

OWN_DATA = "own data"
LONGEST_SETTING = 40  # characters
SEED_IN_PATH = re.compile(r"seed[-_=]?\d+")


@dataclass(eq=False)
class System:
    """Runs that differ only in their seed.

    `compared` is false for the ensemble of one system's seeds, which would double every significance test.
    """

    name: str
    runs: list[SavedRun]
    compared: bool = True

    def run_title(self, run: SavedRun) -> str:
        """Name one of its runs: by the system, and by the seed if it has several."""
        if len(self.runs) == 1:
            return self.name
        if run.seed is None:
            return f"{self.name}, {run.folder.name}"
        return f"{self.name}, seed {run.seed}"


def by_task(runs: Sequence[SavedRun]) -> dict[str, list[SavedRun]]:
    """Group runs by the title of their task. SemEval runs on different languages are different tasks."""
    tasks = defaultdict(list)
    for run in runs:
        title = run.task or OWN_DATA
        if title.startswith("semrel-"):
            records = run.predictions.get("test") or next(iter(run.predictions.values()))
            languages = sorted({record.get("language", "") for record in records})
            title += f" ({' '.join(languages)})"
        tasks[title].append(run)
    return tasks


def _settings(run: SavedRun) -> dict[str, Any]:
    """Collect all that can change a run's result, except its seed."""
    settings = {}
    for name, value in run.arguments.items():
        if name.startswith((*FREE_FLAGS, "seed", "data_seed")):
            continue
        if isinstance(value, str):
            value = SEED_IN_PATH.sub("seed", value)
        settings[name] = value
    settings["model"] = run.method
    settings["training data"] = run.training_data
    return settings


def differences(first: SavedRun, second: SavedRun) -> list[str]:
    """List the settings in which two runs differ. A flag that only one has is from another release, and is ignored."""
    ours = _settings(first)
    theirs = _settings(second)
    return [name for name in ours if name in theirs and theirs[name] != ours[name]]


def _short_name(run: SavedRun) -> str:
    """Strip the task and the seed from a run's folder name. If nothing is left, try its parent's."""
    for name in (run.name, run.folder.resolve().parent.name):
        name = SEED_IN_PATH.sub("", name)
        name = re.sub(rf"(^|[-_. ])(seed|run|s)?[-_=]?0*{run.seed}$", "", name)
        name = name.removeprefix(f"{run.task}-").strip("-_. ")
        if name:
            return name
    return run.method


def _is_another_seed(run: SavedRun, group: Sequence[SavedRun]) -> bool:
    if run.members or differences(run, group[0]):
        return False
    if (run.is_recorded or group[0].is_recorded) and _short_name(run) != _short_name(group[0]):
        return False  # a recorded result has only some of its flags
    return all(run.seed != other.seed for other in group)


def _group_seeds(runs: Sequence[SavedRun]) -> list[list[SavedRun]]:
    groups: list[list[SavedRun]] = []
    for run in runs:
        candidates = [group for group in groups if _is_another_seed(run, group)]
        if not candidates:
            groups.append([run])
            continue
        same_name = [group for group in candidates if _short_name(group[0]) == _short_name(run)]
        (same_name or candidates)[0].append(run)
    return groups


def format_setting(value: Any) -> str:
    """Write a setting as on the command line. Of a long value, such as a path, only the end is kept."""
    if isinstance(value, list):
        return " ".join(map(format_setting, value))
    text = str(value)
    if len(text) > LONGEST_SETTING:
        return f"…{text[-LONGEST_SETTING:]}"
    return text


def _distinguishing_settings(system: System, namesakes: Sequence[System]) -> str:
    """Name up to two settings that tell a system from the others of its name."""
    run = system.runs[0]
    names = []
    for other in namesakes:
        names += differences(run, other.runs[0])
    settings = _settings(run)
    return ", ".join(f"{name} {format_setting(settings[name])}" for name in list(dict.fromkeys(names))[:2])


def _make_names_unique(systems: Sequence[System]) -> None:
    by_name = defaultdict(list)
    for system in systems:
        by_name[system.name].append(system)
    counts: Counter[str] = Counter()
    for system in systems:
        detail = _distinguishing_settings(system, by_name[system.name])
        if detail:
            system.name += f" ({detail})"
        counts[system.name] += 1
        if counts[system.name] > 1:
            system.name += f" #{counts[system.name]}"


def into_systems(runs: Sequence[SavedRun]) -> list[System]:
    """Group one task's runs into named systems.

    A repeated seed begins another system, so that a copy of a run never counts as more evidence.
    """
    systems = []
    for group in _group_seeds(runs):
        names = set(map(_short_name, group))
        name = names.pop() if len(names) == 1 else group[0].method
        systems.append(System(name, sorted(group, key=lambda run: run.seed or 0)))
    _make_names_unique(systems)
    return systems
