"""Load the labelled splits that the data flags name."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from .arguments import DataArguments, SourceArguments
from .columns import Columns
from .doubtful_labels import clear_doubtful_labels
from .errors import DataError
from .formats.tables import Table, read_table, split_pair_cells
from .labels import (
    apply_labels,
    check_single_labels,
    check_thousands,
    choose_positive,
    class_names,
    infer_problem_type,
    remove_thousands_separators,
)
from .rows import Row, fingerprint, has_all_texts, hold_out, read_rows, resolve_columns, sample, trainable
from .sources import folder_tables, hub_tables, revision_of
from .tags import MULTI_LABEL, apply_tags, find_tag_columns, merge_tag_columns
from .tasks import SPLITS, Task, find_task
from .text_columns import header_like, log_columns, unread_columns

logger = logging.getLogger(__name__)

HIDDEN_LABELS = ("-1", "-1.0")  # how GLUE and the Hub mark a label that is not public
NO_AGREEMENT = "-"  # how NLI corpora mark a pair on which the annotators disagreed


@dataclass
class Data:
    """The splits of a run.

    Attributes:
        splits: The rows of each split. `train` has only rows with texts and a label; the others have every row.
        label_names: The classes, or None for scores.
        positive_label: The one of two classes whose F1 is reported.
        task: The known task, if it is one.
        notes: What the run records about each split, such as its source.
        tags: True if each label is a list of tags, of which `label_names` has all.
        unlabelled: The rows of the training data that have texts and no label, where a method asked for them.
        text_columns: The columns that the texts of the first split were read from.
        unread_columns: Its other columns that may hold text.
        label_column: The column that its labels were read from.
        revision: The commit of the Hub dataset that was read. A run's identity rests on the rows, and not on this.
    """

    splits: dict[str, list[Row]]
    label_names: list[str] | None
    positive_label: str | None
    task: Task | None
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    tags: bool = False
    unlabelled: list[Row] = field(default_factory=list)
    text_columns: Sequence[str] = ()
    unread_columns: Sequence[str] = ()
    label_column: str | None = None
    revision: str | None = None

    def texts(self, but: Collection[str] = ()) -> list[Row]:
        """Return the rows of all splits except those in `but`, without their labels."""
        unlabelled: list[Row] = []
        for split, rows in self.splits.items():
            if split not in but:
                unlabelled.extend({**row, "label": None} for row in rows)
        return unlabelled

    def header(self) -> Table:
        """Describe the columns of the first split, so that another table can be read like it."""
        return header_like("the training data", self.text_columns, self.unread_columns)

    def describe(self) -> dict[str, Any]:
        """Describe each split for the run's record: its size, fingerprint and notes."""
        description = {}
        for split, rows in self.splits.items():
            description[split] = {"rows": len(rows), "fingerprint": fingerprint(rows), **self.notes[split]}
        if self.unlabelled:
            description["unlabelled"] = {"rows": len(self.unlabelled), "fingerprint": fingerprint(self.unlabelled)}
        return description


def open_tables(args: SourceArguments, task: Task | None, beside: bool = False) -> dict[str, Table]:
    """Open each split of a known task or a Hub dataset. With `beside`, the task's folder may be next to --data_dir."""
    if task and args.data_dir:
        return folder_tables(task, args.data_dir, args.encoding, beside)
    if task and not task.hub:
        raise DataError(f"{task.name} is not on the Hub. Give its folder with --data_dir.")
    if task:
        return hub_tables(task.hub, task)
    if args.dataset_name and args.dataset_config_name:
        return hub_tables([args.dataset_name, args.dataset_config_name])
    if args.dataset_name:
        return hub_tables([args.dataset_name])
    return {}


def _open_wanted_tables(
    args: DataArguments, task: Task | None, wanted: Collection[str], intermediate: bool
) -> dict[str, Table]:
    """Open the `wanted` splits in their usual order. Training also gets the validation split, if there is one."""
    task_is_only_a_name = task and args.train_file and not args.data_dir
    tables = {} if task_is_only_a_name else open_tables(args, task, intermediate)
    files = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    for split, file in files.items():
        if file:
            named = args.text_columns or ()
            tables[split] = read_table(
                file, args.encoding, args.column_names, args.sheet, keep_blank_rows=True, named_columns=named
            )
    if not tables:
        raise DataError("No data given. Use --task_name (which --data_dir needs too), --dataset_name or --train_file.")

    optional = ["validation"] if "train" in wanted else []
    for split in wanted:
        if split not in tables and split not in optional:
            raise DataError(f"There is no {split} data. Give --{split}_file, or leave out the --do_* flags.")
    kept = [*wanted, *optional] or SPLITS
    return {split: tables[split] for split in SPLITS if split in tables and split in kept}


