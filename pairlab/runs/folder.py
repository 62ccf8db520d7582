"""Claim `--output_dir` before training, and mark it as finished by run.json."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from enum import Enum
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from transformers import TrainingArguments

from data_utils.atomic import write_text
from data_utils.tasks import TASKS
from pairlab.errors import UsageError
from pairlab.runs import identity
from pairlab.runs.card import model_card
from pairlab.runs.checkpoints import remove_checkpoints
from pairlab.runs.checksums import CHECKSUM_FILE, read_checksums, verify_model
from pairlab.runs.files import (
    CARD_FILE,
    DATA_CHECK_FILE,
    FORMAT_VERSION,
    LOG_FILE,
    RESULTS_FILE,
    RUN_FILE,
    STARTED_FILE,
    read_json,
    stored_arguments,
    write_json,
)
from pairlab.runs.machines import from_first, is_seen_by_all, remove_copies, require_same
from pairlab.runs.publishing import KeptWords, check_publishing, publish
from pairlab.runs.sub_runs import FOLDS_FOLDER
from pairlab.runs.summary import results_tables
from pairlab.runs.versions import code_change, current_versions
from pairlab.runtime import distributed_type, hardware

logger = logging.getLogger(__name__)

WOULD_OVERWRITE = (
    RUN_FILE,
    "config.json",
    CARD_FILE,
    "*.safetensors",
    "tokenizer*",
    "*.py",
    RESULTS_FILE,
    "checkpoint-*",
    "encoder",
    FOLDS_FOLDER,
    "predictions_*",
    "pred_*.csv",
)
# Further names that a run writes. Without a run's record beside them, they are someone else's files.
ALSO_WRITTEN = (
    LOG_FILE,
    DATA_CHECK_FILE,
    CHECKSUM_FILE,
    "processor_config.json",
    "bi_tokenizer",
    "second_tokenizer",
    "vocab.*",
    "bigrams.tsv",
    *(task.submission for task in TASKS.values() if task.submission),
)


@dataclass
class Run:
    """A claimed run folder. `record` becomes its run.json."""

    folder: Path
    record: dict[str, Any]
    args: TrainingArguments
    finished: bool

    def finish(self, results: Mapping[str, Any], files: Mapping[str, str] | None = None) -> None:
        """Write the results, further `files` (name to text) and the model card, and last of all run.json."""
        if self.args.should_save:
            for name, text in (files or {}).items():
                write_text(self.folder / name, [text])
            write_json(self.folder / RESULTS_FILE, dict(results))
            write_text(self.folder / CARD_FILE, [model_card(self.record, results)])
            write_json(self.folder / RUN_FILE, self.record)
        self.args.distributed_state.wait_for_everyone()
        self.finished = True

    def print_results(self) -> None:
        """Print the stored results as tables, in the main process."""
        if not self.args.should_save:
            return
        tables = results_tables(read_json(self.folder / RESULTS_FILE))
        if tables:
            print(tables, flush=True)


def plain_arguments(*groups: Any) -> dict[str, Any]:
    """Return the flags of all argument `groups` as JSON data, without access tokens."""
    values: dict[str, Any] = {}
    for group in groups:
        if isinstance(group, TrainingArguments):
            values |= group.to_dict()
        else:
            values |= {field.name: getattr(group, field.name) for field in fields(group)}
    public = {name: value for name, value in values.items() if not name.endswith("token")}
    return json.loads(json.dumps(public, default=str))


def stored_record(folder: Path) -> dict[str, Any] | None:
    """Return the record of the run whose work `folder` holds, or None if it holds nothing to overwrite.

    A launch that ended before it saved anything does not count, so that its flags can be corrected.
    """
    found = [path.name for pattern in WOULD_OVERWRITE for path in folder.glob(pattern)]
    if not (folder / STARTED_FILE).is_file():
        found += [path.name for pattern in ALSO_WRITTEN for path in folder.glob(pattern)]
    if not found:
        return None
    file = folder / RUN_FILE
    if not file.is_file():
        file = folder / STARTED_FILE
    if not file.is_file():
        raise UsageError(f"{folder} is not a run folder, and holds {found[0]}. Name a new --output_dir.")
    record = read_json(file)
    try:
        if record["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{folder} has format_version {record['format_version']}. Upgrade pairlab.")
        identity.differences(record, record)  # fails unless it has all that a comparison reads
    except (KeyError, TypeError) as error:
        raise UsageError(f"{file} is not a pairlab run record. Name a new --output_dir.") from error
    return record


def remove_run(folder: Path) -> None:
    """Delete the model and the record of the run in `folder`, so that another can take its place. Other files stay."""
    if (folder / RUN_FILE).is_file():
        (folder / RUN_FILE).replace(folder / STARTED_FILE)  # if this is interrupted, the folder is an unfinished run
    for name in (*read_checksums(folder), CHECKSUM_FILE, CARD_FILE, RESULTS_FILE, "predictions_folds.jsonl"):
        (folder / name).unlink(missing_ok=True)


def _set_flag(groups: Sequence[Any], name: str, value: Any) -> None:
    if isinstance(value, dict):  # the Trainer has turned such a flag into an object of its own
        return
    for group in groups:
        if name not in group.__dataclass_fields__:
            continue
        current = getattr(group, name)
        if isinstance(current, Enum):
            value = type(current)(value)
        setattr(group, name, value)


def _keep_stored_defaults(stored: Mapping[str, Any], record: dict[str, Any], groups: Sequence[Any]) -> None:
    """Give the launch, and its `record`, the defaults with which the `stored` run began."""
    kept = identity.changed_defaults(stored, record)
    record["arguments"] |= kept
    if identity.differences(stored, record):  # another run, which will be refused
        return
    for name, value in kept.items():
        logger.info(f"Keeping --{name} {value}, the default that this run began with.")
        _set_flag(groups, name, value)


def _refuse_another_run(folder: Path, record: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    stored = stored_record(folder)
    if stored is None:
        return
    changes = identity.differences(stored, record, defaults)
    if changes:
        raise UsageError(
            f"{folder} holds a different run: {'; '.join(changes[:4])}. Name a new --output_dir, or delete this one."
        )


def _claim(folder: Path, record: Mapping[str, Any], defaults: Mapping[str, Any], check: Any, locks: ExitStack) -> None:
    try:
        _refuse_another_run(folder, record, defaults)  # before the lock too, so that a refused folder is left untouched
        folder.mkdir(parents=True, exist_ok=True)
        locks.enter_context(FileLock(folder / ".lock", timeout=0))
        _refuse_another_run(folder, record, defaults)
        if not (folder / RUN_FILE).is_file():
            write_json(folder / STARTED_FILE, record)
            if check:
                write_json(folder / DATA_CHECK_FILE, check)
    except Timeout as error:
        raise UsageError(f"Another run is using {folder}. Wait for it, or name another --output_dir.") from error
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error


def _verify_finished(folder: Path) -> None:
    """Refuse a finished run that has lost its model or its results. A fold keeps only predictions."""
    verify_model(folder)
    needed = [RESULTS_FILE]
    if folder.parent.name != FOLDS_FOLDER:
        needed.append("model*.safetensors")
    for pattern in needed:
        if not any(folder.glob(pattern)):
            raise UsageError(
                f"{folder} holds this run, finished, but has lost its {pattern.replace('*', '')}. "
                "Copy the folder again, or delete it to train anew."
            )


def _require_shared_disk_to_shard(folder: Path, args: TrainingArguments) -> None:
    """Under FSDP and DeepSpeed every process may write its own part of a checkpoint."""
    if args.is_sharded and not is_seen_by_all(folder / STARTED_FILE, args):
        raise UsageError(
            f"FSDP and DeepSpeed need --output_dir on a disk that all machines share, and {folder} is not. "
            "Name such a folder, or use DDP."
        )


def _warn_of_other_code(folder: Path, stored: Mapping[str, Any] | None) -> None:
    change = code_change(stored) if stored else None
    if change and (folder / RUN_FILE).is_file():
        logger.warning(f"The results in {folder} were made by {change}. To train again, name a new --output_dir.")
    elif change:
        logger.warning(f"The run in {folder} was begun by {change}. To start anew, name a new --output_dir.")


@contextmanager
def open_run(
    args: TrainingArguments,
    groups: tuple[Any, ...],
    method: str,
    task: str | None,
    data: Any,
    parent: Any,
    check: Any = None,
    *,
    keeps_words: KeptWords,
) -> Iterator[Run]:
    """Claim `args.output_dir` for a run, or refuse it if it holds another. A finished run is published on leaving.

        with open_run(args, (model_args, data_args), "cross", "mrpc", data.describe(), None, keeps_words=None) as run:
            if not run.finished:
                run.finish(results)

    Args:
        args: The `RunArguments`.
        groups: The other dataclasses of flags.
        method: The method's name.
        task: The name of a known task or Hub data set.
        data: The size and fingerprint of each split.
        parent: What `parent_run` says of the starting model.
        check: The data check, to keep in the folder.
        keeps_words: The texts whose words the method's model holds, which limits where it may be published.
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
        "given_flags": args.given_flags,
        "versions": current_versions(),
        "hardware": hardware(args.device),
        "processes": args.world_size,
        "distributed_type": distributed_type(args),
    }
    stored = from_first(stored_record(folder) if args.should_save else None, args)
    if stored:
        _keep_stored_defaults(stored, record, (*groups, args))
    require_same(identity.common_to_processes(record), args)
    with ExitStack() as locks:
        if args.should_save:
            if args.push_to_hub:
                check_publishing(args, record, keeps_words)
            defaults = {field.name: field.default for group in groups for field in fields(group)}
            _claim(folder, record, defaults, check, locks)
            _warn_of_other_code(folder, stored)
            if (folder / RUN_FILE).is_file():
                _verify_finished(folder)
        run = Run(folder, record, args, finished=from_first((folder / RUN_FILE).is_file(), args))
        if run.finished:
            logger.info(f"{folder} already holds this run, finished.")
        else:
            _require_shared_disk_to_shard(folder, args)
            processes = f", in each of {args.world_size} processes" if args.world_size > 1 else ""
            logger.info(f"Device: {args.device.type} ({record['hardware']}){processes}.")
        yield run
        remove_copies(args)
        if run.finished and args.should_save:
            (folder / STARTED_FILE).unlink(missing_ok=True)
            if not args.keep_checkpoints and not stored_arguments(str(folder)).get("keep_checkpoints"):
                remove_checkpoints(folder)
            if args.push_to_hub:
                publish(args, record, keeps_words)
