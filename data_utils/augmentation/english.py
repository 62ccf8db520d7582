"""The rules that rewrite an English predicate: AAV, AE, DN and NT."""

import random
from collections.abc import Callable

from .english_predicates import WINDOW, Predicate, Token, find_predicates
from .taggers import lemmas, verb_forms

Edit = tuple[int, int, str]  # Start, end and replacement.

_DO = {"VBZ": "does", "VBP": "do", "VBD": "did"}
_HAVE = {"VBZ": "has", "VBP": "have", "VBD": "had"}
_FRAMES = ("it is not untrue that", "it cannot be denied that", "there is no denying that")
_OPPOSITES = {"never": "always", "rarely": "often", "seldom": "often", "no": "some", "nothing": "something"}
_OPPOSITES |= {"none": "some", "nobody": "somebody", "nowhere": "somewhere"}
# Words that need a negation, and what they become without it.
_AFFIRMATIVES = {"any": "some", "anything": "something", "anyone": "someone", "anybody": "somebody"}
_AFFIRMATIVES |= {"anywhere": "somewhere", "ever": "", "even": "", "yet": "", "nearly": "", "anymore": "", "nor": "and"}
# Adverbs that stay in front of a new auxiliary: "it still does not work", but "it does not slowly sink".
_SENTENCE_ADVERBS = {"really", "simply", "certainly", "probably", "ultimately", "finally", "eventually", "actually"}
_SENTENCE_ADVERBS |= {"undoubtedly", "arguably", "undeniably", "possibly", "surely"}
_SENTENCE_ADVERBS |= {"apparently", "clearly", "obviously", "definitely", "usually", "mostly", "unfortunately", "sadly"}
# A plain "not" does not reverse these: "not only", "not almost", "not at once funny and sad".
_UNNEGATABLE = {"only", "merely", "almost", "nearly", "less", "either", "neither", "little", "few", "least", "yet"}


def add_auxiliary(text: str, rng: random.Random) -> str:
    """AAV: add an auxiliary and keep the tense. "He went" becomes "he did go" or "he must have gone"."""
    return _rewrite(text, rng, _auxiliaries)


def affirm(text: str, rng: random.Random) -> str:
    """AE: rewrite the predicate as a necessity. "He went" becomes "he must go" or "he was bound to go"."""
    return _rewrite(text, rng, _affirmations)


def negate_twice(text: str, rng: random.Random) -> str:
    """DN: add two negations that cancel. "He went" becomes "he did not fail to go"."""
    return _rewrite(text, rng, _double_negations)


def negate(text: str, rng: random.Random) -> str:
    """NT: add a negation, or remove the one that is there. "He went" becomes "he did not go"."""
    return _rewrite(text, rng, _negations)


