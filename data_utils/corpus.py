"""Load texts for pre-training: from plain text, from the text columns of a table, or as NLI triplets."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle

from .arguments import SourceArguments
from .columns import Columns, find_columns, first_column
from .errors import DataError
from .formats.headers import LABEL_NAMES, RARER_TEXT_NAMES, TEXT_NAMES
from .formats.tables import Table, read_texts, split_pair_cells
from .labels import label_key
from .loading import Data, open_tables
from .rows import Row, has_all_texts, read_rows, sample
from .sources import revision_of
from .tasks import Task, find_task
from .text_columns import choose_text_columns, log_columns, texts_per_row, triplet_columns

logger = logging.getLogger(__name__)


def _open_corpus(args: SourceArguments, task: Task | None) -> dict[str, Table]:
    tables = {}
    if args.data_dir or not args.train_file:
        tables = open_tables(args, task)
    for split, file in (("train", args.train_file), ("validation", args.validation_file)):
        if file:
            table = read_texts(
                file, args.encoding, args.column_names, args.sheet, named_columns=args.text_columns or ()
            )
            tables[split] = split_pair_cells(table)
    if "train" not in tables:
        raise DataError("No texts given. Use --task_name (which --data_dir needs too), --dataset_name or --train_file.")
    return tables


def _read_corpus_rows(table: Table, args: SourceArguments, task: Task | None, like: Table) -> list[Row]:
    """Read a table's rows. Labels are normalized, and a known task's class numbers become its class names."""
    label = first_column(table, [args.label_column] if args.label_column else LABEL_NAMES)
    names = args.text_columns
    if not names and not find_columns(table, TEXT_NAMES + RARER_TEXT_NAMES):
        names = triplet_columns(table)
    count = 1 if names else texts_per_row(table, None)
    skip = [label] if label else []
    columns = Columns(choose_text_columns(table, names, count, like, skip, args.all_text_columns), label)
    log_columns(table, Columns(columns.texts), chosen_by_user=bool(args.text_columns))
    rows = read_rows(table, columns)
    names_by_number = {}
    if task and task.labels:
        names_by_number = {str(index): name for index, name in enumerate(task.labels)}
    for row in rows:
        if row["label"] is not None:
            key = label_key(row["label"])
            row["label"] = names_by_number.get(key, key)
    return rows


def _holds_positive_pairs(table: Table, rows: Sequence[Row], args: SourceArguments) -> bool:
    """True for NLI labels, and for unlabelled anchor and positive columns that were found by their names."""
    labels = {row["label"] for row in rows}
    if labels == {None}:
        return not args.text_columns and table.text_columns == triplet_columns(table)
    return "entailment" in labels


def _single_texts(rows: Sequence[Row]) -> list[Row]:
    singles = []
    for row in rows:
        for text in row["texts"]:
            singles.append(Row(id="", texts=(text,), label=None, line=row["line"]))
    return singles


def _triplets_from_labels(rows: Sequence[Row], source: str) -> list[Row]:
    """Make a row of each entailment. The contradictions of its premise take turns as its hard negative."""
    contradictions = defaultdict(list)
    for row in rows:
        premise, hypothesis = row["texts"][:2]
        if row["label"] == "contradiction" and hypothesis.strip():
            contradictions[premise].append(hypothesis)
    negatives = {premise: cycle(hypotheses) for premise, hypotheses in contradictions.items()}

    triplets: list[Row] = []
    for row in rows:
        if row["label"] != "entailment":
            continue
        texts = row["texts"][:2]
        if texts[0] in negatives:
            texts += (next(negatives[texts[0]]),)
        triplets.append({**row, "label": None, "texts": texts})
    if not triplets:
        raise DataError(f"No row of {source} has the label 'entailment'. Rename the labels, or use --pairs dropout.")
    logger.info(f"{source}: {len(triplets)} entailments of {len(rows)} rows become pairs.")
    return triplets


def _triplets(rows: list[Row], source: str) -> list[Row]:
    """Make rows of an anchor, a positive and, where there is one, a hard negative."""
    if len(rows[0]["texts"]) not in (2, 3):
        raise DataError(f"--pairs nli needs two or three text columns in {source}. Name them with --text_columns.")
    if any(row["label"] is not None for row in rows):
        return _triplets_from_labels(rows, source)
    for row in rows:
        if not has_all_texts(row["texts"][2:]):
            row["texts"] = row["texts"][:2]
    return rows


def load_corpus(args: SourceArguments, pairs: str = "dropout") -> Data:
    """Load training and validation rows without labels. Test texts are never read.

        corpus = load_corpus(SourceArguments(train_file="reviews.txt"))

    Ids count from 0 through both splits.

    Args:
        args: Where the data is, and how to read it.
        pairs: `dropout` gives each text a row. `nli` gives rows of an anchor, a positive and perhaps a hard negative.
            `auto` is `nli` for data with NLI labels or with anchor and positive columns, and otherwise `dropout`.
    """
    task = find_task(args.task_name, None) if args.task_name else None
    tables = _open_corpus(args, task)
    data = Data({}, None, None, task, revision=revision_of(tables))
    first_id = 0
    for split, size in (("train", args.max_train_samples), ("validation", args.max_eval_samples)):
        if split not in tables:
            continue
        table = tables[split]
        table_rows = _read_corpus_rows(table, args, task, like=tables["train"])
        if pairs == "auto":
            pairs = "nli" if _holds_positive_pairs(table, table_rows, args) else "dropout"
        if pairs == "nli":
            unit, examples = "pairs", _triplets(table_rows, table.source)
        else:
            unit, examples = "texts", _single_texts(table_rows)

        complete = [row for row in examples if has_all_texts(row["texts"])]
        if len(complete) < len(examples):
            logger.warning(f"{table.source}: skipping {len(examples) - len(complete)} empty texts.")
        rows = sample(complete, size, args.split_seed)
        if len({row["texts"] for row in rows}) < 2:
            raise DataError(f"{table.source} gives fewer than two different texts. Check it, and --text_columns.")
        for number, row in enumerate(rows, first_id):
            row["id"] = str(number)
        first_id += len(rows)

        data.splits[split] = rows
        data.notes[split] = {
            "source": table.source,
            "sampled": len(rows) < len(complete),
            "uses_labels": pairs == "nli",
        }
        logger.info(f"{split}: {len(rows)} {unit} from {table.source}")
    return data
