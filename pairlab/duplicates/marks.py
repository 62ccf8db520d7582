"""What an index derives from each record to search it: its terms, and digests of its texts. They hold no text."""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pairlab.duplicates.fields import Field
from pairlab.duplicates.identity import Entry
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import Record

# If this text's marks change with a release, an index's marks are made again. Extend it where they would not.
PROBE = "Café &amp; <b>BAR</b> KX-TG93, 1,000 GB on 5 March 2024: +49 30 5550143. 打印机 isn't List<String>! " * 5
HEAD = np.dtype([(name, "<i8") for name in ("number", "revision", "key", "part", "id", "content")])
CODES = "codes"  # the kind of digest that is no field's


class Marks(NamedTuple):
    """One record, as the bytes of three arrays.

    Attributes:
        head: One `HEAD`. The `key` is 0 if the record has no text.
        counted: A digest of each code and of each field's value, in 64 bits.
        terms: Its terms, in 32 bits.
    """

    head: bytes
    counted: bytes
    terms: bytes

    def checksum(self, vector: bytes, recipe: int) -> int:
        """Tie the marks to the record's vector and to the way in which they were made."""
        return zlib.crc32(b"".join((*self, vector)), recipe)


def digest(*texts: str) -> int:
    """Turn some texts into a number of 64 bits."""
    return int.from_bytes(hashlib.blake2b(json.dumps(texts).encode(), digest_size=8).digest(), signed=True)


def mark(entries: Sequence[Entry], records: Sequence[Record], fields: Sequence[Field]) -> Iterator[Marks]:
    """Yield the marks of each record."""
    (profiles,) = profile_tables([(records, np.zeros((len(records), 1), np.float32))], fields)
    terms = np.split(profiles.terms.indices.astype("<i4"), profiles.terms.indptr[1:-1])
    for row, (entry, record) in enumerate(zip(entries, records, strict=True)):
        key = digest(*record.key) if record.title else 0
        head = (entry.number, entry.revision, key, digest(record.part), digest(entry.id), digest(entry.content))
        counted = [digest(CODES, code) for code in profiles.codes[row]]
        for place, column in enumerate(profiles.columns):
            if column.words[row]:
                counted.append(digest(str(place), column.words[row]))
        yield Marks(np.array(head, HEAD).tobytes(), np.array(counted, "<i8").tobytes(), terms[row].tobytes())


@cache
def _recipe(fields_as_json: str) -> int:
    fields = [Field(*own) for own in json.loads(fields_as_json)]
    width = 1 + max((place for field in fields for place in field.places), default=0)
    (marks,) = mark([Entry(1, "id", True, "content", "", 1)], [Record("id", (PROBE,) * width)], fields)
    return marks.checksum(fields_as_json.encode(), 0)


def recipe_of(fields: Sequence[Field]) -> int:
    """Return a number that changes with the fields, and with the code that makes marks."""
    return _recipe(json.dumps(fields))
