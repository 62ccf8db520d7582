"""Load the scored pairs of a relatedness run."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from .arguments import DataArguments
from .errors import DataError
from .formats.tables import Table
from .loading import Data, load_data
from .semrel import load_track, track_languages


def _load_own_pairs(
    args: DataArguments, languages: Sequence[str] | None, wanted: Collection[str], like: Table | None
) -> Data:
    data = load_data(replace(args, problem_type="regression"), texts=2, wanted=wanted, like=like)
    if data.label_names is not None:
        raise DataError(f"{args.task_name} has classes, not scores. Use run_glue_pairs.py.")
    if languages:
        for rows in data.splits.values():
            for row in rows:
                row["language"] = languages[0].lower()
    return data


def load_pairs(
    args: DataArguments,
    track: str | None,
    languages: Sequence[str] | None,
    wanted: Collection[str],
    like: Table | None = None,
) -> Data:
    """Load a track of SemEval-2024 Task 1, or any other pairs with their labels read as scores.

    Args:
        args: Where the data is, and how to read it.
        track: `a`, `b` or `c`; None for other pairs.
        languages: The track's target languages, or the one language of other pairs.
        wanted: The splits to read. If empty, all that exist.
        like: As for `load_data`.
    """
    if args.problem_type == "classification":
        raise DataError("Relatedness is a score. For classes, use run_glue_pairs.py.")
    if not track:
        return _load_own_pairs(args, languages, wanted, like)
    for name in ("task_name", "dataset_name", "train_file", "validation_file", "test_file"):
        if getattr(args, name):
            raise DataError(f"--track reads the task's own files. Leave out either it or --{name}.")
    data = load_track(args, track, track_languages(track, languages))
    if wanted:
        kept = set(wanted)
        if "train" in wanted:
            kept.add("validation")
        if "validation" in wanted:
            kept.add("dev")
        data.splits = {split: rows for split, rows in data.splits.items() if split in kept}
    if not data.splits:
        raise DataError(f"Track {track.upper()} has no such split here. Leave out the --do_* flags.")
    return data
