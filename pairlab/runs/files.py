"""Name, read and write the files of a run folder."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from data_utils.atomic import write_text
from pairlab.errors import UsageError

FORMAT_VERSION = 1  # of a run folder; a checkpoint's config has its own
RUN_FILE = "run.json"
STARTED_FILE = "run_started.json"
RESULTS_FILE = "all_results.json"
LOG_FILE = "training_log.json"
DATA_CHECK_FILE = "data_check.json"
CARD_FILE = "README.md"

# Some readers of JSON Lines also split lines at these characters.
_ESCAPED_LINE_BREAKS = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON atomically. NaN and infinity become null."""
    write_text(path, [json.dumps(_without_nan(content), indent=2, ensure_ascii=False), "\n"])


def read_json(path: Path) -> Any:
    """Read a JSON file in UTF-8."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UsageError(f"Cannot read {path}, which is damaged: {error}. Copy its folder again.") from error


@cache
def _is_pushed_run(name: str) -> bool:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HTTPError

    try:
        return "format_version" in read_json(Path(hf_hub_download(name, RUN_FILE)))
    except (EntryNotFoundError, HTTPError, OSError, ValueError):  # whoever loads the model reports what is wrong
        return False


def run_folder(name: str | Path) -> Path:
    """Return the folder that `name` stands for. A run on the Hub is downloaded; any other name is taken as a path."""
    folder = Path(name).expanduser()
    if folder.exists() or not _is_pushed_run(str(name)):
        return folder
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(str(name)))


def read_record(name: str | Path | None) -> dict[str, Any] | None:
    """Return the run.json of the finished run `name`, or None if `name` is anything else."""
    if name is None:
        return None
    file = run_folder(name) / RUN_FILE
    if not file.is_file():
        return None
    return read_json(file)


def stored_arguments(folder: str | None) -> dict[str, Any]:
    """Return the flags of the run in `folder`, finished or not. They are empty if it has no readable record."""
    for name in (RUN_FILE, STARTED_FILE):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return dict(read_json(Path(str(folder), name))["arguments"])
    return {}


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
