"""Prepare records for comparing: read each field as its kind, and weigh its terms by how rare they are."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from data_utils.tfidf import document_frequencies
from pairlab.duplicates.cleaning import plain_words, readable
from pairlab.duplicates.compact import CompactTerms, CompactVectors, Vectors
from pairlab.duplicates.fields import TEXT_KINDS, Field, read_amount, read_date, read_identifier
from pairlab.duplicates.numbers import find_codes, find_numbers
from pairlab.duplicates.records import Record, has_value
from pairlab.duplicates.terms import BUCKETS, find_terms, to_unit_length

Codes = tuple[str, ...]

UNSEEN_RECORDS = 20  # are counted too, or in a small file two records would make a term common
RARITY_POWER = 1.5  # so that boilerplate counts for little
# In the terms of the whole record, a field's mass is cut to this. One term that only two records have has a mass of 1.
MOST_MASS = {"title": 180, "identifier": 6, "other": 60}
DETAIL_WEIGHT = 0.6
VECTOR_WEIGHT = 0.85  # in the similarity of very short prose
WEIGHT_CHARACTERS = 180  # the vector of a longer text tells more of its topic and less of its details, and weighs less
VECTOR_WEIGHT_OF_NAMES = 0.15
WEIGHED_RECORDS = 2000  # at once

READERS: dict[str, Callable[[str], Any]] = {
    "prose": find_numbers,
    "name": find_numbers,
    "identifier": read_identifier,
    "amount": read_amount,
    "date": read_date,
}


@dataclass
class Column:
    """One field of all records.

    Attributes:
        field: Its name and kind.
        texts: The `readable` cells.
        words: Their `plain_words`.
        value: Reads a row's cell as its kind. Of a text, that is its numbers.
        terms: Marks of its terms and, once they are weighed, weights of length 1.
        rarity: For each cell, 1 if at most two records have its words, and near 0 if all have.
        mass: The sum of each cell's squared weights before that: how much it says.
    """

    field: Field
    texts: list[str]
    words: list[str]
    value: Callable[[int], Any]
    terms: csr_array
    rarity: np.ndarray
    mass: np.ndarray


@dataclass
class Rarity:
    """How many of `size` records have each term, each code and, in each field, each value."""

    terms: np.ndarray
    codes: Counter[str]
    values: list[Counter[str]]
    size: int

    def weights(self, terms: np.ndarray) -> np.ndarray:
        """Weigh terms by their inverse frequency, such that one of two records has the weight 1."""
        size = self.size + UNSEEN_RECORDS
        inverse = np.log(size / (1 + self.terms[terms]), dtype=np.float32) + 1
        return (inverse / np.float32(np.log(size / 3) + 1)) ** RARITY_POWER

    def of_values(self, place: int, words: Sequence[str]) -> np.ndarray:
        counts = np.array([self.values[place][own] for own in words], np.float32).clip(min=2)
        return 1 - np.log(counts / 2) / np.float32(np.log((self.size + UNSEEN_RECORDS) / 2))


@dataclass
class Profiles:
    """Records as they are compared.

    Attributes:
        columns: The title, and then the details.
        vectors: Of length 1, or 0 where the encoder cannot read the record.
        vector_weights: The weight of the vectors in the record's similarities. The terms have the rest.
        terms: Those of the whole record, of length 1. Beside `CompactVectors`, one field's are `CompactTerms`.
        codes: Those of each title.
        rarity: What the terms are weighed by.
        parts: The part that each record belongs to.
        own: For each record, the archive's record that it is, and that is no neighbour of it; or -1.
    """

    columns: list[Column]
    vectors: Vectors
    vector_weights: np.ndarray
    terms: csr_array
    codes: list[Codes]
    rarity: Rarity
    parts: np.ndarray
    own: np.ndarray


def _read_column(records: Sequence[Record], field: Field) -> Column:
    cells = (" ".join(filter(has_value, (record.fields[place] for place in field.places))) for record in records)
    texts = list(map(readable, cells))

    values: list[Any] = [None] * len(texts)
    distinct: dict[Any, Any] = {}  # many rows have one value, which is held once

    def value(row: int) -> Any:
        if values[row] is None:
            read = READERS[field.kind](texts[row])
            values[row] = distinct.setdefault(read, read)
        return values[row]

    if field.kind in TEXT_KINDS:
        words = list(map(plain_words, texts))
    elif field.kind == "identifier":
        words = list(map(value, range(len(texts))))
    elif field.kind == "date":
        words = ["".join(value(row)[:1]).replace("-", "") for row in range(len(texts))]
    else:
        words = [""] * len(texts)
    return Column(field, texts, words, value, find_terms(words), np.empty(0), np.empty(0))


def _count(tables: Sequence[list[Column]], codes: Sequence[list[Codes]]) -> Rarity:
    terms = sum(document_frequencies(sum((one.terms for one in own[1:]), own[0].terms)) for own in tables)
    code_counts = Counter(chain.from_iterable(chain.from_iterable(codes)))
    values = [Counter(words for column in own for words in column.words if words) for own in zip(*tables, strict=True)]
    return Rarity(np.asarray(terms), code_counts, values, sum(map(len, codes)))


def _weigh(marks: csr_array, rarity: Rarity) -> tuple[csr_array, np.ndarray]:
    """Give each row's terms weights of length 1, with no large array beside the result. Also returns the rows' mass."""
    weights, mass = np.empty(marks.nnz, np.float32), np.empty(marks.shape[0], np.float32)
    for start in range(0, len(mass), WEIGHED_RECORDS):
        rows = slice(start, start + WEIGHED_RECORDS)
        block = marks[rows]
        block.data = rarity.weights(block.indices)
        mass[rows] = to_unit_length(block)
        weights[marks.indptr[start] :][: block.nnz] = block.data
    return csr_array((weights, marks.indices, marks.indptr), marks.shape), mass


def _weigh_compactly(marks: csr_array, rarity: Rarity) -> tuple[CompactTerms, np.ndarray]:
    """Do as `_weigh`, in half the memory."""
    terms = CompactTerms(marks, rarity.weights(np.arange(BUCKETS)))
    starts = range(0, marks.shape[0], WEIGHED_RECORDS)
    return terms, np.concatenate([terms.weighed(slice(start, start + WEIGHED_RECORDS))[1] for start in starts])


def _whole_terms(columns: Sequence[Column]) -> csr_array:
    """Join the fields' terms, so that a word may stand in another field, and no detail outweighs the title."""
    title, *details = columns
    if not details:
        return title.terms
    lengths = [np.sqrt(title.mass.clip(max=MOST_MASS["title"]))]
    for column in details:
        mass = column.mass.clip(max=MOST_MASS.get(column.field.kind, MOST_MASS["other"]))
        lengths.append(DETAIL_WEIGHT * np.sqrt(np.minimum(mass, 1.4 * title.mass.clip(min=10))))
    scaled = (diags_array(length) @ column.terms for length, column in zip(lengths, columns, strict=True))
    whole = csr_array(reduce(lambda one, other: one.maximum(other), scaled))
    whole.sort_indices()
    to_unit_length(whole)
    return whole


