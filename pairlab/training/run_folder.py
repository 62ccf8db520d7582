"""`--output_dir`: claimed before training, and marked as finished by run.json."""

import hashlib
import json
import logging
import platform
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pairlab import __version__
from pairlab.evaluation.records import (
    FORMAT_VERSION,
    FREE_FLAGS,
    RESULTS_FILE,
    RUN_FILE,
    STARTED_FILE,
    read_json,
    write_json,
    write_text,
)
from pairlab.evaluation.summary import results_tables
from pairlab.runtime import hardware
from pairlab.training.arguments import RunArguments
from pairlab.training.checkpoints import remove_checkpoints
from pairlab.training.errors import UsageError
from pairlab.training.model_card import model_card

logger = logging.getLogger(__name__)

LIBRARIES = ("torch", "transformers", "accelerate", "peft", "datasets", "evaluate")
WOULD_OVERWRITE = (
    *("config.json", "README.md", "*.safetensors", "tokenizer*", "*.py", RESULTS_FILE),
    *("checkpoint-*", "encoder", "folds", "predictions_*", "pred_*.csv"),
)


def plain_arguments(*groups: Any) -> dict[str, Any]:
    """The values of all flags as JSON data, without tokens."""
    values: dict[str, Any] = {}
    for group in groups:
        values |= (
            group.to_dict() if hasattr(group, "to_dict") else {f.name: getattr(group, f.name) for f in fields(group)}
        )
    return json.loads(
        json.dumps({name: value for name, value in values.items() if not name.endswith("token")}, default=str)
    )


def parent_run(name: str | None) -> dict[str, str] | None:
    """If `name` is a run folder: its path, and a hash that changes when another run takes its place."""
    if name is None or not (Path(name) / RUN_FILE).is_file():
        return None
    identity = json.dumps(_identity(read_json(Path(name) / RUN_FILE)), sort_keys=True)
    return {"path": name, "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:32]}


def _identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """What two launches must share to be one run, keyed by how a message names it."""
    identity = {f"--{name}": value for name, value in record["arguments"].items() if not name.startswith(FREE_FLAGS)}
    identity["the splits"] = sorted(record["data"])
    identity |= {f"the {split} data": about["fingerprint"] for split, about in record["data"].items()}
    identity |= {"the number of processes": record["processes"]}
    if record["parent"]:
        identity["--model_name_or_path"] = f"the run with hash {record['parent']['fingerprint'][:12]}"
    return identity


@dataclass
class Run:
    folder: Path
    record: dict[str, Any]
    args: RunArguments
    finished: bool

    def finish(self, results: Mapping[str, Any], files: Mapping[str, str] | None = None) -> None:
        """Write results, `files` (name to text) and the model card, and last of all run.json."""
        if self.args.should_save:
            for name, text in (files or {}).items():
                write_text(self.folder / name, [text])
            write_json(self.folder / RESULTS_FILE, dict(results))
            write_text(self.folder / "README.md", [model_card(self.record, results)])
            write_json(self.folder / RUN_FILE, self.record)
        self.args.distributed_state.wait_for_everyone()
        self.finished = True

    def print_results(self) -> None:
        if self.args.should_save and (tables := results_tables(read_json(self.folder / RESULTS_FILE))):
            print(tables, flush=True)


def _check_folder(folder: Path, record: Mapping[str, Any]) -> None:
    stored_file = next((folder / name for name in (RUN_FILE, STARTED_FILE) if (folder / name).is_file()), None)
    found = [path.name for pattern in (RUN_FILE, *WOULD_OVERWRITE) for path in folder.glob(pattern)]
    if not found:  # also a launch that ended before it saved anything, so that its flags can be corrected
        return
    if stored_file is None:
        raise UsageError(f"{folder} is not a run folder, and holds {found[0]}. Name a new --output_dir.")
    try:
        stored = read_json(stored_file)
        if stored["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{folder} has format_version {stored['format_version']}. Upgrade pairlab.")
        before, now = _identity(stored), _identity(record)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise UsageError(f"{stored_file} is not a pairlab run record. Name a new --output_dir.") from error
    changes = [
        f"{name} has changed" if name.endswith(" data") else f"{name} was {before[name]} and is now {now[name]}"
        for name in now
        if before.get(name, now[name]) != now[name]
    ]
    if changes:
        raise UsageError(
            f"{folder} holds a different run: {'; '.join(changes[:4])}. Name a new --output_dir, or delete this one."
        )


def _claim(folder: Path, record: Mapping[str, Any], check: Any, stack: ExitStack) -> None:
    try:
        _check_folder(folder, record)  # before the lock too, so that a refused folder is left untouched
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(FileLock(folder / ".lock", timeout=0))
        _check_folder(folder, record)
        if not (folder / RUN_FILE).is_file():
            write_json(folder / STARTED_FILE, record)
            if check:
                write_json(folder / "data_check.json", check)
    except Timeout as error:
        raise UsageError(f"Another run is using {folder}. Wait for it, or name another --output_dir.") from error
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error


@contextmanager
def open_run(
    args: RunArguments,
    groups: tuple[Any, ...],
    method: str,
    task: str | None,
    data: Any,
    parent: Any,
    check: Any = None,
) -> Iterator[Run]:
    """Claim `args.output_dir` for the run that the argument `groups` and `data` describe, or refuse it.

    `check` is the data check, to keep in the folder.
    """
    folder = Path(args.output_dir)
    record = {
        "format_version": FORMAT_VERSION,
        "method": method,
        "task": task,
        "seed": args.seed,
        "parent": parent,
        "stages": [],
        "data": data,
        "arguments": plain_arguments(*groups, args),
        "versions": {"pairlab": __version__, "python": platform.python_version(), **{n: version(n) for n in LIBRARIES}},
        "hardware": hardware(args.device),
        "processes": args.world_size,
        "distributed_type": args.distributed_state.distributed_type.value,
    }
    with ExitStack() as stack:
        if args.should_save:
            _claim(folder, record, check, stack)
        args.distributed_state.wait_for_everyone()
        run = Run(folder, record, args, (folder / RUN_FILE).is_file())
        if run.finished:
            logger.info(f"{folder} already holds this run, finished.")
        else:
            logger.info(f"Device: {args.device.type} ({record['hardware']}).")
        yield run
        if run.finished and args.should_save:
            (folder / STARTED_FILE).unlink(missing_ok=True)
            if not args.keep_checkpoints:
                remove_checkpoints(folder)
