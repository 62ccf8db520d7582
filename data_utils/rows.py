"""Rows: the form in which every script sees its data."""

import hashlib
import json
import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict, TypeVar

from .columns import Columns
from .errors import DataError
from .formats.tables import Table

logger = logging.getLogger(__name__)
Item = TypeVar("Item")


class Row(TypedDict):
    id: str
    texts: tuple[str, ...]
    label: str | float | None  # a class name, a score, or None where the file has none
    line: int
    language: NotRequired[str]
    seed: NotRequired[int]  # set during training; differs for each row and epoch


def read_rows(table: Table, columns: Columns, strict_ids: bool = False) -> list[Row]:
    """Every row of `table`. Rows are numbered from 0 unless the id column is filled and unique."""
    texts = [table.columns.index(name) for name in columns.texts or ()]
    label, identifier = (None if name is None else table.columns.index(name) for name in (columns.label, columns.id))
    rows = [
        Row(
            id="" if identifier is None else cells[identifier].strip(),
            texts=tuple(cells[index] for index in texts),
            label=None if label is None else cells[label].strip() or None,
            line=line,
        )
        for line, cells in table.records
    ]
    if not rows:
        raise DataError(f"{table.source} has no rows. Add rows, or name another file.")
    if len({row["id"] for row in rows} - {""}) < len(rows):
        if strict_ids:
            raise DataError(f"{table.source}: ids in {columns.id!r} are empty or repeated. Choose another --id_column.")
        if identifier is not None:
            logger.warning(f"{table.source}: ids in {columns.id!r} are empty or repeated, so rows are numbered from 0.")
        for number, row in enumerate(rows):
            row["id"] = str(number)
    return rows


def trainable(rows: Sequence[Row], source: str) -> tuple[list[Row], dict[str, list[int]]]:
    """The rows to train on, and the line numbers of the others by reason."""
    kept: list[Row] = []
    skipped = defaultdict(list)
    for row in rows:
        if not all(text.strip() for text in row["texts"]):
            skipped["empty text"].append(row["line"])
        elif row["label"] is None:
            skipped["no label"].append(row["line"])
        else:
            kept.append(row)
    for reason, lines in skipped.items():
        shown = ", ".join(map(str, lines[:5])) + (", ..." if len(lines) > 5 else "")
        logger.warning(f"{source}: skipping {len(lines)} of {len(rows)} rows with {reason} (line {shown}).")
    if not kept:
        raise DataError(f"{source} has no row with both text and a label. Check --text_columns and --label_column.")
    return kept, dict(skipped)


def sample(items: list[Item], size: int | None, seed: int) -> list[Item]:
    """A seeded sample, in the original order."""
    if size is None or size >= len(items):
        return items
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), size))]


def hold_out(rows: Sequence[Row], fraction: float, seed: int, by_class: bool) -> tuple[list[Row], list[Row]]:
    """Split off `fraction` of the rows. Repeated texts stay on one side, and each class keeps a row to train on."""
    classes = defaultdict(list)
    for texts, label in {row["texts"]: row["label"] for row in rows}.items():
        classes[label if by_class else None].append(texts)
    held: set[tuple[str, ...]] = set()
    for members in classes.values():
        held.update(sample(members, min(max(1, round(fraction * len(members))), len(members) - 1), seed))
    return [row for row in rows if row["texts"] not in held], [row for row in rows if row["texts"] in held]


def fingerprint(rows: Iterable[Row]) -> str:
    """A hash of ids, texts and labels, whatever form the file had."""
    digest = hashlib.sha256()
    for row in rows:
        digest.update(json.dumps([row["id"], row["texts"], row["label"]]).encode())
    return digest.hexdigest()[:32]