def _rewrite(text: str, rng: random.Random, rule: Callable[[str, Predicate], list[list[Edit]]]) -> str:
    choices = [options for predicate in find_predicates(text[:WINDOW]) if (options := rule(text, predicate))]
    if not choices:
        return text
    for start, end, replacement in sorted(rng.choice(rng.choice(choices)), reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def _auxiliaries(text: str, p: Predicate) -> list[list[Edit]]:
    if p.kind == "fragment":
        return [_prefix(text, p, p.head, words) for words in (["it is"] if _negated(p) else ["must be", "has to be"])]
    if p.kind == "imperative":
        return [] if _negated(p) or p.lemma == "do" else [_replace(text, p, "do", p.lemma)]
    if p.kind == "verb" and p.negation is not None and p.negation > p.head:
        return [_replace(text, p, _DO[p.tense], p.lemma)]
    if _negated(p) or p.kind in ("modal", "do") or _has_necessity(p):
        return _adverbs(text, p, ("certainly", "really", "definitely"))
    if p.kind == "perfect" or (p.kind == "be" and p.tense != "VBD" and p.token(p.head + 1).tag == "VVG"):
        return [_replace(text, p, "must", p.lemma)]
    participle = "been" if p.kind == "be" else verb_forms(p.lemma, "VBN")[0]
    options = [("must have", participle) if p.tense == "VBD" else ("must", p.lemma)]
    options.append((f"{_HAVE[p.tense]} to" if p.kind == "be" else _DO[p.tense], p.lemma))
    return [_replace(text, p, *option) for option in options]


def _affirmations(text: str, p: Predicate) -> list[list[Edit]]:
    if p.kind == "fragment":
        options = ["it is certainly"] if _negated(p) else ["it must be", "it has to be", "it is bound to be"]
        return [_prefix(text, p, p.head, words) for words in options]
    if p.kind == "imperative":
        if _at(p, p.head - 1) == "please" or (_negated(p) and p.negation != p.head + 1):
            return []
        if p.lemma == "do" and (_negated(p) or p.token(p.head + 1).tag[:1] == "V"):
            return [_replace(text, p, "you must not" if _negated(p) else "you must", through=p.negation)]
        return [_replace(text, p, words, p.lemma) for words in ("you must", "you have to")]
    if _negated(p) or p.kind in ("modal", "do") or _has_necessity(p):
        return _adverbs(text, p, ("surely", "undoubtedly", "most certainly"))
    be = _be(p)
    options = ["must", f"{be} bound to", f"{be} sure to"] if be and p.kind != "perfect" else ["must"]
    if p.kind == "verb":
        options += [f"{_HAVE[p.tense]} to", f"{'could not' if p.tense == 'VBD' else 'cannot'} help but"]
    return [_replace(text, p, words, p.lemma) for words in options]


def _double_negations(text: str, p: Predicate) -> list[list[Edit]]:
    after = p.token(p.head + 1)
    if p.kind == "fragment":
        if _negated(p):
            return [_prefix(text, p, p.head, f"{frame} it is") for frame in _FRAMES]
        return [_prefix(text, p, p.head, words) for words in ("nothing if not", "it cannot fail to be")]
    if p.kind == "imperative":
        return [] if _negated(p) or p.lemma == "do" else [_replace(text, p, "do not fail to", p.lemma)]
    if not _negated(p) and not _has_necessity(p):
        if p.kind == "verb" and p.lemma != "fail" and _at(p, p.head - 1) not in _UNNEGATABLE:
            return [_replace(text, p, f"{_DO[p.tense]} not fail to", p.lemma)]
        if p.kind == "be" and after.tag != "VVG":
            options = [f"{'could not' if p.tense == 'VBD' else 'cannot'} fail to be"]
            if after.tag == "AJ0" and _at(p, p.head - 1) != "there":
                options.append(f"{p.form} nothing if not")
            return [_replace(text, p, words) for words in options]
        if p.form in ("will", "would") and after.tag[-1:] == "I":
            return [_replace(text, p, f"{p.form} not fail to")]
    start = p.clause
    while start < p.head and (p.tokens[start].tag == "CJC" or not p.tokens[start].word[0].isalnum()):
        start += 1
    subject = p.tokens[start : p.head]
    relative = any(token.word in ("that", "which", "who") for token in subject[1:])
    if relative or all(token.tag == "AV0" for token in subject):
        return []  # A frame needs a full clause.
    return [_prefix(text, p, start, frame) for frame in _FRAMES]


def _negations(text: str, p: Predicate) -> list[list[Edit]]:
    if p.negation is not None:
        return _without_negation(text, p, p.negation)
    if {_at(p, p.head - 1), _at(p, p.head + 1)} & _UNNEGATABLE or _at(p, p.clause) in ("no", "few", "nothing"):
        return []
    if p.kind == "fragment":
        # "Not slow but moving" would still assert its second half.
        contrast = any(token.word in ("but", "yet") for token in p.tokens)
        hedged = p.form in _SENTENCE_ADVERBS | {"easily", "perhaps"}  # "Not certainly good" is no denial.
        return [_prefix(text, p, p.head, "it is not true that it is" if contrast or hedged else "not")]
    if p.kind == "verb" or (p.kind == "imperative" and p.lemma != "do"):
        return [_replace(text, p, f"{_DO[p.tense]} not", p.lemma)]
    words = {"can": "cannot", "may": "cannot", "might": "could not"}.get(p.form, f"{p.form} not")
    if _at(p, p.head + 1) in _SENTENCE_ADVERBS | {"also", "still", "just", "often", "sometimes"}:
        return [[*_replace(text, p, words), _delete(p, p.head + 1)]]
    after = p.token(p.head + 1)
    if after.word == "some":
        return [[*_replace(text, p, words), (after.start, after.end, _cased(text, after, "any"))]]
    return [_replace(text, p, words)]


def _without_negation(text: str, p: Predicate, index: int) -> list[list[Edit]]:
    token, after = p.tokens[index], _at(p, index + 1)
    rest = [other.word for other in p.tokens[index + 1 :]]
    if after in ("only", "just", "merely", "help", "wait", "longer", "more", "less", "one", "doubt", "short", "if"):
        return []  # Idioms whose negation cannot simply go.
    if (
        "but" in rest[:4]
        or "so much as" in " ".join(rest)
        or (token.word not in _OPPOSITES and token.word not in ("not", "n't", "hardly", "barely"))
    ):
        return []
    if p.kind == "fragment":
        edits = [(token.start, p.token(index + 1).start, _cased(text, token, "it is "))]
    elif token.word == "no" and p.kind == "be" and p.token(index + 1).tag == "NN1" and _at(p, p.head - 1) != "there":
        edits = [(token.start, token.end, _cased(text, token, "an" if after[0] in "aeiou" else "a"))]
    elif token.word in _OPPOSITES:
        edits = [(token.start, token.end, _cased(text, token, _OPPOSITES[token.word]))]
    elif index == p.head + 1 and p.kind != "verb":
        edits = [_replace(text, p, p.form, through=index)[0]]
    elif index:
        edits = [_delete(p, index)]
    else:
        return []
    for later in range(index + 1, len(p.tokens)):
        other = p.tokens[later]
        if other.tag in ("PUN", "PUL", "PUQ", "CJS", "CJT") or other.word == "but":
            break
        if (other.word, _at(p, later + 1)) == ("at", "all"):
            edits += [_delete(p, later), _delete(p, later + 1)]
        elif _AFFIRMATIVES.get(other.word):
            edits.append((other.start, other.end, _cased(text, other, _AFFIRMATIVES[other.word])))
        elif other.word in _AFFIRMATIVES and p.kind != "fragment":
            edits.append(_delete(p, later))
    return [edits]


def _adverbs(text: str, p: Predicate, adverbs: tuple[str, ...]) -> list[list[Edit]]:
    """Affirm with an adverb where an auxiliary cannot go: "does not have to work" is not "does not work"."""
    head, index = p.tokens[p.head], p.head if p.negation is None else min(p.head, p.negation)
    if {_at(p, index - 1), _at(p, p.head + 1)} & (_SENTENCE_ADVERBS | {"just", "well", "also", "likely"}):
        return []
    if p.form in ("may", "might"):
        return [] if _negated(p) else [[(head.end, head.end, _cased(text, head, " well"))]]
    detached = index == p.head and _at(p, p.head + 1) != "n't"
    if head.word[0] == "'" or (detached and (p.kind == "be" or (p.kind == "modal" and not _negated(p)))):
        return [[(head.end, head.end, _cased(text, head, f" {adverb}"))] for adverb in adverbs]
    return [_prefix(text, p, index, adverb) for adverb in adverbs]


def _negated(p: Predicate) -> bool:
    return p.negation is not None


def _has_necessity(p: Predicate) -> bool:
    """Tell whether the predicate is already "has to", "is bound to" or the like, or is "has got" or "used to"."""
    after = _at(p, p.head + 1)
    return after in ("got", "bound", "sure") or (after == "to" and p.lemma in ("have", "use", "need"))


def _be(p: Predicate) -> str | None:
    """Return the form of "be" that agrees with the subject, if that can be known."""
    before = _at(p, p.head - 1)
    if p.kind == "be":
        return p.form
    if p.tense == "VBZ":
        return "is"
    if before in ("you", "we", "they"):
        return "were" if p.tense == "VBD" else "are"
    if p.tense == "VBD":
        return "was" if before in ("i", "he", "she", "it") else None
    return "am" if before == "i" else None


def _at(p: Predicate, index: int) -> str:
    return p.token(index).word


def _replace(text: str, p: Predicate, auxiliary: str, verb: str = "", through: int | None = None) -> list[Edit]:
    """Put `auxiliary` and `verb` in place of the head, and of the tokens after it up to index `through`."""
    head, before = p.tokens[p.head], p.token(p.head - 1)
    manner = before.word.endswith("ly") and "ADV" in lemmas(before.word) and before.word not in _SENTENCE_ADVERBS
    movable = (manner or before.word in ("always", "almost")) and p.token(p.head - 2).tag not in ("AV0", "CJC")
    if verb and movable and p.kind == "verb" and before.word != "only":
        return [*_prefix(text, p, p.head - 1, auxiliary), (head.start, head.end, _cased(text, head, verb))]
    words = _cased(text, head, f"{auxiliary} {verb}".rstrip())
    glued = p.head > 0 and before.end == head.start and head.word[0] == "'"
    return [(head.start, p.tokens[p.head if through is None else through].end, " " * glued + words)]


def _prefix(text: str, p: Predicate, index: int, words: str) -> list[Edit]:
    """Put `words` before a token, and move the capital of a sentence's first word unless that word is a name."""
    token = p.tokens[index]
    written = text[token.start : token.end]
    if any(other.word[0].isalnum() for other in p.tokens[:index]):
        return [(token.start, token.start, f"{words.upper() if text[:WINDOW].isupper() else words} ")]
    common = token.tag != "NP0" and (token.tag[:2] != "NN" or bool(lemmas(token.word)))
    if common and token.word != "i" and written == written.capitalize() and not text[:WINDOW].isupper():
        written = written.lower()
    return [(token.start, token.end, f"{_cased(text, token, words)} {written}")]


def _delete(p: Predicate, index: int) -> Edit:
    return p.tokens[index - 1].end, p.tokens[index].end, ""


def _cased(text: str, token: Token, words: str) -> str:
    written = text[token.start : token.end]
    if written.isupper() and ((len(written) > 1 and token.tag[:1] != "N") or text[:WINDOW].isupper()):
        return words.upper()
    return words[0].upper() + words[1:] if written[0].isupper() else words
