"""Rows, the form in which every script sees its data: reading, filtering, sampling and splitting them."""

import hashlib
import json
import logging
import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, TypedDict, TypeVar

import regex

from .columns import Columns, first_column, label_column, require_column
from .errors import DataError
from .formats.cells import content_of
from .formats.headers import ID_NAMES, is_blank
from .formats.tables import Table
from .text_columns import choose_text_columns, row_texts

logger = logging.getLogger(__name__)
Item = TypeVar("Item")

_SPECIAL_DIGITS = regex.compile(r"(\p{No})")


class Row(TypedDict):
    """One example."""

    id: str
    texts: tuple[str, ...]
    label: Any  # a class name, a score, a sorted list of tags, or None where the file has none
    line: int
    rank: NotRequired[int]  # below a blank row, where ids are row numbers: its number among those that are not blank
    language: NotRequired[str]
    seed: NotRequired[int]  # set during training; differs for each row and epoch


def has_all_texts(texts: Iterable[str]) -> bool:
    """True if none of a row's texts is blank."""
    return all(map(str.strip, texts))


def normalize_text(text: str) -> str:
    """Fold the case and the spacing of a text, for comparing it with others."""
    return " ".join(text.casefold().split())


def copy_key(text: str) -> str:
    """Fold case, spacing and the forms of characters, such as full width. Digits stay as they are: 10² is not 102."""
    if not text.isascii():
        pieces = _SPECIAL_DIGITS.split(text)
        pieces[::2] = [unicodedata.normalize("NFKC", piece) for piece in pieces[::2]]
        text = "".join(pieces)
    return normalize_text(text)


def resolve_columns(
    table: Table, given: Columns, count: int, need_label: bool, like: Table | None = None, every: bool = True
) -> Columns:
    """Find the columns that `given` leaves open. `count`, `like` and `every` are as for `choose_text_columns`."""
    label = label_column(table, given, need_label)
    identifier = require_column(table, given.id, "--id_column") if given.id else first_column(table, ID_NAMES)
    skip = [name for name in (label, identifier) if name]
    return Columns(choose_text_columns(table, given.texts, count, like, skip, every), label, identifier)


def read_rows(table: Table, columns: Columns, strict_ids: bool = False, count: int | None = None) -> list[Row]:
    """Read the rows that are not blank. Unless the id column is filled and unique, ids number all rows from 0.

    Args:
        table: The table.
        columns: The columns to read.
        strict_ids: Refuse ids that are empty or repeated.
        count: With 1, several text columns are joined.
    """
    text_indices = [table.columns.index(name) for name in columns.texts or ()]
    label_index = None if columns.label is None else table.columns.index(columns.label)
    id_index = None if columns.id is None else table.columns.index(columns.id)
    rows = []
    numbers = []
    for number, (line, cells) in enumerate(table.records):
        if is_blank(cells):
            continue
        numbers.append(number)
        texts = row_texts([content_of(cells[index]) for index in text_indices], count)
        row = Row(id="", texts=texts, label=None, line=line)
        if id_index is not None:
            row["id"] = content_of(cells[id_index]).strip()
        if label_index is not None:
            row["label"] = content_of(cells[label_index]).strip() or None
        rows.append(row)
    if not rows:
        raise DataError(f"{table.source} has no rows. Add rows, or name another file.")

    ids = {row["id"] for row in rows} - {""}
    if len(ids) == len(rows):
        return rows
    if strict_ids:
        raise DataError(f"{table.source}: ids in {columns.id!r} are empty or repeated. Choose another --id_column.")
    if id_index is not None:
        logger.warning(f"{table.source}: ids in {columns.id!r} are empty or repeated, so rows are numbered from 0.")
    for rank, (row, number) in enumerate(zip(rows, numbers, strict=True)):
        row["id"] = str(number)
        if rank != number:
            row["rank"] = rank
    return rows


def trainable(rows: Sequence[Row], source: str) -> tuple[list[Row], dict[str, list[int]]]:
    """Return the rows that have texts and a label, and the line numbers of the others by reason."""
    kept: list[Row] = []
    skipped = defaultdict(list)
    for row in rows:
        if not has_all_texts(row["texts"]):
            skipped["empty text"].append(row["line"])
        elif row["label"] is None:
            skipped["no label"].append(row["line"])
        else:
            kept.append(row)
    for reason, lines in skipped.items():
        shown = ", ".join(map(str, lines[:5]))
        if len(lines) > 5:
            shown += ", ..."
        logger.warning(f"{source}: skipping {len(lines)} of {len(rows)} rows with {reason} (line {shown}).")
    if not kept:
        raise DataError(f"{source} has no row with both text and a label. Check --text_columns and --label_column.")
    return kept, dict(skipped)


def sample(items: list[Item], size: int | None, seed: int) -> list[Item]:
    """Draw a seeded sample of `size` items, and keep their order. With None, keep all."""
    if size is None or size >= len(items):
        return items
    indices = random.Random(seed).sample(range(len(items)), size)
    return [items[index] for index in sorted(indices)]


def _split_groups(
    rows: Sequence[Row], groups: Sequence[tuple[str, ...]], fraction: float, seed: int, by_class: bool
) -> tuple[list[Row], list[Row]]:
    """Hold out `fraction` of the groups. `groups` has the group of each row."""
    group_labels = {group: row["label"] for group, row in zip(groups, rows, strict=True)}
    strata = defaultdict(list)
    for group, label in group_labels.items():
        strata[label if by_class else None].append(group)
    held_out: set[tuple[str, ...]] = set()
    for members in strata.values():
        size = max(1, round(fraction * len(members)))
        held_out.update(sample(members, min(size, len(members) - 1), seed))

    train = []
    validation = []
    for group, row in zip(groups, rows, strict=True):
        if group in held_out:
            validation.append(row)
        else:
            train.append(row)
    return train, validation


def hold_out(
    rows: Sequence[Row], fraction: float, seed: int, by_class: bool, group_reversed: bool = True
) -> tuple[list[Row], list[Row]]:
    """Split rows into a training and a validation part. Rows with the same texts stay on one side.

    Args:
        rows: The rows.
        fraction: How much to hold out.
        seed: The seed of the draw.
        by_class: Stratify by label. Each class keeps a row to train on.
        group_reversed: Also keep (a, b) and (b, a) on one side.
    """
    texts = [row["texts"] for row in rows]
    train, validation = _split_groups(rows, texts, fraction, seed, by_class)
    reversed_validation = {row["texts"][::-1] for row in validation}
    # Draw again only if this split leaks: stored runs are identified by their splits, which must stay as they are.
    if group_reversed and any(row["texts"] in reversed_validation for row in train):
        logger.info("Some pairs occur in both orders, and are held out together (--group_reversed_pairs).")
        unordered = [tuple(sorted(pair)) for pair in texts]
        return _split_groups(rows, unordered, fraction, seed, by_class)
    return train, validation


def fingerprint(rows: Iterable[Row]) -> str:
    """Hash the ids, texts and labels of rows. The format of their file, and blank rows in it, do not matter."""
    digest = hashlib.sha256()
    for row in rows:
        digest.update(json.dumps([str(row.get("rank", row["id"])), row["texts"], row["label"]]).encode())
    return digest.hexdigest()[:32]
