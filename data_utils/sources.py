"""Finding the tables of a data set: in a task's folder, or on the Hub."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

from .errors import DataError
from .formats.memory import dataset_rows
from .formats.tables import Table, read_table, table_of
from .tasks import SPLITS, TASKS, Task

STEMS = {"train": ("train",), "validation": ("dev", "validation", "valid"), "test": ("test",)}
SUFFIXES = (".tsv", ".csv", ".jsonl", ".parquet")
STS_COLUMNS = ("genre", "file", "year", "number", "score", "sentence1", "sentence2")
MRPC_DEV_IDS = ("dev_ids.tsv", "mrpc_dev_ids.tsv")


def _first_file(folder: Path, names: Sequence[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _split_files(task: Task, folder: Path) -> dict[str, Path]:
    found = {}
    for split in SPLITS:
        usual = [stem + suffix for stem in STEMS[split] for suffix in SUFFIXES]
        if path := _first_file(folder, [*task.files.get(split, ()), *usual]):
            found[split] = path
    if "train" in found and found["train"].name == "msr_paraphrase_train.txt" and (folder / "train.tsv").is_file():
        found["train"] = folder / "train.tsv"  # GLUE's download has both, and only this one leaves out dev.tsv
    return found


def _task_folder(task: Task, root: Path, beside: bool) -> Path:
    """`root` has a folder for the task, or is that folder. With `beside`, it may be another task's."""
    if not root.is_dir():
        raise DataError(f"There is no folder {root}. Check --data_dir.")
    names = (task.name, *task.folders)
    for parent in (root, root.resolve().parent) if beside else (root,):
        for folder in sorted(parent.iterdir(), key=lambda path: (path.name.lower() != task.name, path.name)):
            if folder.name.lower() in names and folder.is_dir():
                return folder if _split_files(task, folder) else _task_folder(task, folder, beside=False)
    name = root.resolve().name.lower()
    if not beside and _split_files(task, root) and (name in names or name not in TASKS):
        return root
    raise DataError(
        f"Found no {task.name} data in {root}. Set --data_dir to a folder that holds {task.name}/, "
        "with train, dev and test files in it."
    )


def _with_pair_ids(table: Table) -> Table:
    """MRPC numbers its sentences, not its pairs."""
    if "#1 ID" not in table.columns or "index" in table.columns:
        return table
    first, second = table.columns.index("#1 ID"), table.columns.index("#2 ID")
    records = ((line, [*cells, f"{cells[first]}_{cells[second]}"]) for line, cells in table.records)
    return Table(table.source, [*table.columns, "id"], records)


def _cut_mrpc_validation(train: Table, ids_file: Path) -> dict[str, Table]:
    ids = {"_".join(cells) for _, cells in read_table(ids_file, columns=("first", "second"), more_columns=True).records}
    records = list(train.records)
    return {
        split: Table(train.source, train.columns, iter([row for row in records if (row[1][-1] in ids) == held]))
        for split, held in (("train", False), ("validation", True))
    }


def folder_tables(task: Task, data_dir: str, encoding: str | None, beside: bool = False) -> dict[str, Table]:
    folder = _task_folder(task, Path(data_dir).expanduser(), beside)
    tables = {
        split: _with_pair_ids(
            read_table(path, encoding, STS_COLUMNS, more_columns=True)
            if path.name.startswith("sts-")
            else read_table(path, encoding)
        )
        for split, path in _split_files(task, folder).items()
    }
    if "train" in tables and "validation" not in tables and (ids_file := _first_file(folder, MRPC_DEV_IDS)):
        tables |= _cut_mrpc_validation(tables["train"], ids_file)
    return tables


def hub_tables(path: Sequence[str], task: Task | None = None) -> dict[str, Table]:
    """The splits of a Hub data set. A known task keeps its class numbers; any other gets the Hub's names."""
    import datasets

    try:
        splits = datasets.load_dataset(*path)
    except Exception as error:  # the Hub client and the format readers raise many unrelated types
        reason = shorten(str(error), 120, placeholder=" ...")
        raise DataError(
            f"Cannot load {' '.join(path)} from the Hub ({type(error).__name__}: {reason}). Check the name and the "
            "connection, or download the files and give --data_dir or --train_file."
        ) from error
    tables = {}
    for index, split in enumerate(SPLITS):
        for name in [task.hub_splits[index]] if task else STEMS[split]:
            if name in splits:
                rows = enumerate(dataset_rows(splits[name], class_names=task is None), 1)
                tables[split] = table_of(f"{'/'.join(path)} [{name}]", splits[name].column_names, rows)
    if not tables:
        raise DataError(f"{path[0]} has no train, validation or test split, only: {', '.join(splits)}.")
    return tables
