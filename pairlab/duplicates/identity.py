"""Tell which rows of a table are in an index already, which are new, and which replace a record."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pairlab.duplicates.records import RecordTable


class Entry(NamedTuple):
    """What an index knows a record by.

    Attributes:
        number: Its row in the table that the index was built from, or else a higher number that no other has had.
        id: Its id. Only ids that the user has named are unique.
        has_id: False if the id was made from the number.
        content: The digest of its part and texts.
        batch: The `batch_name` of the table that it came with, before that table grew.
        revision: The change that stored it.
    """

    number: int
    id: str
    has_id: bool
    content: str
    batch: str
    revision: int


@dataclass
class Placement:
    """How a table stands to an index. Rows count from 0.

    Attributes:
        own: For each row that is in the index, the records that are that row, as it is or as it was.
        unchanged: For each row that is stored as it is, its record.
        to_store: The rows that are new or that replace a record.
        replaced: For each row that replaces any, those records.
        batches: The batches that the table holds, the largest first.
    """

    own: dict[int, list[Entry]]
    unchanged: dict[int, Entry]
    to_store: list[int]
    replaced: dict[int, list[Entry]]
    batches: list[str]


def batch_name(table: RecordTable) -> str:
    """Name a table by its contents, whatever their order."""
    return hashlib.blake2b("".join(sorted(set(table.contents))).encode(), digest_size=8).hexdigest()


def entries_by_id(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group the records that came with an id."""
    by_id = defaultdict(list)
    for entry in entries:
        if entry.has_id:
            by_id[entry.id].append(entry)
    return dict(by_id)


def _same_id_and_content(table: RecordTable, by_id: Mapping[str, list[Entry]]) -> dict[int, Entry]:
    ids = {record.id for record in table.records} & by_id.keys()
    unclaimed = {(entry.id, entry.content): entry for identifier in ids for entry in by_id[identifier]}
    same = {}
    for row, (record, content) in enumerate(zip(table.records, table.contents, strict=True)):
        if record.has_id and (entry := unclaimed.pop((record.id, content), None)):
            same[row] = entry
    if table.id_kind != "counter":
        return same
    # If few rows agree with other tables, the counter has started again: they are copies in the same place.
    name = batch_name(table)
    from_this_table = {row: entry for row, entry in same.items() if entry.batch == name}
    return same if 2 * (len(same) - len(from_this_table)) > len(table.records) else from_this_table


def own_by_id(table: RecordTable, by_id: Mapping[str, list[Entry]]) -> dict[int, list[Entry]]:
    """Find the records that each row is by its id. Where ids may recur, the content must agree too."""
    if table.id_kind not in ("named", "found"):
        return {row: [entry] for row, entry in _same_id_and_content(table, by_id).items()}
    return {row: by_id[record.id] for row, record in enumerate(table.records) if record.has_id and record.id in by_id}


def _same_content(table: RecordTable, entries: Sequence[Entry], taken: Mapping[int, Entry]) -> dict[int, Entry]:
    """Pair the other rows with records of their content, unless both have ids that tell them apart."""
    claimed = set(taken.values())
    with_id: dict[str, list[Entry]] = defaultdict(list)
    without_id: dict[str, list[Entry]] = defaultdict(list)
    for entry in reversed(entries):
        if entry not in claimed:
            unclaimed = with_id if entry.has_id else without_id
            unclaimed[entry.content].append(entry)
    same = {}
    for row, (record, content) in enumerate(zip(table.records, table.contents, strict=True)):
        candidates = without_id.get(content)
        if not candidates and (not record.has_id or table.id_kind == "counter"):
            candidates = with_id.get(content)
        if candidates and row not in taken:
            same[row] = candidates.pop()
    return same


def _held_batches(table: RecordTable, found: Iterable[Entry], sizes: Mapping[str, int]) -> list[str]:
    """List the batches that are this table, or of which it has several records and over half."""
    name = batch_name(table)
    counts = Counter(entry.batch for entry in found).most_common()
    return [batch for batch, count in counts if batch == name or (count > 1 and 2 * count > sizes[batch])]


def place(table: RecordTable, entries: Sequence[Entry], batch_sizes: Mapping[str, int]) -> Placement:
    """Compare a table with an index.

    A row without an id that has a record's content is not stored again. It is that record if the table holds most of
    the record's batch, as a file does that was sorted or has grown. Otherwise it is a duplicate of the record.

    Args:
        table: The table.
        entries: At least those records that share an id or a content with it, by their numbers.
        batch_sizes: The number of records in each of their batches.
    """
    by_id = entries_by_id(entries)
    unchanged = _same_id_and_content(table, by_id)
    by_content = _same_content(table, entries, unchanged)
    batches = _held_batches(table, [*unchanged.values(), *by_content.values()], batch_sizes)
    held = set(batches)
    unchanged |= {row: entry for row, entry in by_content.items() if entry.batch in held}
    own = {row: [entry] for row, entry in unchanged.items()} | own_by_id(table, by_id)

    to_store, replaced = [], {}
    seen_contents = {entry.content for entry in entries}
    seen_rows = {(entry.id, entry.content) for entry in entries if entry.has_id}
    for row, (record, content) in enumerate(zip(table.records, table.contents, strict=True)):
        if table.id_kind == "named" and row in own:
            if [(entry.id, entry.has_id, entry.content) for entry in own[row]] != [(record.id, True, content)]:
                replaced[row] = own[row]
                to_store.append(row)
        elif row not in unchanged:
            is_new = (record.id, content) not in seen_rows if record.has_id else content not in seen_contents
            if is_new and (record.has_id or record.title):
                to_store.append(row)
        seen_contents.add(content)
        seen_rows.add((record.id, content))
    return Placement(own, unchanged, to_store, replaced, batches)
