"""From the data flags to labelled splits."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from .arguments import DataArguments, SourceArguments
from .columns import Columns, resolve_columns
from .errors import DataError
from .formats.tables import Table, read_table, split_pair_cells
from .labels import apply_labels, choose_positive, class_names, look_like_scores
from .rows import Row, fingerprint, hold_out, read_rows, sample, trainable
from .sources import folder_tables, hub_tables
from .tasks import SPLITS, Task, find_task

logger = logging.getLogger(__name__)


@dataclass
class Data:
    """`train` holds only rows with texts and a label; the other splits hold every row of their file."""

    splits: dict[str, list[Row]]
    label_names: list[str] | None  # None for scores
    positive_label: str | None
    task: Task | None
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def texts(self, but: Collection[str] = ()) -> list[Row]:
        """The rows of all splits `but` some, without their labels."""
        return [{**row, "label": None} for split, rows in self.splits.items() if split not in but for row in rows]

    def describe(self) -> dict[str, Any]:
        """What a run records about its data."""
        return {
            split: {"rows": len(rows), "fingerprint": fingerprint(rows), **self.notes[split]}
            for split, rows in self.splits.items()
        }


def open_tables(args: SourceArguments, task: Task | None, beside: bool = False) -> dict[str, Table]:
    """The table of each split that a task or a Hub data set has."""
    if task and args.data_dir:
        return folder_tables(task, args.data_dir, args.encoding, beside)
    if task and not task.hub:
        raise DataError(f"{task.name} is not on the Hub. Give its folder with --data_dir.")
    if task:
        return hub_tables(task.hub, task)
    if args.dataset_name:
        return hub_tables([name for name in (args.dataset_name, args.dataset_config_name) if name])
    return {}


def _wanted_tables(args: DataArguments, task: Task | None, wanted: Collection[str], beside: bool) -> dict[str, Table]:
    files = dict(zip(SPLITS, (args.train_file, args.validation_file, args.test_file), strict=True))
    tables = {} if task and args.train_file and not args.data_dir else open_tables(args, task, beside)
    tables |= {
        split: read_table(file, args.encoding, args.column_names, args.sheet) for split, file in files.items() if file
    }
    if not tables:
        raise DataError("No data given. Use --task_name (which --data_dir needs too), --dataset_name or --train_file.")
    if not wanted:
        return tables
    for split in wanted:
        if split not in tables and not (split == "validation" and "train" in wanted):
            raise DataError(f"There is no {split} data. Give --{split}_file, or leave out the --do_* flags.")
    return {
        split: tables[split] for split in tables if split in wanted or (split == "validation" and "train" in wanted)
    }


def _read_splits(args: DataArguments, tables: dict[str, Table], texts: int, task: Task | None) -> dict[str, list[Row]]:
    splits = {}
    for split in (split for split in SPLITS if split in tables):
        given = Columns(args.text_columns, args.label_column, args.id_column)
        table = split_pair_cells(tables[split]) if texts == 2 and not args.text_columns else tables[split]
        columns = resolve_columns(table, given, texts, need_label=split != "test")
        splits[split] = read_rows(table, columns, strict_ids=args.id_column is not None)
    # GLUE writes "-" where annotators did not agree, and -1 where a label is hidden. A user's "-" may be a class.
    if task or any(row["label"] == "entailment" for rows in splits.values() for row in rows):
        for row in (row for rows in splits.values() for row in rows):
            if row["label"] in ("-", "-1", "-1.0"):
                row["label"] = None
    return splits


def _label_names(args: DataArguments, splits: dict[str, list[Row]], task: Task | None) -> list[str] | None:
    if task and task.labels is None:
        return None
    if task and task.labels:
        return list(task.labels)
    rows = splits.get("train") or [row for rows in splits.values() for row in rows]
    cells = [row["label"] for row in rows if row["label"] is not None]
    if args.problem_type == "regression":
        return None
    if args.problem_type == "auto" and look_like_scores(cells):
        logger.info("Reading the labels as scores. If they are classes, pass --problem_type classification.")
        return None
    return class_names(cells)


def load_data(args: DataArguments, texts: int, wanted: Collection[str] = (), intermediate: bool = False) -> Data:
    """Read the `wanted` splits (none named: all that exist), with `texts` texts a row.

    An `intermediate` task's folder may lie beside --data_dir.
    """
    task = find_task(args.task_name, texts) if args.task_name else None
    tables = _wanted_tables(args, task, wanted, intermediate)
    splits = _read_splits(args, tables, texts, task)
    notes: dict[str, dict[str, Any]] = {split: {"source": tables[split].source} for split in splits}
    if task:
        for split, rows in splits.items():
            notes[split]["official_size"] = len(rows) == task.sizes[SPLITS.index(split)]
    if "train" in splits:
        splits["train"], notes["train"]["skipped_lines"] = trainable(splits["train"], tables["train"].source)
    names = _label_names(args, splits, task)
    for split, rows in splits.items():
        apply_labels(rows, names, tables[split].source, numbered=task is not None)

    if "train" in splits and "validation" not in splits and args.validation_fraction:
        train, held = hold_out(splits["train"], args.validation_fraction, args.split_seed, by_class=names is not None)
        if held:
            logger.warning(
                f"No validation data: holding out {len(held)} of {len(splits['train'])} training rows "
                f"(--validation_fraction {args.validation_fraction}, --split_seed {args.split_seed})."
            )
            splits |= {"train": train, "validation": held}
            notes["validation"] = {"source": tables["train"].source, "held_out": True}
    sizes = dict(zip(SPLITS, (args.max_train_samples, args.max_eval_samples, args.max_predict_samples), strict=True))
    for split, rows in splits.items():
        splits[split] = sample(rows, sizes[split], args.split_seed)
        notes[split]["sampled"] = len(splits[split]) < len(rows)
        logger.info(f"{split}: {len(splits[split])} rows from {notes[split]['source']}")

    if "train" in splits and len(found := {row["label"] for row in splits["train"]}) < 2:
        raise DataError(
            f"Every training row of {tables['train'].source} has the label {found.pop()!r}, and training needs at "
            "least two. Add rows of another class, or check --label_column and --max_train_samples."
        )
    if "validation" in splits and all(row["label"] is None for row in splits["validation"]):
        raise DataError(f"{notes['validation']['source']} has no labels. Give it as --test_file.")
    return Data(splits, names, choose_positive(names or (), args.positive_label), task, notes)
