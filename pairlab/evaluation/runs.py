"""Finding and reading finished runs, and joining their predictions by id."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pairlab.evaluation.errors import RunError
from pairlab.evaluation.records import (
    FORMAT_VERSION,
    LOG_FILE,
    RESULTS_FILE,
    RUN_FILE,
    STARTED_FILE,
    read_json,
    read_predictions,
)
from pairlab.evaluation.summary import PREFIXES

logger = logging.getLogger(__name__)
Records = list[dict[str, Any]]

REPORT_FILE = "report.json"
ENSEMBLE, ENSEMBLES = "ensemble", "ensembles"  # the method, and a report's folder of them


@dataclass(eq=False)
class SavedRun:
    """`on_dev` names the languages whose dev set is scored as their test set."""

    folder: Path
    record: dict[str, Any]
    predictions: dict[str, Records]
    positive: str | None = None
    on_dev: tuple[str, ...] = ()
    log: list[dict[str, Any]] = field(default_factory=list)

    @property
    def seed(self) -> int | None:
        return self.record.get("seed")

    @property
    def arguments(self) -> dict[str, Any]:
        return self.record.get("arguments") or {}

    @cached_property
    def classes(self) -> list[str] | None:
        """None if the run gives scores."""
        first = next(iter(self.predictions.values()))[0]
        return list(first["probabilities"]) if "probabilities" in first else None

    def labelled(self, split: str) -> Records:
        records = self.predictions.get(split, [])
        if self.on_dev and split == "test":
            dev = [one for one in self.predictions.get("validation", []) if one.get("language") in self.on_dev]
            records = [*records, *({**one, "language": f"{one['language']} (dev)"} for one in dev)]
        elif split == "validation":
            records = [one for one in records if one.get("language") not in self.on_dev]
        return [one for one in records if one["label"] is not None]


def _below(folder: Path, top: bool, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if (folder / RUN_FILE).is_file():
        yield folder
    elif (folder / STARTED_FILE).is_file():
        if top:
            raise RunError(f"{folder} has not finished. Run its command again, or leave it out.")
        logger.warning(f"Leaving out {folder}: it has not finished.")
    elif top or not (
        folder.name.startswith(".") or (folder.name == ENSEMBLES and (folder.parent / REPORT_FILE).exists())
    ):
        for child in sorted(filter(Path.is_dir, folder.iterdir())):
            yield from _below(child, False, seen)


def find_runs(paths: Sequence[str]) -> list[Path]:
    """Each run folder among or below `paths`, once. Searching skips reports' ensembles, and what lies inside a run."""
    found: dict[Path, Path] = {}
    for path in (Path(one).expanduser() for one in paths):
        if not path.is_dir():
            raise RunError(f"There is no folder {path}. Name run folders, or a folder that holds them.")
        try:
            folders = list(_below(path, True, set()))
        except OSError as error:
            raise RunError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not folders:
            raise RunError(f"{path} holds no finished run: there is no {RUN_FILE} in or below it.")
        found |= {folder.resolve(): folder for folder in folders}
    return list(found.values())


def _checked(records: Records) -> Records:
    for line, one in enumerate(records, 1):
        if not isinstance(one, dict) or not {"id", "texts", "label", "prediction"} <= one.keys():
            raise ValueError(f"line {line} lacks id, texts, label or prediction")
        classes = one.get("probabilities", {})
        if classes.keys() != records[0].get("probabilities", {}).keys():
            raise ValueError(f"line {line} has other classes than line 1")
        if classes and not {one["prediction"], one["label"]} <= {*classes, None}:
            raise ValueError(f"line {line} has a label or prediction that is none of its classes")
        numbers = classes.values() or [one["prediction"], one["label"] or 0]
        if not all(isinstance(number, int | float) and math.isfinite(number) for number in numbers):
            raise ValueError(f"line {line} has a score or probability that is not a finite number")
    if repeated := [key for key, count in Counter(map(_key, records)).items() if count > 1]:
        raise ValueError(f"the id {repeated[0][1]!r} is repeated")
    return records


def load_run(folder: Path, usual_positive: Callable[[Sequence[str]], str | None]) -> SavedRun:
    """`usual_positive` picks the class of binary F1 where the run does not name one."""
    name = RUN_FILE
    try:
        record = read_json(folder / name)
        if record["format_version"] > FORMAT_VERSION:
            raise RunError(f"{folder} has format_version {record['format_version']}. Upgrade pairlab.")
        run = SavedRun(folder, {**record, "method": record["method"]}, {})
        results = read_json(folder / (name := RESULTS_FILE))
        run.on_dev = tuple(found[1] for key in results if (found := re.fullmatch(r"test_spearman/(.+) \(dev\)", key)))
        for split, prefix in PREFIXES.items():
            scored = f"{prefix}_accuracy" in results or (f"{prefix}_spearman" in results and not run.on_dev)
            present = (folder / (name := f"predictions_{split}.jsonl")).exists()
            if (present or scored) and (records := _checked(read_predictions(folder, split))):
                run.predictions[split] = records
        run.log = read_json(folder / name) if (folder / (name := LOG_FILE)).is_file() else []
        config = read_json(folder / name) if (folder / (name := "config.json")).is_file() else record
        run.positive = config.get("positive_label")
    except RunError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise RunError(f"Cannot read {folder / name}: {reason}. Copy the run again, or leave it out.") from error
    if run.predictions and run.classes and "positive_label" not in config:
        run.positive = usual_positive(run.classes)
    return run


def _key(record: dict[str, Any]) -> tuple[str, str]:
    return record.get("language", ""), str(record["id"])


def join(runs: Sequence[SavedRun], records: Sequence[Records], split: str) -> list[Records]:
    """Each run's `records`, in the order of the first run's. Refuses runs that answer different questions."""
    first, keys, joined = runs[0], list(map(_key, records[0])), [records[0]]
    for run, own in zip(runs[1:], records[1:], strict=True):
        by_id = {_key(record): record for record in own}
        if set(run.classes or ()) != set(first.classes or ()):
            theirs, ours = (", ".join(sorted(one.classes or ["scores"])) for one in (first, run))
            difference = f"label sets: {theirs} against {ours}"
        elif odd := by_id.keys() ^ set(keys):
            difference = f"{split} ids: {len(keys)} and {len(own)} rows, and only one of them has {min(odd)[1]!r}"
        elif run.positive != first.positive:
            difference = f"positive labels: {first.positive} against {run.positive}"
        else:
            joined.append([by_id[key] for key in keys])
            changed = (
                f"{split} data: id {one['id']!r} has {'another label' if part == 'label' else 'other texts'}"
                for one, other in zip(joined[0], joined[-1], strict=True)
                for part in ("texts", "label")
                if one[part] != other[part]
            )
            difference = next(changed, "")
        if difference:
            raise RunError(f"{first.folder} and {run.folder} have different {difference}. Report on them apart.")
    return joined


def folder_name(run: SavedRun) -> str:
    """Also of `.`; a link keeps its own name."""
    return Path(os.path.normpath(run.folder.absolute())).name
