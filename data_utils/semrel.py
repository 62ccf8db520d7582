"""SemEval-2024 Task 1: its languages, its files, and which labels each track may learn from."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .arguments import DataArguments
from .columns import Columns, resolve_columns
from .errors import DataError
from .formats.tables import Table, read_table, split_pair_cells
from .labels import apply_labels
from .loading import Data
from .rows import Row, read_rows, sample, trainable
from .sources import hub_tables
from .tasks import SPLITS

HUB = "SemRel/SemRel2024"
WITH_TRAIN = ("amh", "arq", "ary", "eng", "esp", "hau", "kin", "mar", "tel")
_TARGETS = ("afr", "amh", "arb", "arq", "ary", "eng", "esp", "hau", "hin", "ind", "kin", "pan")
TRACK_LANGUAGES = {"a": WITH_TRAIN, "b": _TARGETS, "c": _TARGETS}
SCORED_ON_DEV = "esp"  # its test labels are not public, so dev is its test set and is never used to choose
_FILES = {"train": ("train",), "validation": ("dev_with_labels", "dev"), "test": ("test_with_labels", "test")}


def track_languages(track: str, given: Sequence[str] | None) -> list[str]:
    chosen = [language.lower() for language in given or ["all"]]
    if unknown := [language for language in chosen if language not in (*TRACK_LANGUAGES[track], "all")]:
        raise DataError(
            f"Track {track.upper()} has no language {unknown[0]!r}. "
            f"Set --language to all, or from: {' '.join(TRACK_LANGUAGES[track])}."
        )
    return [language for language in TRACK_LANGUAGES[track] if language in chosen or "all" in chosen]


def _folder_tables(args: DataArguments, track: str, language: str) -> dict[str, Table]:
    root = Path(str(args.data_dir)).expanduser()
    places = [base / f"Track {track.upper()}" / language for base in (root, root / "semrel")]
    folder = next((place for place in places if place.is_dir()), None)
    if folder is None:
        raise DataError(f"There is no folder {places[0]}. Set --data_dir to the folder that holds Track A, B and C.")
    found = {split: [folder / f"{language}_{stem}.csv" for stem in stems] for split, stems in _FILES.items()}
    first = {split: next((path for path in paths if path.is_file()), None) for split, paths in found.items()}
    return {split: split_pair_cells(read_table(path, args.encoding)) for split, path in first.items() if path}


def _language_rows(args: DataArguments, track: str, language: str) -> dict[str, list[Row]]:
    splits = {}
    for split, table in (
        _folder_tables(args, track, language) if args.data_dir else hub_tables([HUB, language])
    ).items():
        columns = resolve_columns(table, Columns(), 2, need_label=split == "train")
        rows = read_rows(
            table, replace(columns, label=None) if (language, split) == (SCORED_ON_DEV, "test") else columns
        )
        apply_labels(rows, None, table.source)
        for row in rows:
            row["language"] = language
            if re.fullmatch(r"\d+", row["id"]):  # the Hub has no ids
                row["id"] = f"{language}-{split}-{row['id']}"
        splits[split] = trainable(rows, table.source)[0] if split == "train" else rows
    return splits


def load_track(args: DataArguments, track: str, targets: Sequence[str]) -> Data:
    """`train` and `validation` hold the labels that the track may use. Other dev sets are in `dev`, only to be scored.

    Track C learns from every Track A language that is not a target. Sample sizes apply to each language.
    """
    sources = {"a": list(targets), "b": [], "c": [name for name in WITH_TRAIN if name not in targets]}[track]
    sizes = dict(zip(SPLITS, (args.max_train_samples, args.max_eval_samples, args.max_predict_samples), strict=True))
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "dev": [], "test": []}
    for language in dict.fromkeys([*sources, *targets]):
        found = _language_rows(args, "a" if language in sources else track, language)
        train, dev, test = (sample(found.get(split, []), sizes[split], args.split_seed) for split in SPLITS)
        if language in sources:
            if not train:
                raise DataError(f"Found no training pairs for {language}. Check --data_dir.")
            splits["train"] += train
        if language in sources and language != SCORED_ON_DEV:
            splits["validation"] += [row for row in dev if row["label"] is not None]
        elif language in targets:
            splits["dev"] += dev
        if language in targets:
            splits["test"] += test
    data = Data({split: rows for split, rows in splits.items() if rows}, None, None, None)
    if not data.splits:
        raise DataError(f"Found no files such as {targets[0]}_test.csv. Check --data_dir.")
    for split, rows in data.splits.items():
        languages = sorted({row["language"] for row in rows})
        sampled = sizes.get(split, args.max_eval_samples) is not None
        data.notes[split] = {"source": args.data_dir or HUB, "languages": languages, "sampled": sampled}
    return data
