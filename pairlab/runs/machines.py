"""Train on machines that need not share a disk.

The first process alone keeps the run folder, and decides what to resume and what is finished. Where the others need
some of its files and do not see them, it sends a copy to each machine. All processes call each function here.
"""

import shutil
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from torch import distributed
from transformers import TrainingArguments

from pairlab.errors import UsageError, cannot_write
from pairlab.launchers import machine_name
from pairlab.runs.checksums import files_in

PIECE_BYTES = 64 * 2**20

Value = TypeVar("Value")
Listing = dict[str, tuple[int, int]]  # each file's size and time of change


def from_first(value: Value, args: TrainingArguments) -> Value:
    """Return the first process's `value`."""
    values = [value]
    if args.world_size > 1:
        distributed.broadcast_object_list(values)
    return values[0]


def from_all(value: Value, args: TrainingArguments) -> list[Value]:
    """Return the `value` of each process, in their order."""
    values = [value] * args.world_size
    if args.world_size > 1:
        distributed.all_gather_object(values, value)
    return values


def require_same(settings: Mapping[str, Any], args: TrainingArguments) -> None:
    """Refuse a launch in which some process has other `settings` than the first. Their keys name them in words."""
    (_, first), *others = from_all((machine_name(), settings), args)
    for machine, own in others:
        for name, value in first.items():
            if own.get(name) != value:
                raise UsageError(
                    f"The machines differ in {name}: {value} on machine 0, and {own.get(name)} on {machine}. "
                    "Give each the same command, data and models, and the same version of pairlab."
                )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


def _has_files(folder: Path, listing: Listing) -> bool:
    try:
        return all(_stamp(folder / name) == stamp for name, stamp in listing.items())
    except OSError:
        return False


def is_seen_by_all(file: Path, args: TrainingArguments) -> bool:
    """True if every process sees the `file` that the first one has."""
    listing = from_first({file.name: _stamp(file)} if args.process_index == 0 else {}, args)
    return all(from_all(_has_files(file.parent, listing), args))


def _copies_folder(args: TrainingArguments) -> Path:
    """The folder for this machine's copies. It bears the number of the machine's first process."""
    return Path(args.output_dir, f".copies-{args.process_index - args.local_process_index}")


def remove_copies(args: TrainingArguments) -> None:
    """Delete what this machine was sent."""
    if args.world_size > 1 and args.local_process_index == 0:
        shutil.rmtree(_copies_folder(args), ignore_errors=True)


def _send_file(source: Path, size: int, target: Path | None, args: TrainingArguments) -> None:
    """Pass the first process's `source` to all in pieces. Those with a `target` write it there."""
    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    for start in range(0, size, PIECE_BYTES):
        piece = b""
        if args.process_index == 0:
            with source.open("rb") as file:
                file.seek(start)
                piece = file.read(PIECE_BYTES)
        piece = from_first(piece, args)
        if target:
            with target.open("ab") as file:
                file.write(piece)


def on_this_machine(folder: Path, args: TrainingArguments, leave_out: str = "") -> Path:
    """Return where this process can read the first one's `folder`: in the same place, or else in a copy.

    Args:
        folder: The folder, as this process would name it.
        args: Those of the run that needs it. The copy lies in its `output_dir` until it ends.
        leave_out: A pattern for the files that are not needed.
    """
    if args.world_size == 1:
        return folder
    names = files_in(folder) if args.process_index == 0 else []
    listing = from_first({name: _stamp(folder / name) for name in names if not fnmatch(name, leave_out)}, args)
    if all(from_all(_has_files(folder, listing), args)):
        return folder
    on_first_machine = args.process_index == args.local_process_index
    receives = args.local_process_index == 0 and not on_first_machine
    copy = _copies_folder(args) / folder.name
    if receives:
        shutil.rmtree(copy, ignore_errors=True)
    try:
        for name, (size, _) in listing.items():
            _send_file(folder / name, size, copy / name if receives else None, args)
    except OSError as error:
        raise cannot_write(f"a copy of {folder}", error) from error
    args.distributed_state.wait_for_everyone()
    return folder if on_first_machine else copy
