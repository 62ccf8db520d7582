"""Load SemEval-2024 Task 1: its languages, its files, and the labels that each track may learn from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .arguments import DataArguments
from .columns import Columns
from .errors import DataError
from .formats.tables import Table, read_table, split_pair_cells
from .labels import apply_labels
from .loading import Data
from .rows import Row, read_rows, resolve_columns, sample, trainable
from .sources import first_file, hub_tables, revision_of
from .tasks import SPLITS

HUB = "SemRel/SemRel2024"
WITH_TRAIN = ("amh", "arq", "ary", "eng", "esp", "hau", "kin", "mar", "tel")  # the languages with training data
_TARGETS = ("afr", "amh", "arb", "arq", "ary", "eng", "esp", "hau", "hin", "ind", "kin", "pan")
TRACK_LANGUAGES = {"a": WITH_TRAIN, "b": _TARGETS, "c": _TARGETS}
SCORED_ON_DEV = "esp"  # its test labels are not public, so dev is its test set and is never used for model selection
_FILE_STEMS = {"train": ("train",), "validation": ("dev_with_labels", "dev"), "test": ("test_with_labels", "test")}


def track_languages(track: str, given: Sequence[str] | None) -> list[str]:
    """Check the `given` languages of a track, and return them in the track's order. None or `all` gives all."""
    available = TRACK_LANGUAGES[track]
    chosen = [language.lower() for language in given or ["all"]]
    for language in chosen:
        if language != "all" and language not in available:
            raise DataError(
                f"Track {track.upper()} has no language {language!r}. "
                f"Set --language to all, or from: {' '.join(available)}."
            )
    if "all" in chosen:
        return list(available)
    return [language for language in available if language in chosen]


def _language_folder(data_dir: str, track: str, language: str) -> Path:
    root = Path(data_dir).expanduser()
    relative = Path(f"Track {track.upper()}", language)
    for folder in (root / relative, root / "semrel" / relative):
        if folder.is_dir():
            return folder
    raise DataError(f"There is no folder {root / relative}. Set --data_dir to the folder that holds Track A, B and C.")


def _language_tables(args: DataArguments, track: str, language: str) -> dict[str, Table]:
    if not args.data_dir:
        return hub_tables([HUB, language])
    folder = _language_folder(args.data_dir, track, language)
    tables = {}
    for split, stems in _FILE_STEMS.items():
        if path := first_file(folder, [f"{language}_{stem}.csv" for stem in stems]):
            tables[split] = split_pair_cells(read_table(path, args.encoding))
    return tables


def _language_splits(args: DataArguments, tables: dict[str, Table], language: str) -> dict[str, list[Row]]:
    """Read and sample the splits of one language. A split that does not exist is empty."""
    splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
    for split, table in tables.items():
        columns = resolve_columns(table, Columns(), 2, need_label=split == "train")
        if language == SCORED_ON_DEV and split == "test":
            columns = replace(columns, label=None)
        rows = read_rows(table, columns)
        apply_labels(rows, None, table.source)
        for row in rows:
            row["language"] = language
            if row["id"].isdecimal():  # the Hub has no ids
                row["id"] = f"{language}-{split}-{row['id']}"
        if split == "train":
            rows, _ = trainable(rows, table.source)
        splits[split] = sample(rows, args.sample_sizes()[split], args.split_seed)
    return splits


def _source_languages(track: str, targets: Sequence[str]) -> list[str]:
    """Return the languages whose labels a track may learn from."""
    if track == "a":
        return list(targets)
    if track == "b":
        return []
    return [language for language in WITH_TRAIN if language not in targets]


def load_track(args: DataArguments, track: str, targets: Sequence[str]) -> Data:
    """Load a track. `train` and `validation` hold the labels that it may use; `dev` holds dev sets only to be scored.

    Args:
        args: Where the data is. Sample sizes apply to each language.
        track: `a` learns from the targets, `b` from no labels, and `c` from every other Track A language.
        targets: The languages to predict.
    """
    sources = _source_languages(track, targets)
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "dev": [], "test": []}
    revision = None
    for language in dict.fromkeys([*sources, *targets]):
        tables = _language_tables(args, "a" if language in sources else track, language)
        revision = revision_of(tables)
        own = _language_splits(args, tables, language)
        if language in sources:
            if not own["train"]:
                raise DataError(f"Found no training pairs for {language}. Check --data_dir.")
            splits["train"] += own["train"]
        if language in sources and language != SCORED_ON_DEV:
            splits["validation"] += [row for row in own["validation"] if row["label"] is not None]
        elif language in targets:
            splits["dev"] += own["validation"]
        if language in targets:
            splits["test"] += own["test"]

    data = Data({split: rows for split, rows in splits.items() if rows}, None, None, None, revision=revision)
    if not data.splits:
        raise DataError(f"Found no files such as {targets[0]}_test.csv. Check --data_dir.")
    sizes = args.sample_sizes() | {"dev": args.max_eval_samples}
    for split, rows in data.splits.items():
        languages = sorted({row["language"] for row in rows})
        data.notes[split] = {
            "source": args.data_dir or HUB,
            "languages": languages,
            "sampled": sizes[split] is not None,
        }
    return data
