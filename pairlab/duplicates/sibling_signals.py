"""Measure which of the pairs with alike titles differ as siblings do."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial

import numpy as np

from pairlab.duplicates import siblings
from pairlab.duplicates.profiles import Column, Profiles

LEAST_CONTAINED = 0.5  # of the titles of records that may be siblings
NEARLY_CONTAINED = 0.8  # of a title to which another adds a word
SEARCHED_CHARACTERS = 600  # of each field, for the other record's names


def _other_labels(ours: Profiles, theirs: Profiles, place: int, one: int, other: int) -> bool:
    """True for two brands or colours, unless one of them stands in the other record's title."""
    labels = ours.columns[place].words[one], theirs.columns[place].words[other]
    titles = ours.columns[0].words[one], theirs.columns[0].words[other]
    if any(f" {label} " in f" {title} " for label, title in zip(labels, reversed(titles), strict=True)):
        return False
    return siblings.are_other_labels(*labels)


def _prose_reader(profiles: Profiles, place: int) -> Callable[[int], tuple[siblings.Prose, set[str]]]:
    """Make a function that reads a row's cell of prose, and the words of its whole record, once."""

    @cache
    def read(row: int) -> tuple[siblings.Prose, set[str]]:
        record = " ".join(column.words[row][:SEARCHED_CHARACTERS] for column in profiles.columns)
        return siblings.read_prose(profiles.columns[place].texts[row], is_title=place == 0), set(record.split())

    return read


def _name_comparer(ours: Profiles, theirs: Profiles, place: int) -> Callable[[int, int], bool]:
    read_ours = _prose_reader(ours, place)
    read_theirs = read_ours if theirs is ours else _prose_reader(theirs, place)

    def name_other_things(one: int, other: int) -> bool:
        (our_text, our_record), (their_text, their_record) = read_ours(one), read_theirs(other)
        return siblings.name_other_things(our_text, their_text, our_record, their_record)

    return name_other_things


def _are_uncased(ours: Column, theirs: Column, one: int, other: int) -> bool:
    """True for a script without capitals, in which any exchanged word may be a name."""
    both = ours.words[one] + theirs.words[other]
    return both == both.upper()


def _are_days(ours: Column, theirs: Column, one: int, other: int) -> bool:
    return len(ours.words[one]) == len(theirs.words[other]) == len("20240305")


def sibling_signals(
    ours: Profiles, theirs: Profiles, first: np.ndarray, second: np.ndarray, signals: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Look for the one word, name or value that tells two records apart, and for a day that they share."""
    alike = signals["contained"] > LEAST_CONTAINED

    def marks(is_so: Callable[[int, int], bool], among: np.ndarray) -> np.ndarray:
        marked = np.zeros(len(first), bool)
        marked[among] = list(map(is_so, first[among].tolist(), second[among].tolist()))
        return marked

    def of_titles(is_so: Callable[[str, str], bool]) -> Callable[[int, int], bool]:
        return lambda one, other: is_so(ours.columns[0].words[one], theirs.columns[0].words[other])

    found = {"one word": marks(of_titles(siblings.differ_in_one_word), signals["other words 0"] > 0)}
    found["two editions"] = marks(of_titles(siblings.are_two_editions), found["one word"])
    for place, column in enumerate(ours.columns):
        if column.field.kind == "prose":
            among = alike & (signals[f"other words {place}"] > 0) if place else alike
            found[f"other names {place}"] = marks(_name_comparer(ours, theirs, place), among)
            if place:
                among = signals[f"other words {place}"] > 0
                found[f"uncased {place}"] = marks(partial(_are_uncased, column, theirs.columns[place]), among)
        elif column.field.kind == "name" and place:
            among = alike & (signals[f"agreement {place}"] < 1) & ~(signals[f"numbers {place}"] > 0.5)
            found[f"other label {place}"] = marks(partial(_other_labels, ours, theirs, place), among)
        elif column.field.kind == "date":
            among = signals[f"agreement {place}"] == 1
            found[f"same day {place}"] = marks(partial(_are_days, column, theirs.columns[place]), among)
    return found


def narrower_choices(
    ours: Column, theirs: Column, pairs: np.ndarray, contained: np.ndarray, rivals_of: Callable[[int], Iterator[int]]
) -> np.ndarray:
    """Mark the `pairs` (2, pairs) of names in which one `narrows_a_choice` that the first record's rivals show."""
    marked = np.zeros(len(contained), bool)
    for place in np.flatnonzero((contained > NEARLY_CONTAINED) & (ours.field.kind == "name")).tolist():
        one, other = pairs[:, place].tolist()
        rivals = (theirs.words[row] for row in rivals_of(one))
        marked[place] = siblings.narrows_a_choice(ours.words[one], theirs.words[other], rivals)
    return marked
