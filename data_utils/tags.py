"""Read tags: several labels for one row, from a list, from one cell with separators, or from a column for each."""

import ast
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from .columns import INDICATOR_VALUES, indicator_columns, indicator_key, label_columns, require_column
from .errors import DataError
from .formats.cells import content_of
from .formats.tables import Table
from .labels import TAG_SEPARATOR, class_names, label_key
from .rows import Row

logger = logging.getLogger(__name__)

MULTI_LABEL = "multi_label_classification"  # transformers' name for this problem type
TAG_COLUMN = "labels"


def split_tags(cell: str) -> list[str]:
    """Split a cell into its tags: `a; b`, or a list as JSON or pandas writes it. `[]` has none."""
    parts: Sequence[object] = TAG_SEPARATOR.split(cell)
    if cell.startswith("[") and cell.endswith("]"):
        try:
            parts = ast.literal_eval(cell.replace("' '", "', '"))  # NumPy prints a list without commas
        except (ValueError, SyntaxError):
            parts = TAG_SEPARATOR.split(cell[1:-1])
    return [str(part).strip() for part in parts if str(part).strip()]


def join_tags(tags: Sequence[str]) -> str:
    """Write tags as one cell that `split_tags` reads back."""
    if not tags or any(map(TAG_SEPARATOR.search, tags)):
        return json.dumps(list(tags), ensure_ascii=False)
    return "; ".join(tags)


def find_tag_columns(table: Table, named: Sequence[str] | None, label_column: str | None) -> list[str]:
    """Return the columns that each stand for a tag: those `named`, or without a label column all that hold marks."""
    if named:
        return [require_column(table, name, "--tag_columns") for name in named]
    if label_column or label_columns(table):
        return []
    return indicator_columns(table)


def marked_tags(table: Table, line: int, cells: Mapping[str, str]) -> str:
    """Turn a row's cell for each tag into one cell of tags. It is empty if all of them are: the row is unlabelled."""
    tags = []
    for name, cell in cells.items():
        key = indicator_key(content_of(cell))
        if key and key not in INDICATOR_VALUES:
            raise DataError(f"{table.source}, line {line}: {cell!r} under {name!r} is no mark. Write 1 or 0.")
        if INDICATOR_VALUES.get(key):
            tags.append(name)
    if not any(content_of(cell).strip() for cell in cells.values()):
        return ""
    return json.dumps(tags, ensure_ascii=False)


def merge_tag_columns(table: Table, names: Sequence[str]) -> Table:
    """Replace a column for each tag by one column of tags. A table without any of them stays as it is."""
    if not set(names) & set(table.columns):
        return table
    tag_indices = {name: table.columns.index(require_column(table, name, "--tag_columns")) for name in names}
    others = [index for index, name in enumerate(table.columns) if name not in (*names, TAG_COLUMN)]

    def records() -> Iterable[tuple[int, list[str]]]:
        for line, cells in table.records:
            tags = marked_tags(table, line, {name: cells[index] for name, index in tag_indices.items()})
            yield line, [*(cells[index] for index in others), tags]

    columns = [*(table.columns[index] for index in others), TAG_COLUMN]
    return replace(table, columns=columns, records=iter(records()), types=None, header_is_certain=True)


def apply_tags(splits: Mapping[str, Sequence[Row]]) -> list[str]:
    """Replace each label cell by a sorted list of tags, in their commonest spelling. Returns all tags."""
    labelled = [row for rows in splits.values() for row in rows if row["label"] is not None]
    parts = [split_tags(str(row["label"])) for row in labelled]
    names = class_names(tag for tags in parts for tag in tags)
    spelling = {label_key(name): name for name in names}
    for row, tags in zip(labelled, parts, strict=True):
        row["label"] = sorted({spelling[label_key(tag)] for tag in tags})

    if "train" in splits:
        if len(names) < 2:
            raise DataError(f"Tags need at least two names, and the data has {len(names)}. Leave out --problem_type.")
        trained = {tag for row in splits["train"] for tag in row["label"]}
        if unseen := [name for name in names if name not in trained]:
            logger.warning(f"No training row has these tags, so they cannot be learnt: {', '.join(unseen[:20])}.")
    return names