def _read_splits(
    args: DataArguments, tables: dict[str, Table], texts: int, like: Table | None
) -> tuple[dict[str, list[Row]], Columns, list[str]]:
    """Return the rows of each split, the columns that were read from the first, and its unread columns of text."""
    given = Columns(args.text_columns, args.label_column, args.id_column)
    splits: dict[str, list[Row]] = {}
    first_columns = given
    unread = []
    tag_columns = []
    if args.problem_type == MULTI_LABEL:
        tag_columns = find_tag_columns(next(iter(tables.values())), args.tag_columns, args.label_column)
        if tag_columns:
            logger.info(f"Reading a tag from each of these columns: {', '.join(tag_columns[:40])}.")
    for split, table in tables.items():
        table = merge_tag_columns(table, tag_columns)
        if texts == 2 and not args.text_columns:
            table = split_pair_cells(table)
        columns = resolve_columns(table, given, texts, split != "test", like, args.all_text_columns)
        log_columns(table, columns, chosen_by_user=bool(args.text_columns))
        if not splits:
            like, first_columns, unread = table, columns, unread_columns(table, columns)
        splits[split] = read_rows(table, columns, args.id_column is not None, texts)
    return splits, first_columns, unread


def _clear_placeholder_labels(splits: dict[str, list[Row]], task: Task | None, from_hub: bool) -> None:
    """Remove labels that only stand for a missing one. In a user's own data, `-` and `-1` may be classes."""
    all_rows = list(chain.from_iterable(splits.values()))
    if task or any(row["label"] == "entailment" for row in all_rows):
        for row in all_rows:
            if row["label"] in (NO_AGREEMENT, *HIDDEN_LABELS):
                row["label"] = None
        return
    test = splits.get("test", [])
    if not test or not all(row["label"] in HIDDEN_LABELS for row in test):
        return
    only_in_test = sum(row["label"] in HIDDEN_LABELS for row in all_rows) == len(test)
    if from_hub or (only_in_test and "train" in splits):
        logger.info("Every test label is -1, so the test labels count as hidden.")
        for row in test:
            row["label"] = None


def _label_names(args: DataArguments, data: Data, texts: int) -> list[str] | None:
    """Return the classes, or None if the labels are scores. The training rows decide, if there are any."""
    if data.task:
        return None if data.task.labels is None else list(data.task.labels)
    deciding = ["train"] if "train" in data.splits else list(data.splits)
    cells = []
    for split in deciding:
        rows = data.splits[split]
        source = data.notes[split]["source"]
        if args.problem_type == "auto":
            check_single_labels(rows, source)
        if args.problem_type != "classification" and args.decimal_separator == "auto":
            check_thousands(rows, source)
        cells += [row["label"] for row in rows if row["label"] is not None]
    problem_type: str = args.problem_type
    if problem_type == "auto":
        problem_type = infer_problem_type(cells, data.label_column or "", texts, data.notes[deciding[0]]["source"])
    if problem_type == "regression":
        return None
    return class_names(cells)


def _check_held_out_scores(data: Data) -> None:
    """Check the scores of the other splits for thousands separators, unless the training scores had commas."""
    for split, rows in data.splits.items():
        if split == "train" and any("," in str(row["label"]) for row in rows):
            return
        if split != "train":
            check_thousands(rows, data.notes[split]["source"])


def _hold_out_validation(args: DataArguments, data: Data) -> None:
    rows = data.splits["train"]
    by_class = data.label_names is not None and not data.tags
    train, validation = hold_out(rows, args.validation_fraction, args.split_seed, by_class, args.group_reversed_pairs)
    if not validation:
        return
    logger.warning(
        f"No validation data: holding out {len(validation)} of {len(rows)} training rows "
        f"(--validation_fraction {args.validation_fraction}, --split_seed {args.split_seed})."
    )
    data.splits["train"] = train
    data.splits["validation"] = validation
    data.notes["validation"] = {"source": data.notes["train"]["source"], "held_out": True}