def _profiles(
    records: Sequence[Record], vectors: Vectors, columns: list[Column], codes: list[Codes], rarity: Rarity
) -> Profiles:
    weigh = _weigh_compactly if isinstance(vectors, CompactVectors) and len(columns) == 1 else _weigh
    for place, column in enumerate(columns):
        column.rarity = rarity.of_values(place, column.words)
        column.terms, column.mass = weigh(column.terms, rarity)
    weights: np.ndarray = np.full(len(records), VECTOR_WEIGHT_OF_NAMES, np.float32)
    if columns[0].field.kind == "prose":
        lengths = np.array([sum(map(len, record.fields)) for record in records], np.float32)
        weights = VECTOR_WEIGHT / np.sqrt(1 + lengths / WEIGHT_CHARACTERS)
    return Profiles(
        columns=columns,
        vectors=vectors,
        vector_weights=weights * vectors.any(1),
        terms=_whole_terms(columns),
        codes=codes,
        rarity=rarity,
        parts=np.array([record.part for record in records], object),
        own=np.full(len(records), -1),
    )


def profile_tables(
    tables: Sequence[tuple[Sequence[Record], Vectors]], fields: Sequence[Field], rarity: Rarity | None = None
) -> list[Profiles]:
    """Prepare the records and vectors of some tables. Without a `rarity`, terms are counted in all of them."""
    columns = [[_read_column(records, field) for field in fields] for records, _ in tables]
    codes = [list(map(find_codes, title.words)) for title, *_ in columns]
    rarity = rarity or _count(columns, codes)
    return [_profiles(*table, columns[place], codes[place], rarity) for place, table in enumerate(tables)]
