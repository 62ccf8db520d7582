"""From the flags of run_str.py to scored pairs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from .arguments import DataArguments
from .errors import DataError
from .loading import Data, load_data
from .semrel import load_track, track_languages


def load_pairs(
    args: DataArguments, track: str | None, languages: Sequence[str] | None, wanted: Collection[str]
) -> Data:
    """A track of SemEval-2024 Task 1, or any other pairs with their labels read as scores."""
    if args.problem_type == "classification":
        raise DataError("Relatedness is a score. For classes, use run_glue_pairs.py.")
    if not track:
        data = load_data(replace(args, problem_type="regression"), texts=2, wanted=wanted)
        if data.label_names is not None:
            raise DataError(f"{args.task_name} has classes, not scores. Use run_glue_pairs.py.")
        for row in (row for rows in data.splits.values() for row in rows) if languages else ():
            row["language"] = str(languages and languages[0]).lower()
        return data
    for name in ("task_name", "dataset_name", "train_file", "validation_file", "test_file"):
        if getattr(args, name):
            raise DataError(f"--track reads the task's own files. Leave out either it or --{name}.")
    data = load_track(args, track, track_languages(track, languages))
    kept = {*wanted, *(["validation"] if "train" in wanted else []), *(["dev"] if "validation" in wanted else [])}
    data.splits = {split: rows for split, rows in data.splits.items() if not wanted or split in kept}
    if not data.splits:
        raise DataError(f"Track {track.upper()} has no such split here. Leave out the --do_* flags.")
    return data
