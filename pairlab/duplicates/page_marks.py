"""Mark the words in which some records differ, but not the spellings that the matcher takes for the same."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse, pairwise
from typing import NamedTuple

import regex

from pairlab.duplicates import fields
from pairlab.duplicates.cleaning import plain_words, readable
from pairlab.duplicates.numbers import MOST_CHARACTERS, UNITS, find_numbers
from pairlab.duplicates.records import Record

_WORD = regex.compile(r"(?V1)(\p{Han}|[[\p{L}\p{M}\p{N}]--\p{Han}]+)")
_PART = regex.compile(r"\d+|\D+")


class Piece(NamedTuple):
    """A word, or what stands between two. A word is marked unless all records of its group have it in that field."""

    text: str
    marked: bool


@lru_cache(2**16)
def _parts(word: str) -> frozenset[str]:
    """Split a word into its letters and digits, so that 128GB is 128 GB."""
    return frozenset(_PART.findall(plain_words(word)))


@lru_cache(2**16)
def _is_number(part: str) -> bool:
    return part.isdigit() or part in UNITS or bool(find_numbers(part).each)


def _are_one_value(texts: Sequence[str], kind: fields.Kind) -> bool:
    neighbours = pairwise(readable(text) for text in texts if fields.has_value(text))
    if kind == "amount":
        return all(fields.read_amount(one) == fields.read_amount(other) for one, other in neighbours)
    if kind == "date":
        return all(fields.date_agreement(*map(fields.read_date, pair)) == 1 for pair in neighbours)
    if kind == "identifier":
        return all(fields.identifier_agreement(*map(fields.read_identifier, pair)) == 1 for pair in neighbours)
    return all(plain_words(one).replace(" ", "") == plain_words(other).replace(" ", "") for one, other in neighbours)


def _differing_parts(texts: Sequence[str]) -> set[str]:
    """Find the parts of words that some texts lack. Numbers are left out if all have the same, however spelt."""
    texts = [readable(text) for text in texts if fields.has_value(text)]
    parts = [set().union(*map(_parts, _WORD.findall(text))) for text in texts]
    differing = set.union(*parts) - set.intersection(*parts)
    if max(map(len, texts)) > MOST_CHARACTERS:  # beyond which numbers are not read
        return differing
    found = list(map(find_numbers, texts))
    if found[0].each and not any(one.missing_in(other.spellings) for one in found for other in found):
        return set(filterfalse(_is_number, differing))
    return differing


def marked_words(texts: Sequence[str], kind: fields.Kind, longest: int) -> list[list[Piece]]:
    """Split the start of the texts that some records have in one field. An empty one marks nothing in the others."""
    texts = [text[:longest] + "…" if len(text) > longest else text for text in texts]
    differing = set() if _are_one_value(texts, kind) else _differing_parts(texts)
    marked = []
    for text in texts:
        own = []
        for place, piece in enumerate(_WORD.split(text)):
            is_word = place % 2 == 1
            own.append(Piece(piece, is_word and not differing.isdisjoint(_parts(piece))))
        marked.append(own)
    return marked


def marked_fields(
    records: Sequence[Record], compared: Sequence[fields.Field], longest: int
) -> Iterator[list[list[Piece]]]:
    """Yield the `marked_words` of each column of some records."""
    kinds = {field.places[0]: field.kind for field in compared}
    for place, texts in enumerate(zip(*(record.fields for record in records), strict=True)):
        yield marked_words(texts, kinds.get(place, "name"), longest)
