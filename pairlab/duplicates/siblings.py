"""Tell siblings from duplicates: records that are alike but for the one word or value that makes them two things."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

from pairlab.duplicates.cleaning import plain_words
from pairlab.duplicates.wording import EDITIONS, MOST_CHARACTERS, NEUTRAL, other_words, stands_for, unmatched

LONGEST_LABEL = 3  # words, of a value such as a brand or a colour
FEWEST_BESIDE_SLOT = 3  # words. In a shorter name, an added word is a middle name.
FEWEST_SAME_WORDS = 0.6  # of the words beside the names

_DIGIT = regex.compile(r"\d")
_CAPITALISED = regex.compile(r"(?<![\w'’/-])\p{L}*\p{Lu}[\w'’/-]+")
# A word has a capital because it is a name: it has one inside, or stands in brackets or in the middle of a sentence.
_NAME = regex.compile(r"\b\p{L}+\p{Lu}[\w'’/-]*|(?<=[\[(]|\b\p{Ll}+ )\p{Lu}[\w'’/-]+")
_NAME_IN_TITLE = regex.compile(rf"{_NAME.pattern}|(?<=\w,? )\p{{Lu}}[\w'’/-]+")


def differ_in_one_word(ours: str, theirs: str) -> bool:
    """True if two texts of `plain_words` are word for word the same, but for one of `other_words`."""
    return Levenshtein.distance(ours.split(), theirs.split(), score_cutoff=1) == 1 and other_words(ours, theirs) > 0


def are_two_editions(ours: str, theirs: str) -> bool:
    """True for two product names among prose that differ in their edition. "Upgrade" as the first word is a verb."""
    words = ours.split(), theirs.split()
    has_edition = not EDITIONS.isdisjoint(set(words[0][1:]) ^ set(words[1][1:]))
    return has_edition and NEUTRAL.isdisjoint(words[0] + words[1]) and differ_in_one_word(ours, theirs)


def narrows_a_choice(ours: str, theirs: str, rivals: Iterable[str]) -> bool:
    """True if one title adds a word before the one in which a rival title differs from both.

    Where a table has "Whey Vanilla 1kg" and "Whey Banana 1kg", "Whey French Vanilla 1kg" is a third flavour.
    """
    short, long = sorted((ours.split(), theirs.split()), key=len)
    if len(long) != len(short) + 1 or len(short) < FEWEST_BESIDE_SLOT:
        return False
    slot = next((place for place, word in enumerate(short) if word != long[place]), 0)
    if not slot or short[slot:] != long[slot + 1 :] or not unmatched({long[slot]}, set(short)):
        return False
    rest = short[:slot] + short[slot + 1 :]
    for words in map(str.split, rivals):
        is_same_otherwise = len(words) == len(short) and words[:slot] + words[slot + 1 :] == rest
        if is_same_otherwise and unmatched({words[slot]}, set(long)) and unmatched({short[slot]}, {words[slot]}):
            return True
    return False


@lru_cache(2**16)
def are_other_labels(ours: str, theirs: str) -> bool:
    """True for two short values of `plain_words` that name two things. "HP" and "Hewlett Packard" do not."""
    words = ours.split(), theirs.split()
    if max(map(len, words)) > LONGEST_LABEL or (_DIGIT.search(ours) and _DIGIT.search(theirs)):
        return False
    if other_words(ours, theirs):
        return True
    spellings = [{*own, "".join(own)} for own in words]
    return not any(stands_for(one, other) for one in spellings[0] for other in spellings[1])


class Prose(NamedTuple):
    """The start of a text as `plain_words`: all `words`, the `capitalised` ones, and those that are surely `names`."""

    words: set[str]
    capitalised: set[str]
    names: set[str]


def read_prose(text: str, is_title: bool) -> Prose:
    """Find the names in a `readable` text. One In Which Most Words Have Capitals shows none.

    Outside a title, a name after a comma or a greeting is not what the text is about.
    """
    text = text[:MOST_CHARACTERS]
    later_words = [word for word in text.split()[1:] if word.isalpha()]
    if 2 * sum(word[0].isupper() for word in later_words) > len(later_words):
        return Prose(set(), set(), set())
    words = set(plain_words(text).split())
    capitalised, names = (
        words.intersection(plain_words(" ".join(pattern.findall(text))).split())
        for pattern in (_CAPITALISED, _NAME_IN_TITLE if is_title else _NAME)
    )
    return Prose(words, capitalised, names)


def name_other_things(ours: Prose, theirs: Prose, our_record: set[str], their_record: set[str]) -> bool:
    """True if two texts say the same, each of a name that the other's record lacks, such as Android and iOS."""
    our_own, their_own = ours.words - theirs.words, theirs.words - ours.words
    if not our_own & ours.names and not their_own & theirs.names:
        return False
    our_names = unmatched((ours.capitalised & our_own) - their_record, their_own)
    their_names = unmatched((theirs.capitalised & their_own) - our_record, our_own)
    surely = bool(ours.names.intersection(our_names)) + bool(theirs.names.intersection(their_names))
    # The first word has a capital anyway, so it counts as a name only in the place of one.
    is_exchange = len(our_own) == len(their_own) == 1
    if not our_names or not their_names or surely < (1 if is_exchange else 2):
        return False
    others = min(len(ours.words) - len(our_names), len(theirs.words) - len(their_names))
    return len(ours.words & theirs.words) >= max(1, FEWEST_SAME_WORDS * others)
