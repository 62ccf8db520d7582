"""Texts for pre-training: from plain text, from the text columns of a table, or as NLI triplets."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from .arguments import SourceArguments
from .augmentation import detect_language
from .columns import Columns, resolve_columns
from .errors import DataError
from .formats.tables import Table, is_plain_text, read_lines, read_table, split_pair_cells
from .labels import label_key
from .loading import Data, open_tables
from .rows import Row, read_rows, sample
from .tasks import Task, find_task

logger = logging.getLogger(__name__)


def main_language(rows: Sequence[Row]) -> str:
    """`en`, `zh` or `other`, for most of the rows."""
    return Counter(detect_language(row["texts"][0]) for row in sample(list(rows), 200, 0)).most_common(1)[0][0]


def _open_file(file: str, args: SourceArguments) -> Table:
    plain = is_plain_text(file) and not (args.text_columns or args.column_names)
    return (
        read_lines(file, args.encoding)
        if plain
        else split_pair_cells(read_table(file, args.encoding, args.column_names, args.sheet))
    )


def _read(table: Table, args: SourceArguments, task: Task | None) -> list[Row]:
    columns = resolve_columns(table, Columns(args.text_columns, args.label_column), None, need_label=False)
    rows = read_rows(table, replace(columns, id=None))
    numbered = {str(index): name for index, name in enumerate(task.labels or ())} if task else {}
    for row in rows:
        if row["label"] is not None:
            row["label"] = numbered.get(label_key(row["label"]), label_key(row["label"]))
    return rows


def _single_texts(rows: Sequence[Row]) -> list[Row]:
    return [Row(id="", texts=(text,), label=None, line=row["line"]) for row in rows for text in row["texts"]]


def _triplets(rows: Sequence[Row], source: str) -> list[Row]:
    """Each entailment, with a contradiction of the same premise where there is one."""
    if len(rows[0]["texts"]) not in (2, 3):
        raise DataError(f"--pairs nli needs two or three text columns in {source}. Name them with --text_columns.")
    if all(row["label"] is None for row in rows):  # already anchor, positive and perhaps a negative
        return [{**row, "texts": row["texts"][:2] + tuple(filter(str.strip, row["texts"][2:]))} for row in rows]
    contradictions = defaultdict(list)
    for row in rows:
        if row["label"] == "contradiction" and row["texts"][1].strip():
            contradictions[row["texts"][0]].append(row["texts"][1:2])
    in_turn = {premise: cycle(found) for premise, found in contradictions.items()}
    entailed = [row for row in rows if row["label"] == "entailment"]
    if not entailed:
        raise DataError(f"No row of {source} has the label 'entailment'. Rename the labels, or use --pairs dropout.")
    logger.info(f"{source}: {len(entailed)} entailments of {len(rows)} rows become pairs.")
    return [
        {**row, "label": None, "texts": row["texts"][:2] + next(in_turn.get(row["texts"][0], iter([()])))}
        for row in entailed
    ]


def load_corpus(args: SourceArguments, pairs: str = "dropout") -> Data:
    """Train and validation rows without labels, with ids that count on through both. Test texts are never read.

    With `pairs` "nli", or "auto" on NLI data, a row is (anchor, positive[, hard negative]); otherwise one text.
    """
    task = find_task(args.task_name, None) if args.task_name else None
    tables = {} if args.train_file and not args.data_dir else open_tables(args, task)
    files = {"train": args.train_file, "validation": args.validation_file}
    tables |= {split: _open_file(file, args) for split, file in files.items() if file}
    if "train" not in tables:
        raise DataError("No texts given. Use --task_name (which --data_dir needs too), --dataset_name or --train_file.")
    data, first_id = Data({}, None, None, task), 0
    for split, size in (("train", args.max_train_samples), ("validation", args.max_eval_samples)):
        if split not in tables:
            continue
        source, read = tables[split].source, _read(tables[split], args, task)
        if pairs == "auto":
            pairs = "nli" if any(row["label"] == "entailment" for row in read) else "dropout"
        every = _triplets(read, source) if pairs == "nli" else _single_texts(read)
        filled = [row for row in every if all(map(str.strip, row["texts"]))]
        if len(filled) < len(every):
            logger.warning(f"{source}: skipping {len(every) - len(filled)} empty texts.")
        rows = data.splits[split] = sample(filled, size, args.split_seed)
        if len({row["texts"] for row in rows}) < 2:
            raise DataError(f"{source} gives fewer than two different texts. Check it, and --text_columns.")
        for number, row in enumerate(rows, first_id):
            row["id"] = str(number)
        first_id += len(rows)
        data.notes[split] = {"source": source, "sampled": len(rows) < len(filled), "uses_labels": pairs == "nli"}
        logger.info(f"{split}: {len(rows)} {'pairs' if pairs == 'nli' else 'texts'} from {source}")
    return data
