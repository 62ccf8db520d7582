"""Name, read and write the files of a run folder."""

import json
import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from data_utils.atomic import write_text
from data_utils.hub import hub_answers
from pairlab.errors import UsageError

FORMAT_VERSION = 1  # of a run folder; a checkpoint's config has its own
RUN_FILE = "run.json"
STARTED_FILE = "run_started.json"
RESULTS_FILE = "all_results.json"
LOG_FILE = "training_log.json"
DATA_CHECK_FILE = "data_check.json"
CARD_FILE = "README.md"
RUN_MARKS = {"format_version", "texts_per_example"}  # the config of every run has one of these

# Some readers of JSON Lines also split lines at these characters.
_ESCAPED_LINE_BREAKS = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}
_downloaded_runs: dict[str, Path] = {}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def as_json(content: Any) -> str:
    """Format strict JSON. NaN and infinity become null."""
    return json.dumps(_without_nan(content), indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON atomically."""
    write_text(path, [as_json(content)])


def check_writable(folder: Path) -> None:
    """Refuse an `--output_dir` in which nothing could be written. This leaves nothing behind."""
    try:
        missing = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.absolute().parents)))
        existing = missing[-1].absolute().parent if missing else folder
        with tempfile.TemporaryDirectory(prefix=".", dir=existing) as scratch:
            for path in missing:  # a name may be too long, or not allowed
                Path(scratch, path.name).mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error


def read_json(path: Path) -> Any:
    """Read a JSON file in UTF-8."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UsageError(f"Cannot read {path}, which is damaged: {error}. Copy its folder again.") from error


def is_hub_name(name: str) -> bool:
    """True if `name` could name a repository on the Hub, and is no path here."""
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return not Path(name).exists()


def _download_run(name: str) -> Path | None:
    """Return the folder of a run on the Hub, as it was last downloaded if the Hub is silent. None for other models."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, HTTPError

    config = try_to_load_from_cache(name, "config.json")
    try:
        if isinstance(config, str) and not RUN_MARKS & set(read_json(Path(config))):
            return None
        offline = not hub_answers(has_copy=isinstance(config, str))
        record = try_to_load_from_cache(name, RUN_FILE) if offline else hf_hub_download(name, RUN_FILE)
        if not isinstance(record, str) or "format_version" not in read_json(Path(record)):
            return None
        _downloaded_runs[name] = Path(snapshot_download(name, local_files_only=offline))
    except (EntryNotFoundError, HTTPError, OSError, ValueError):  # whoever loads the model reports what is wrong
        return None
    return _downloaded_runs[name]


def forget_downloads() -> None:
    """Make `run_folder` ask the Hub again, where a run has been replaced."""
    _downloaded_runs.clear()


def run_folder(name: str | Path) -> Path:
    """Return the folder that `name` stands for. A run on the Hub is downloaded; any other name is taken as a path."""
    folder = Path(name).expanduser()
    if folder.exists() or not is_hub_name(str(name)):
        return folder
    return _downloaded_runs.get(str(name)) or _download_run(str(name)) or folder


def read_record(name: str | Path | None) -> dict[str, Any] | None:
    """Return the run.json of the finished run `name`, or None if `name` is anything else."""
    if name is None:
        return None
    file = run_folder(name) / RUN_FILE
    if not file.is_file():
        return None
    return read_json(file)


def begun_record(folder: str | None) -> dict[str, Any]:
    """Return the record of the run in `folder`, finished or not. It is empty if there is no readable one."""
    for name in (RUN_FILE, STARTED_FILE):
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = read_json(Path(str(folder), name))
            return {**record, "arguments": dict(record["arguments"])}
    return {}


def stored_arguments(folder: str | None) -> dict[str, Any]:
    """Return the flags of the run in `folder`, finished or not. They are empty if it has no readable record."""
    return begun_record(folder).get("arguments", {})


def write_predictions(folder: Path, split: str, records: Iterable[Mapping[str, Any]]) -> None:
    """Write the predictions for one split, a record on each line."""
    lines = (json.dumps(record, ensure_ascii=False).translate(_ESCAPED_LINE_BREAKS) + "\n" for record in records)
    write_text(folder / f"predictions_{split}.jsonl", lines)


def read_predictions(folder: Path, split: str) -> list[dict[str, Any]]:
    """Read a run's predictions for one split.

        read_predictions(Path("out/mrpc"), "test")[0]["prediction"]

    Args:
        folder: The run folder.
        split: `validation`, `test` or `folds`.
    """
    with (folder / f"predictions_{split}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
