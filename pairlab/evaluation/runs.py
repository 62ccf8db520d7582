"""Find and read finished runs, and join their predictions by id."""

import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from data_utils.labels import usual_positive
from pairlab.errors import RunError
from pairlab.evaluation.records import Record, Records, has_tags
from pairlab.runs.files import (
    FORMAT_VERSION,
    LOG_FILE,
    RESULTS_FILE,
    RUN_FILE,
    STARTED_FILE,
    read_json,
    read_predictions,
)
from pairlab.runs.summary import PREFIXES

logger = logging.getLogger(__name__)

REPORT_FILE = "report.json"
ENSEMBLE = "ensemble"  # the method of a run that averages others
ENSEMBLES = "ensembles"  # the folder in which a report keeps such runs


@dataclass(eq=False)
class SavedRun:
    """What a report reads from a run folder.

    Attributes:
        folder: The run folder.
        record: The content of its run.json.
        predictions: The prediction records of each split.
        positive: The positive class of a binary classifier.
        on_dev: The languages whose dev set is scored as their test set.
        log: The training log.
        tag_thresholds: For tags, the probability from which each is predicted.
        results: The content of its all_results.json.
        is_recorded: True if it was read from a recorded result. `folder` is then the file of its probabilities.
    """

    folder: Path
    record: dict[str, Any]
    predictions: dict[str, Records]
    positive: str | None = None
    on_dev: tuple[str, ...] = ()
    log: list[dict[str, Any]] = field(default_factory=list)
    tag_thresholds: dict[str, float] | None = None
    results: dict[str, Any] = field(default_factory=dict)
    is_recorded: bool = False

    @property
    def name(self) -> str:
        """The name of its folder, also if that was given as `.`. A symbolic link keeps its own name."""
        path = Path(os.path.normpath(self.folder.absolute()))
        return path.stem if self.is_recorded else path.name

    @property
    def method(self) -> str:
        return self.record["method"]

    @property
    def task(self) -> str:
        """The name of its known task or Hub data set. It is empty for the user's own files."""
        return self.record.get("task") or ""

    @property
    def members(self) -> list[dict[str, Any]]:
        """What an ensemble records about each run that it averages. Other runs have none."""
        return self.record.get("members", [])

    @property
    def training_data(self) -> str | None:
        """The fingerprint of its training data, if it had any."""
        data = self.record.get("data") or {}
        return data.get("train", {}).get("fingerprint")

    @property
    def seed(self) -> int | None:
        return self.record.get("seed")

    @property
    def arguments(self) -> dict[str, Any]:
        return self.record.get("arguments") or {}

    @cached_property
    def classes(self) -> list[str] | None:
        """The names of the classes, or None if the run gives scores."""
        first = next(iter(self.predictions.values()))[0]
        if "probabilities" not in first:
            return None
        return list(first["probabilities"])

    @property
    def tags(self) -> bool:
        """True if each prediction is a list of tags."""
        return has_tags(next(iter(self.predictions.values()))[0])

    def labelled(self, split: str) -> Records:
        """Return the records that a split is scored on."""
        records = list(self.predictions.get(split, []))
        if split == "test":
            for record in self.predictions.get("validation", []):
                if record.get("language") in self.on_dev:
                    records.append({**record, "language": f"{record['language']} (dev)"})
        elif split == "validation":
            records = [record for record in records if record.get("language") not in self.on_dev]
        return [record for record in records if record["label"] is not None]


def _is_skipped(folder: Path) -> bool:
    """True for hidden folders, and for the ensembles of an earlier report."""
    if folder.name == ENSEMBLES:
        return (folder.parent / REPORT_FILE).exists()
    return folder.name.startswith(".")


