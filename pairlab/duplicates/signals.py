"""Measure pairs of records: how far each field agrees, whether numbers differ, and their lead over rivals."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from pairlab.duplicates import fields
from pairlab.duplicates.cleaning import symbols
from pairlab.duplicates.numbers import MOST_CHARACTERS, find_numbers
from pairlab.duplicates.profiles import Column, Profiles
from pairlab.duplicates.sibling_signals import sibling_signals
from pairlab.duplicates.wording import other_words

Signals = Mapping[str, np.ndarray]

PAIR_BLOCK = 20_000
SEARCHED_CHARACTERS = 600  # of each field, for the other record's codes
LONG_CODE = 8  # characters
FEWEST_SAME_WORDS = 0.6  # of the words beside the numbers, for two texts to be of one series
LEAST_OVERLAP = 0.2  # of texts that may differ in a word only
SAME_TERMS = 0.999  # the lexical cosine of texts that may have the same words
LEAST_RIVAL = 0.3  # the likeness that a rival has at least, also where there is none
LARGEST_LEAD = 0.2


def similarities(
    ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray, unrelated_cosine: float
) -> dict[str, np.ndarray]:
    """Compare whole records.

    Returns:
        The `cosine` of the vectors; the same as `meaning`, on a scale that begins at the cosine of unrelated texts;
        the `lexical` cosine, which also stands in for the meaning of an unreadable text; and a blend, `similarity`.
    """
    cosine = np.einsum("pd,pd->p", ours.vectors[first], theirs.vectors[second]).clip(max=1)
    lexical = ours.terms[first].multiply(theirs.terms[second]).sum(1)
    one, other = ours.vector_weights[first], theirs.vector_weights[second]
    meaning = np.where(one * other > 0, (cosine - unrelated_cosine) / (1 - unrelated_cosine), lexical)
    similarity = lexical + (one + other) / 2 * (meaning - lexical)
    return {"cosine": cosine, "meaning": meaning, "lexical": lexical, "similarity": similarity}


class Overlap(NamedTuple):
    """Of two cells' terms: the `cosine`, the `contained` share of the smaller, and the mass of the `smaller`."""

    cosine: np.ndarray
    contained: np.ndarray
    smaller: np.ndarray


def _overlap(ours: Column, theirs: Column, first: np.ndarray, second: np.ndarray, cosine: np.ndarray | None) -> Overlap:
    if cosine is None:
        cosine = ours.terms[first].multiply(theirs.terms[second]).sum(1)
    smaller, larger = np.sort([ours.mass[first], theirs.mass[second]], axis=0)
    if_filled = np.where(smaller > 0, smaller, np.nan)
    return Overlap(np.where(smaller > 0, cosine, np.nan), (cosine * np.sqrt(larger / if_filled)).clip(max=1), smaller)


