"""Read a partly labelled sheet, which may be the output of an earlier round."""

import logging
from collections import Counter
from dataclasses import dataclass, replace

from data_utils.columns import INDICATOR_VALUES, indicator_key, label_columns, require_column
from data_utils.errors import DataError
from data_utils.formats.cells import content_of
from data_utils.formats.tables import Table
from data_utils.inputs import InputArguments
from data_utils.labels import find_tags, label_key
from data_utils.tags import MULTI_LABEL, marked_tags
from pairlab.jobs.labelling.arguments import LabelArguments

logger = logging.getLogger(__name__)

ADDED_COLUMNS = ("final_label", "label_source", "prediction", "confidence", "label_next", "suspect")


@dataclass
class Sheet:
    """A table to label.

    Attributes:
        table: The table, without the columns of an earlier round.
        cells: The cells of each row.
        texts: The text of each row.
        labels: The label of each row, as one cell. It is empty where there is none.
        tags: True if the labels are tags.
        earlier_columns: The columns that an earlier round had added.
        label_column: The column with the labels, or None if each tag has its own.
        corrections: The labels that the user wrote over the model's, by row. They have been copied into that column.
    """

    table: Table
    cells: list[list[str]]
    texts: list[str]
    labels: list[str]
    tags: bool
    earlier_columns: list[str]
    label_column: str | None
    corrections: dict[int, str]


def _earlier_columns(table: Table) -> dict[str, str]:
    """Map each of `ADDED_COLUMNS` to its name in the table. The result is empty unless it has them all."""
    found = {name.removeprefix("pairlab_"): name for name in table.columns}
    if not set(ADDED_COLUMNS) <= found.keys():
        return {}
    return {name: found[name] for name in ADDED_COLUMNS}


def _holds_marks(values: list[str]) -> bool:
    keys = set(map(indicator_key, values)) - {""}
    return bool(keys) and keys <= INDICATOR_VALUES.keys()


def _find_label_columns(table: Table, columns: dict[str, list[str]], args: LabelArguments) -> list[str]:
    """Find the one column of labels, or the several columns of tags. `columns` has the cells of all candidates."""
    if args.tag_columns:
        return [require_column(table, name, "--tag_columns") for name in args.tag_columns]
    if args.label_column:
        return [require_column(table, args.label_column, "--label_column")]
    partly_filled = []
    for name, values in columns.items():
        counts = Counter(map(label_key, filter(None, values)))
        if "" in values and counts.total() > len(counts):  # and some value is repeated, as notes and ids are not
            partly_filled.append(name)
    usual = [name for name in label_columns(table) if name in columns]
    marks = [name for name, values in columns.items() if _holds_marks(values)]
    usual_with_gaps = [name for name in usual if "" in columns[name] and any(columns[name])]
    if len(usual_with_gaps) == 1:
        return usual_with_gaps
    if not usual and len(marks) > 1 and set(partly_filled) <= set(marks):
        return marks
    with_gaps = [name for name, values in columns.items() if "" in values and any(values)]
    candidates = usual_with_gaps or partly_filled or usual or with_gaps
    if len(candidates) != 1:
        raise DataError(
            f"Cannot tell which column of {table.source} holds your labels. Fill in a few for each class, and name "
            f"their column with --label_column, from: {', '.join(map(repr, candidates or columns))}."
        )
    return candidates


def _corrections(columns: dict[str, list[str]], earlier: dict[str, str]) -> dict[int, str]:
    """Find the rows where the user has written over the model's label of an earlier round."""
    if not earlier:
        return {}
    corrections = {}
    rows = zip(*(columns[earlier[name]] for name in ("final_label", "label_source", "prediction")), strict=True)
    for row, (label, source, prediction) in enumerate(rows):
        if source == "model" and label and label != prediction:
            corrections[row] = label
    return corrections


def read_sheet(source: InputArguments, args: LabelArguments) -> Sheet:
    """Read the texts and labels. Several text columns are joined by line breaks."""
    table, rows = source.open_records()
    cells, texts = [], []
    for row_cells, fields in rows:
        cells.append(list(row_cells))
        texts.append("\n".join(filter(str.strip, fields)))
    columns = {name: [content_of(row[index]).strip() for row in cells] for index, name in enumerate(table.columns)}
    earlier = _earlier_columns(table)
    candidates = {name: own for name, own in columns.items() if name not in (*table.text_columns, *earlier.values())}
    names = _find_label_columns(table, candidates, args)
    if len(names) > 1:
        logger.info(f"Reading a tag from each of these columns: {', '.join(names[:40])}.")

    corrections = _corrections(columns, earlier)
    has_tag_columns = len(names) > 1 or bool(args.tag_columns)
    if has_tag_columns:
        labels = [
            marked_tags(table, row + 2, {name: columns[name][row] for name in names}) for row in range(len(cells))
        ]
        if lost := [row for row in corrections if not labels[row]]:
            raise DataError(
                f"{table.source}, row {lost[0] + 2}: final_label was changed. Mark the tags' columns instead."
            )
    else:
        labels = columns[names[0]]
        corrections = {row: label for row, label in corrections.items() if not labels[row]}
        for row, label in corrections.items():
            labels[row] = cells[row][table.columns.index(names[0])] = label

    tags = has_tag_columns or args.problem_type == MULTI_LABEL
    if args.problem_type == "auto" and not tags:
        tags = find_tags([label for label in dict.fromkeys(labels) if label]) is not None
    kept = [index for index, name in enumerate(table.columns) if name not in earlier.values()]
    types = table.types and [table.types[index] for index in kept]
    return Sheet(
        table=replace(table, columns=[table.columns[index] for index in kept], types=types),
        cells=[[row[index] for index in kept] for row in cells],
        texts=texts,
        labels=labels,
        tags=tags,
        earlier_columns=list(earlier.values()),
        label_column=None if has_tag_columns else names[0],
        corrections={} if has_tag_columns else corrections,
    )