def _finished_runs(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    if (folder / RUN_FILE).is_file():
        yield folder
    elif (folder / STARTED_FILE).is_file():
        logger.warning(f"Leaving out {folder}: it has not finished.")
    else:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and ((child / RUN_FILE).is_file() or not _is_skipped(child)):
                yield from _finished_runs(child, visited)


def find_runs(paths: Sequence[str]) -> list[Path]:
    """List each finished run folder among or below `paths`, once, and each recorded result's file among them.

    Runs within a run are not listed.
    """
    found: dict[Path, Path] = {}
    for name in paths:
        path = Path(name).expanduser()
        if path.suffix == ".csv" and path.is_file():
            found[path.resolve()] = path
            continue
        if not path.is_dir():
            raise RunError(f"There is no folder {path}. Name runs, a folder of runs, or recorded results' .csv files.")
        try:
            if (path / STARTED_FILE).is_file() and not (path / RUN_FILE).is_file():
                raise RunError(f"{path} has not finished. Run its command again, or leave it out.")
            folders = list(_finished_runs(path, set()))
        except OSError as error:
            raise RunError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not folders:
            raise RunError(f"{path} holds no finished run: there is no {RUN_FILE} in or below it.")
        for folder in folders:
            found[folder.resolve()] = folder
    return list(found.values())


def _key(record: Record) -> tuple[str, str]:
    return record.get("language", ""), str(record["id"])


def check_records(records: Records) -> None:
    """Raise a `ValueError` for the first record that could not be scored."""
    keys = set()
    for line, record in enumerate(records, 1):
        if not isinstance(record, dict) or not {"id", "texts", "label", "prediction"} <= record.keys():
            raise ValueError(f"line {line} lacks id, texts, label or prediction")
        probabilities = record.get("probabilities", {})
        if probabilities.keys() != records[0].get("probabilities", {}).keys():
            raise ValueError(f"line {line} has other classes than line 1")
        names = [record["prediction"], record["label"]]
        if has_tags(record):
            names = [*record["prediction"], *(record["label"] or ())]
        if probabilities and not set(names) <= {*probabilities, None}:
            raise ValueError(f"line {line} has a label or prediction that is none of its classes")
        for number in probabilities.values() or [record["prediction"], record["label"] or 0]:
            if not isinstance(number, int | float) or not math.isfinite(number):
                raise ValueError(f"line {line} has a score or probability that is not a finite number")
        if _key(record) in keys:
            raise ValueError(f"the id {str(record['id'])!r} is repeated")
        keys.add(_key(record))


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turn any error in reading or using the file at `path` into one that names it."""
    try:
        yield path
    except RunError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        reason = getattr(error, "strerror", None) or error
        if isinstance(error, KeyError):
            reason = f"it lacks {error}"
        raise RunError(f"Cannot read {path}: {reason}. Copy the run again, or leave it out.") from error


def _languages_scored_on_dev(results: dict[str, Any]) -> tuple[str, ...]:
    matches = [re.fullmatch(r"test_spearman/(.+) \(dev\)", name) for name in results]
    return tuple(match[1] for match in matches if match)


def load_run(folder: Path) -> SavedRun:
    """Read and check a run folder's record, predictions and log. No weights are read."""
    with reading(folder / RUN_FILE) as path:
        record = read_json(path)
        if record["format_version"] > FORMAT_VERSION:
            raise RunError(f"{folder} has format_version {record['format_version']}. Upgrade pairlab.")
        if "method" not in record:
            raise KeyError("method")
    run = SavedRun(folder, record, {})
    with reading(folder / RESULTS_FILE) as path:
        results = run.results = read_json(path)
        run.on_dev = _languages_scored_on_dev(results)

    for split, prefix in PREFIXES.items():
        was_scored = f"{prefix}_accuracy" in results or (f"{prefix}_spearman" in results and not run.on_dev)
        with reading(folder / f"predictions_{split}.jsonl") as path:
            if not was_scored and not path.exists():
                continue
            records = read_predictions(folder, split)
            check_records(records)
        if records:
            run.predictions[split] = records

    with reading(folder / LOG_FILE) as path:
        if path.is_file():
            run.log = read_json(path)
    with reading(folder / "config.json") as path:
        config = read_json(path) if path.is_file() else record  # an ensemble has no model, and so no config
        run.positive = config.get("positive_label")
        run.tag_thresholds = (config.get("decision_rule") or {}).get("tag_thresholds")
    if run.predictions and run.classes and "positive_label" not in config:
        run.positive = usual_positive(run.classes)
    return run


def _class_names(run: SavedRun) -> str:
    return ", ".join(sorted(run.classes or ["scores"]))


def _mismatch(first: SavedRun, ours: Records, second: SavedRun, theirs: Records, split: str) -> str | None:
    """Say what makes two runs incomparable, if anything does."""
    if set(first.classes or ()) != set(second.classes or ()):
        return f"label sets: {_class_names(first)} against {_class_names(second)}"
    by_key = {_key(record): record for record in theirs}
    unmatched = by_key.keys() ^ set(map(_key, ours))
    if unmatched:
        return f"{split} ids: {len(ours)} and {len(theirs)} rows, and only one of them has {min(unmatched)[1]!r}"
    if first.positive != second.positive:
        return f"positive labels: {first.positive} against {second.positive}"
    for record in ours:
        other = by_key[_key(record)]
        if record["texts"] and other["texts"] and record["texts"] != other["texts"]:  # a recorded result has none
            return f"{split} data: id {record['id']!r} has other texts"
        if record["label"] != other["label"]:
            return f"{split} data: id {record['id']!r} has another label"
    return None


def join(runs: Sequence[SavedRun], records: Sequence[Records], split: str) -> list[Records]:
    """Put each run's `records` in the order of the first run's.

    Raises:
        RunError: If the runs differ in their ids, texts, labels or classes.
    """
    joined = [records[0]]
    for run, own in zip(runs[1:], records[1:], strict=True):
        mismatch = _mismatch(runs[0], records[0], run, own, split)
        if mismatch:
            raise RunError(
                f"{runs[0].folder} and {run.folder} have different {mismatch}. Report on them separately, or put "
                "each data set's runs under a --task of its own."
            )
        by_key = {_key(record): record for record in own}
        joined.append([by_key[_key(record)] for record in records[0]])
    return joined