def _value_agreement(ours: Column, theirs: Column, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    one, other = list(map(ours.value, first.tolist())), list(map(theirs.value, second.tolist()))
    if ours.field.kind == "amount":
        return fields.amount_agreement(np.array(one), np.array(other))
    compare = fields.date_agreement if ours.field.kind == "date" else fields.identifier_agreement
    return np.array(list(map(compare, one, other)))


def _with_numbers(column: Column, rows: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(rows, return_inverse=True)
    return np.array([bool(column.value(row).each) for row in distinct.tolist()], bool)[places]


def _number_signals(
    ours: Profiles, theirs: Profiles, place: int, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compare the numbers in one field of text. A number counts as found in any text or identifier of the other record.

    Returns:
        Their agreement: 1 if they are the same, 0.75 if one text has more, and below 0.5 if each has one that the other
        lacks. And for such a conflict, from 0 to 1, how far the texts are the same otherwise, as those of a series are.
    """

    @cache
    def spellings(is_ours: bool, row: int) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        for column in (ours if is_ours else theirs).columns:
            if column.field.kind in fields.TEXT_KINDS:
                found |= column.value(row).spellings
            elif column.field.kind == "identifier":
                found |= find_numbers(column.texts[row]).spellings
        return found

    left, right = ours.columns[place], theirs.columns[place]
    agreement, series = np.full(len(first), np.nan), np.zeros(len(first))
    both = np.flatnonzero(_with_numbers(left, first) & _with_numbers(right, second))
    for pair, one, other in zip(both.tolist(), first[both].tolist(), second[both].tolist(), strict=True):
        numbers = left.value(one), right.value(other)
        missing = numbers[0].missing_in(spellings(False, other)), numbers[1].missing_in(spellings(True, one))
        if not all(missing):
            agreement[pair] = 0.75 if any(missing) else 1
            continue
        agreement[pair] = 0.499 * (1 - min(missing[0] / len(numbers[0].each), missing[1] / len(numbers[1].each)))
        words = set(left.words[one][:MOST_CHARACTERS].split()), set(right.words[other][:MOST_CHARACTERS].split())
        others = min(len(words[0]) - missing[0], len(words[1]) - missing[1])
        series[pair] = len(words[0] & words[1]) / others if others > 0 else len(words[0]) == len(words[1])
    return agreement, ((series - FEWEST_SAME_WORDS) / (1 - FEWEST_SAME_WORDS)).clip(0, 1)


def _other_words(ours: Column, theirs: Column, first: np.ndarray, second: np.ndarray, cosine: np.ndarray) -> np.ndarray:
    """Return the share of `other_words` in each pair."""
    shares = np.zeros(len(first))
    for pair in np.flatnonzero(cosine > LEAST_OVERLAP).tolist():
        shares[pair] = other_words(ours.words[first[pair]], theirs.words[second[pair]])
    return shares


def _code_signals(ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    """Look for each title's codes anywhere in the other record, also as the start of a longer one."""

    def found(codes: tuple[str, ...], profiles: Profiles, row: int) -> list[str]:
        squeezed = " ".join(column.words[row][:SEARCHED_CHARACTERS].replace(" ", "") for column in profiles.columns)
        return [code for code in codes if code in squeezed]

    shared, conflict = np.zeros(len(first)), np.zeros(len(first))
    for pair, (one, other) in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        if not ours.codes[one] and not theirs.codes[other]:
            continue
        for code in found(ours.codes[one], theirs, other) + found(theirs.codes[other], ours, one):
            rarity = max(1, theirs.rarity.codes[code] - 1) ** -0.5
            shared[pair] = max(shared[pair], min(len(code), LONG_CODE) / LONG_CODE * rarity)
        conflict[pair] = bool(ours.codes[one] and theirs.codes[other] and not shared[pair])
    return {"shared code": shared, "code conflict": conflict}


def _repunctuated(
    ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray, lexical: np.ndarray
) -> np.ndarray:
    """Mark the pairs of prose that differ in nothing but punctuation, as "Thank you!" and "Thank you." do."""

    def unpunctuated(profiles: Profiles, row: int) -> list[object]:
        return [
            (column.words[row], symbols(column.texts[row])) if column.field.kind == "prose" else column.texts[row]
            for column in profiles.columns
        ]

    same = (lexical > SAME_TERMS) & (ours.columns[0].field.kind == "prose")
    for pair in np.flatnonzero(same).tolist():
        same[pair] = unpunctuated(ours, first[pair]) == unpunctuated(theirs, second[pair])
    return same


def _compare_block(
    ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray, unrelated_cosine: float, numbers: bool
) -> dict[str, np.ndarray]:
    signals = similarities(ours, theirs, first, second, unrelated_cosine)
    # One mark is much of a short text to an encoder, and can take its cosine down to 0.5.
    same = signals["repunctuated"] = _repunctuated(ours, theirs, first, second, signals["lexical"])
    signals["meaning"][same] = signals["similarity"][same] = 1
    nothing = np.zeros(len(first))
    signals |= (
        _code_signals(ours, theirs, first, second) if numbers else {"shared code": nothing, "code conflict": nothing}
    )
    for place, (left, right) in enumerate(zip(ours.columns, theirs.columns, strict=True)):
        signals[f"rarity {place}"] = np.minimum(left.rarity[first], right.rarity[second])
        if left.field.kind not in fields.TEXT_KINDS:
            agreement = _value_agreement(left, right, first, second)
            signals[f"agreement {place}"] = agreement if numbers else np.where(agreement == 1, 1, np.nan)
            continue
        overlap = _overlap(left, right, first, second, signals["lexical"] if len(ours.columns) == 1 else None)
        if place:
            signals[f"agreement {place}"] = (overlap.cosine + overlap.contained) / 2
        else:  # without two titles, the whole records stand in
            signals["overlap"] = np.where(overlap.smaller > 0, overlap.cosine, signals["lexical"])
            signals["contained"] = np.where(overlap.smaller > 0, overlap.contained, signals["lexical"])
            signals["shared mass"] = np.where(overlap.smaller > 0, overlap.smaller, 10) * signals["contained"]
        signals[f"other words {place}"] = _other_words(left, right, first, second, overlap.cosine)
        compared = _number_signals(ours, theirs, place, first, second) if numbers else (nothing + np.nan, nothing)
        signals[f"numbers {place}"], signals[f"series {place}"] = compared
    signals |= sibling_signals(ours, theirs, first, second, signals)

    # Rivals are told apart by codes and numbers too, since they often differ in nothing else.
    differences = 0.4 * signals["code conflict"] + 0.3 * (signals["numbers 0"] < 0.5)
    signals["likeness"] = signals["similarity"] + 0.25 * (signals["shared code"] - differences)
    return {name: values.astype(np.float32) for name, values in signals.items()}


def compare(
    ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray, unrelated_cosine: float, numbers: bool
) -> dict[str, np.ndarray]:
    """Measure the pairs of our records `first` and their records `second`. Without `numbers`, none of those differ.

    A field's signals end in its place. An agreement lies from 0 to 1, and is NaN where either cell is empty.
    """
    blocks = []
    for start in range(0, max(1, len(first)), PAIR_BLOCK):
        block = slice(start, start + PAIR_BLOCK)
        blocks.append(_compare_block(ours, theirs, first[block], second[block], unrelated_cosine, numbers))
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}


def places_among_equals(ascending: np.ndarray) -> np.ndarray:
    """Number the equal values of a sorted array from 0: [4, 4, 4, 7] gives [0, 1, 2, 0]."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def best_two(rows: np.ndarray, likeness: np.ndarray, size: int) -> np.ndarray:
    """Return the likeness of the two best candidates of each of `size` records: (size, 2)."""
    order = np.lexsort((-likeness, rows))
    places = places_among_equals(rows[order])
    best = np.full((size, 2), LEAST_RIVAL, np.float32)
    best[rows[order[places < 2]], places[places < 2]] = likeness[order[places < 2]].clip(min=LEAST_RIVAL)
    return best


def lead(best: np.ndarray, likeness: np.ndarray) -> np.ndarray:
    """Measure how far each pair is ahead of the best other candidate of one of its records, from its `best_two`."""
    rival = np.where(likeness >= best[:, 0] - 1e-6, best[:, 1], best[:, 0])
    return (likeness - rival).clip(-LARGEST_LEAD, LARGEST_LEAD) / LARGEST_LEAD
