"""Find the tables of a dataset, in a task's folder or on the Hub."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

from .errors import DataError
from .formats.memory import dataset_rows
from .formats.tables import Table, read_table, table_of
from .hub import hub_answers
from .tasks import SPLITS, TASKS, Task

logger = logging.getLogger(__name__)

STEMS = {"train": ("train",), "validation": ("dev", "validation", "valid"), "test": ("test",)}
SUFFIXES = (".tsv", ".csv", ".jsonl", ".parquet")
STS_COLUMNS = ("genre", "file", "year", "number", "score", "sentence1", "sentence2")
MRPC_DEV_IDS = ("dev_ids.tsv", "mrpc_dev_ids.tsv")


def first_file(folder: Path, names: Sequence[str]) -> Path | None:
    """Return the first of `names` that is a file in `folder`."""
    for name in names:
        if (folder / name).is_file():
            return folder / name
    return None


def _split_files(task: Task, folder: Path) -> dict[str, Path]:
    files = {}
    for split in SPLITS:
        names = list(task.files.get(split, ()))
        for stem in STEMS[split]:
            names += [stem + suffix for suffix in SUFFIXES]
        if path := first_file(folder, names):
            files[split] = path
    if "train" in files and files["train"].name == "msr_paraphrase_train.txt" and (folder / "train.tsv").is_file():
        files["train"] = folder / "train.tsv"  # GLUE's download has both, and only this one leaves out dev.tsv
    return files


def _task_folder(task: Task, root: Path, search_siblings: bool) -> Path:
    """Find a task's folder: in `root`, or `root` itself. With `search_siblings`, in `root` or next to it."""
    if not root.is_dir():
        raise DataError(f"There is no folder {root}. Check --data_dir.")
    names = (task.name, *task.folders)
    parents = [root]
    if search_siblings:
        parents.append(root.resolve().parent)
    for parent in parents:
        for folder in sorted(parent.iterdir(), key=lambda path: (path.name.lower() != task.name, path.name)):
            if folder.name.lower() not in names or not folder.is_dir():
                continue
            if _split_files(task, folder):
                return folder
            return _task_folder(task, folder, search_siblings=False)
    root_name = root.resolve().name.lower()
    belongs_to_another_task = root_name in TASKS and root_name not in names
    if not search_siblings and not belongs_to_another_task and _split_files(task, root):
        return root
    raise DataError(
        f"Found no {task.name} data in {root}. Set --data_dir to a folder that holds {task.name}/, "
        "with train, dev and test files in it."
    )


def _with_pair_ids(table: Table) -> Table:
    """Add an `id` column to MRPC, which numbers its sentences and not its pairs."""
    if "#1 ID" not in table.columns or "index" in table.columns:
        return table
    first = table.columns.index("#1 ID")
    second = table.columns.index("#2 ID")
    records = ((line, [*cells, f"{cells[first]}_{cells[second]}"]) for line, cells in table.records)
    return Table(table.source, [*table.columns, "id"], records)


def _split_mrpc_validation(table: Table, ids_file: Path) -> dict[str, Table]:
    """Split GLUE's validation pairs off MRPC's training file."""
    id_table = read_table(ids_file, columns=("first", "second"), more_columns=True)
    validation_ids = {"_".join(cells) for _, cells in id_table.records}
    train = []
    validation = []
    for line, cells in table.records:
        if cells[-1] in validation_ids:
            validation.append((line, cells))
        else:
            train.append((line, cells))
    return {
        "train": Table(table.source, table.columns, iter(train)),
        "validation": Table(table.source, table.columns, iter(validation)),
    }


def folder_tables(task: Task, data_dir: str, encoding: str | None, beside: bool = False) -> dict[str, Table]:
    """Open each split of a task on disk.

    Args:
        task: The task.
        data_dir: The task's folder, or a folder that holds it.
        encoding: The encoding of its files.
        beside: Also look next to `data_dir`, which may be another task's folder.
    """
    folder = _task_folder(task, Path(data_dir).expanduser(), search_siblings=beside)
    tables = {}
    for split, path in _split_files(task, folder).items():
        if path.name.startswith("sts-"):
            tables[split] = read_table(path, encoding, STS_COLUMNS, more_columns=True)
        else:
            tables[split] = _with_pair_ids(read_table(path, encoding))
    ids_file = first_file(folder, MRPC_DEV_IDS)
    if ids_file and "train" in tables and "validation" not in tables:
        tables |= _split_mrpc_validation(tables["train"], ids_file)
    return tables


def _hub_split_name(split: str, available: Sequence[str], task: Task | None) -> str | None:
    """Find the Hub's name for a split. MNLI has only `validation_matched` and `test_matched`, and their opposites."""
    names = [*reversed(STEMS[split]), f"{split}_matched"]
    if task:
        names = [task.hub_splits[SPLITS.index(split)]]
    for name in names:
        if name in available:
            return name
    return None


def _load_downloaded(path: Sequence[str]) -> Any:
    import datasets

    was_offline = datasets.config.HF_HUB_OFFLINE
    datasets.config.HF_HUB_OFFLINE = True  # no argument of load_dataset keeps it from asking the Hub
    try:
        return datasets.load_dataset(*path)
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline


def _load_dataset(path: Sequence[str]) -> Any:
    """Load a dataset from the Hub or, if that is silent, as it was last downloaded."""
    import datasets

    if not Path(path[0]).is_dir() and hub_answers(has_copy=True):
        return datasets.load_dataset(*path)
    try:
        return _load_downloaded(path)
    except (OSError, ValueError):
        if not hub_answers(has_copy=False):
            raise
    return datasets.load_dataset(*path)


def _loaded_revision(cache_files: Sequence[Mapping[str, str]]) -> str | None:
    """Read a split's commit from the name of its folder in the cache, which needs no network. A local one has none."""
    folder_name = Path(cache_files[0]["filename"]).parent.name if cache_files else ""
    return folder_name if re.fullmatch(r"[0-9a-f]{40}", folder_name) else None


def revision_of(tables: Mapping[str, Table]) -> str | None:
    """Return the commit of the Hub dataset that any of the tables come from."""
    return next((table.revision for table in tables.values() if table.revision), None)


def hub_tables(path: Sequence[str], task: Task | None = None) -> dict[str, Table]:
    """Open each split of a Hub dataset.

    Args:
        path: The dataset's name, and its configuration if it needs one.
        task: The known task that it is, whose classes stay numbers. Other datasets give their class names.
    """
    try:
        dataset = _load_dataset(path)
    except Exception as error:  # the Hub client and the format readers raise many unrelated types
        reason = shorten(str(error), 120, placeholder=" ...")
        raise DataError(
            f"Cannot load {' '.join(path)} from the Hub ({type(error).__name__}: {reason}). Check the name and the "
            "connection, or download the files and give --data_dir or --train_file."
        ) from error
    tables = {}
    unread = list(dataset)
    for split in SPLITS:
        if name := _hub_split_name(split, unread, task):
            unread.remove(name)
            rows = dataset_rows(dataset[name], class_names=task is None)
            tables[split] = table_of(f"{'/'.join(path)} [{name}]", dataset[name].column_names, enumerate(rows, 1))
            tables[split].revision = _loaded_revision(dataset[name].cache_files)
    if not tables:
        raise DataError(f"{path[0]} has no train, validation or test split, only: {', '.join(unread)}.")
    if unread and not task:
        logger.warning(
            f"{path[0]}: not reading the splits {', '.join(unread)}. To use one, save it and give it as a file, as "
            "with --validation_file."
        )
    return tables