def _sample_splits(args: DataArguments, data: Data) -> None:
    sizes = args.sample_sizes()
    for split, rows in data.splits.items():
        kept = sample(rows, sizes[split], args.split_seed)
        data.splits[split] = kept
        data.notes[split]["sampled"] = len(kept) < len(rows)
        logger.info(f"{split}: {len(kept)} rows from {data.notes[split]['source']}")


def _check_labels_suffice(data: Data) -> None:
    if "train" in data.splits:
        first_label = data.splits["train"][0]["label"]
        if all(row["label"] == first_label for row in data.splits["train"]):
            raise DataError(
                f"Every training row of {data.notes['train']['source']} has the label {first_label!r}, and training "
                "needs at least two. Add rows of another class, or check --label_column and --max_train_samples."
            )
    if "validation" in data.splits and all(row["label"] is None for row in data.splits["validation"]):
        raise DataError(f"{data.notes['validation']['source']} has no labels. Give it as --test_file.")


def _apply_classes_or_scores(args: DataArguments, data: Data, texts: int) -> None:
    data.label_names = _label_names(args, data, texts)
    if data.label_names is None and args.decimal_separator == "auto":
        _check_held_out_scores(data)
    for split, rows in data.splits.items():
        apply_labels(rows, data.label_names, data.notes[split]["source"], numbered=data.task is not None)
    data.positive_label = choose_positive(data.label_names or (), args.positive_label)


def _set_unlabelled_aside(data: Data) -> None:
    train = []
    for row in data.splits["train"]:
        if row["label"] is None and has_all_texts(row["texts"]):
            data.unlabelled.append(row)
        else:
            train.append(row)
    data.splits["train"] = train


def load_data(
    args: DataArguments,
    texts: int,
    wanted: Collection[str] = (),
    intermediate: bool = False,
    keep_unlabelled: bool = False,
    like: Table | None = None,
) -> Data:
    """Load labelled data, and hold out a validation split if there is none.

        data = load_data(DataArguments(train_file="pairs.csv"), texts=2)
        data.splits["train"][0]  # {"id": "0", "texts": ("a", "b"), "label": "duplicate", "line": 2}

    Args:
        args: Where the data is, and how to read it.
        texts: The number of texts in a row: 1 or 2.
        wanted: The splits to read. By default all that exist.
        intermediate: This is an intermediate task, whose folder may be next to --data_dir.
        keep_unlabelled: Put the training rows without a label into `unlabelled`, and do not warn of them.
        like: The training table of the model that the run goes on from, whose text columns are preferred.
    """
    has_tags = args.problem_type == MULTI_LABEL
    if has_tags and (texts != 1 or args.task_name or args.positive_label):
        raise DataError(f"--problem_type {MULTI_LABEL} is for your own single texts, and takes no --positive_label.")
    task = find_task(args.task_name, texts) if args.task_name else None
    tables = _open_wanted_tables(args, task, wanted, intermediate)
    splits, columns, unread = _read_splits(args, tables, texts, like)
    _clear_placeholder_labels(splits, task, from_hub=bool(args.dataset_name and not args.test_file))

    data = Data(splits, None, None, task, tags=has_tags, label_column=columns.label, revision=revision_of(tables))
    data.text_columns, data.unread_columns = columns.texts or (), unread
    for split, rows in splits.items():
        data.notes[split] = {"source": tables[split].source}
        if task:
            data.notes[split]["official_size"] = len(rows) == task.sizes[SPLITS.index(split)]
        if args.decimal_separator != "auto":
            remove_thousands_separators(rows, args.decimal_separator)
    if "train" in splits:
        if args.skip_doubtful_labels and not task and not args.dataset_name:
            clear_doubtful_labels(splits, tables["train"].source, has_tags)
        if keep_unlabelled:
            _set_unlabelled_aside(data)
        splits["train"], data.notes["train"]["skipped_lines"] = trainable(splits["train"], tables["train"].source)

    if has_tags:
        data.label_names = apply_tags(splits)
    else:
        _apply_classes_or_scores(args, data, texts)

    if "train" in splits and "validation" not in splits and args.validation_fraction:
        _hold_out_validation(args, data)
    _sample_splits(args, data)
    _check_labels_suffice(data)
    return data
