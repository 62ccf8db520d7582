"""Tell from their words how two alike texts differ: by a negation, by a word in another's place, or in spelling."""

from collections import Counter

import regex
from rapidfuzz.distance import OSA, LCSseq
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from modeling.words import split_words

MOST_CHARACTERS = 300  # of each text
NEGATIONS = frozenset("not no never nicht kein keine keinen pas não non niet не 不 没 沒 未".split())  # noqa: SIM905
# Words that turn a sentence round when they are added.
_REVERSING = "hardly without unable fails failed stop stopped cancel nie ohne sin sans nunca jamais 无 别"
REVERSING = NEGATIONS.union(_REVERSING.split())
# English words that have no opposite.
_NEUTRAL = """a the of and that this it its s i my me we our you your be is are am was were been do does did has have
had can could would should will what which how who whom where when why there some any please"""
NEUTRAL = frozenset(_NEUTRAL.split())
# scikit-learn's stop words include some that tell products and people apart.
_TELLING = """front back top bottom side up down above below before after first last third full empty thick thin still
fire system bill"""
FUNCTION_WORDS = ENGLISH_STOP_WORDS.difference(_TELLING.split())
# Words that make another product or person of a name to which they are added.
_EDITIONS = "pro max plus mini lite ultra zero light diet xl xxl deluxe premium upgrade refurbished jr sr junior senior"
EDITIONS = frozenset(_EDITIONS.split()) | {"ii", "iii", "iv"}
_COLOURS = "black white grey gray silver gold red pink orange yellow green blue purple brown"
_SHADES = "light dark pale deep bright hot neon navy sky royal baby midnight rose olive mint lime forest wine space off"
_SHADE = regex.compile(r"\b(\L<shades>) \L<colours>\b", shades=_SHADES.split(), colours=_COLOURS.split())
MOST_OTHER_WORDS = 2  # that a negated text has beside its negation, such as "do" in "do not"
MOST_EXCHANGED = 3  # words that one of two opposites has of its own

_CANNOT = regex.compile(r"\bcan(?:not|['’]?t)\b", regex.I)
_CONTRACTED_NOT = regex.compile(r"n['’]t\b|(?<=\b(?:do|does|did|is|was|are|has|have))nt\b", regex.I)
_NUMBER_SIGN = regex.compile(r"\bno\.? ?(?=\d)", regex.I)


def _words(text: str) -> Counter[str]:
    spelt_out = _CONTRACTED_NOT.sub(" not", _CANNOT.sub("can not", _NUMBER_SIGN.sub("", text[:MOST_CHARACTERS])))
    return Counter(split_words(spelt_out))


def differ_by_negation(first: str, second: str) -> bool:
    """True if only one of two texts is negated, and they have nearly the same words otherwise."""
    ours, theirs = _words(first), _words(second)
    if bool(NEGATIONS & ours.keys()) == bool(NEGATIONS & theirs.keys()):
        return False
    negated, plain = (ours, theirs) if NEGATIONS & ours.keys() else (theirs, ours)
    # A word that only the plain text has may be the opposite of a negated one: "is missing" for "has not arrived".
    return (plain - negated).total() == 0 and (negated - plain).total() <= 1 + MOST_OTHER_WORDS


def _is_respelt(word: str, other: str) -> bool:
    """True for a typing slip or an ending. Opposites differ by more, or at their start: increase and decrease."""
    if min(len(word), len(other)) < 4:
        return False
    return word[0] == other[0] and OSA.distance(word, other) <= (2 if word[:5] == other[:5] else 1)


def _have_changed_places(ours: list[str], theirs: list[str]) -> bool:
    """True if two phrases have changed places around a third, as in "from Paris to Rome" and "from Rome to Paris"."""
    moved = [place for place, (one, other) in enumerate(zip(ours, theirs, strict=True)) if one != other]
    if not moved:
        return False
    ours, theirs = ours[moved[0] : moved[-1] + 1], theirs[moved[0] : moved[-1] + 1]
    start, end = len(ours) - theirs.index(ours[0]), ours.index(theirs[0])
    return start < end and theirs == ours[end:] + ours[start:end] + ours[:start]


def may_be_opposites(first: str, second: str) -> bool:
    """True if a few words are exchanged for others or change places, or a negation is added.

    The NLI model is not asked about texts that differ only in spelling or numbers, or of which one only says more.
    Nor about those with few words in common, which it calls contradictions although they are merely different.
    """
    words = _words(first), _words(second)
    if len(REVERSING & words[0].keys()) != len(REVERSING & words[1].keys()):
        return True
    ours, theirs = ([word for word in own if word.isalpha() and word not in NEUTRAL] for own in words)
    own = [word for word in ours if word not in theirs], [word for word in theirs if word not in ours]
    fewer, more = sorted(map(len, own))
    if fewer > MOST_EXCHANGED or more > 1 + len(ours) - len(own[0]):
        return False
    if all(any(not any(_is_respelt(word, other) for other in b) for word in a) for a, b in (own, own[::-1])):
        return "".join(own[0]) != "".join(own[1])
    shared = [word for word in ours if word in theirs], [word for word in theirs if word in ours]
    return _have_changed_places(*shared)


def stands_for(word: str, other: str) -> bool:
    """True for a slip, or for a short form, as "dlx" is of "deluxe" and "j" of "john". AA is not AAA."""
    short, long = sorted((word, other), key=len)
    if short[0] == long[0] and LCSseq.similarity(short, long) == len(short):
        only_repeats_letters = len(short) <= 2 and len(long) <= 4 and set(short) == set(long)
        return not only_repeats_letters
    allowed_slips = 0 if len(long) <= 3 else 1 if len(long) <= 8 else 2
    return OSA.distance(short, long) <= allowed_slips


def unmatched(ours: set[str], theirs: set[str]) -> list[str]:
    """List our words for which none of theirs stands. The "gb" of "128 gb" is in "128gb"."""
    found = []
    for word in ours:
        is_matched = any(stands_for(word, its) or (word in its and not its.isalpha()) for its in theirs)
        if word.isalpha() and word not in FUNCTION_WORDS and not is_matched:
            found.append(word)
    return found


def other_words(ours: str, theirs: str) -> float:
    """Where two texts of `plain_words` are the same but for a few words, return the share of those. Else return 0.

    Each must have a word of its own, as two colours or two relatives do, or one must name an edition or a shade.
    Slips, short forms, words that are written together, numbers and English function words are no other words.
    """
    words = set(ours.split()), set(theirs.split())
    own, shared = (words[0] - words[1], words[1] - words[0]), len(words[0] & words[1])
    fewer, more = sorted(map(len, own))
    if not shared or fewer > shared or not 0 < more <= min(MOST_EXCHANGED, max(2, shared)):
        return 0
    if ours.replace(" ", "") == theirs.replace(" ", ""):
        return 0
    only_ours, only_theirs = unmatched(own[0], own[1]), unmatched(own[1], own[0])
    count = min(len(only_ours), len(only_theirs))
    added = {*only_ours, *only_theirs}
    if not count and added and (added & EDITIONS or added.intersection(_SHADE.findall(f"{ours}, {theirs}"))):
        count = 1
    return count / (count + shared)
