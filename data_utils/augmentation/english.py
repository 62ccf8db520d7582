"""The rules that rewrite an English predicate: AAV, AE, DN and NT."""

import random
from collections.abc import Callable, Sequence

from .edits import Edit, apply_edits, choose_option
from .english_predicates import WINDOW, Predicate, Token, find_predicates
from .taggers import lemmas, verb_forms

Rewrite = list[Edit]  # One way to rewrite a predicate.

_DO = {"VBZ": "does", "VBP": "do", "VBD": "did"}
_HAVE = {"VBZ": "has", "VBP": "have", "VBD": "had"}
_PRESENT_BE = {"i": "am", "you": "are", "we": "are", "they": "are"}
_PAST_BE = {"i": "was", "he": "was", "she": "was", "it": "was", "you": "were", "we": "were", "they": "were"}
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
# After a negation, these make an idiom that cannot simply lose it: "not only", "cannot help", "no doubt".
_IDIOMS = {"only", "just", "merely", "help", "wait", "longer", "more", "less", "one", "doubt", "short", "if"}
_NEGATED_MODALS = {"can": "cannot", "may": "cannot", "might": "could not"}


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


def _rewrite(text: str, rng: random.Random, rule: Callable[[str, Predicate], list[Rewrite]]) -> str:
    """Draw a predicate to which `rule` applies, and then one of the rewrites that the rule offers for it."""
    options = [rule(text, predicate) for predicate in find_predicates(text[:WINDOW])]
    return apply_edits(text, choose_option(options, rng) or ())


def _auxiliaries(text: str, predicate: Predicate) -> list[Rewrite]:
    kind, lemma, tense = predicate.kind, predicate.lemma, predicate.tense
    if kind == "fragment" and predicate.negated:
        return _prefix_each(text, predicate, predicate.head, ["it is"])
    if kind == "fragment":
        return _prefix_each(text, predicate, predicate.head, ["must be", "has to be"])
    if kind == "imperative":
        return _rewrite_command(text, predicate, "do")
    if kind == "verb" and predicate.negation is not None and predicate.negation > predicate.head:
        return [_replace(text, predicate, _DO[tense], lemma)]  # "It has no charm" becomes "it does have no charm".
    if _refuses_auxiliary(predicate):
        return _adverbs(text, predicate, ("certainly", "really", "definitely"))
    is_present_progressive = kind == "be" and tense != "VBD" and predicate.after.tag == "VVG"
    if kind == "perfect" or is_present_progressive:
        return [_replace(text, predicate, "must", lemma)]

    if tense == "VBD":
        participle = "been" if kind == "be" else verb_forms(lemma, "VBN")[0]
        with_must = _replace(text, predicate, "must have", participle)
    else:
        with_must = _replace(text, predicate, "must", lemma)
    auxiliary = f"{_HAVE[tense]} to" if kind == "be" else _DO[tense]
    return [with_must, _replace(text, predicate, auxiliary, lemma)]


def _affirmations(text: str, predicate: Predicate) -> list[Rewrite]:
    if predicate.kind == "fragment" and predicate.negated:
        return _prefix_each(text, predicate, predicate.head, ["it is certainly"])
    if predicate.kind == "fragment":
        return _prefix_each(text, predicate, predicate.head, ["it must be", "it has to be", "it is bound to be"])
    if predicate.kind == "imperative":
        return _affirm_command(text, predicate)
    if _refuses_auxiliary(predicate):
        return _adverbs(text, predicate, ("surely", "undoubtedly", "most certainly"))
    auxiliaries = ["must"]
    be = _agreeing_be(predicate)
    if be and predicate.kind != "perfect":
        auxiliaries += [f"{be} bound to", f"{be} sure to"]
    if predicate.kind == "verb":
        auxiliaries += [f"{_HAVE[predicate.tense]} to", f"{_cannot(predicate)} help but"]
    return [_replace(text, predicate, auxiliary, predicate.lemma) for auxiliary in auxiliaries]


def _affirm_command(text: str, predicate: Predicate) -> list[Rewrite]:
    if predicate.before.word == "please":
        return []
    if predicate.negated and predicate.negation != predicate.head + 1:
        return []
    if predicate.lemma == "do" and predicate.negated:
        return [_replace(text, predicate, "you must not", through=predicate.negation)]
    if predicate.lemma == "do" and predicate.after.tag.startswith("V"):
        return [_replace(text, predicate, "you must")]
    return [_replace(text, predicate, words, predicate.lemma) for words in ("you must", "you have to")]


def _rewrite_command(text: str, predicate: Predicate, auxiliary: str) -> list[Rewrite]:
    """Put an auxiliary before a command, unless it is negated or has "do" already."""
    if predicate.negated or predicate.lemma == "do":
        return []
    return [_replace(text, predicate, auxiliary, predicate.lemma)]


def _double_negations(text: str, predicate: Predicate) -> list[Rewrite]:
    if predicate.kind == "fragment" and predicate.negated:
        return _prefix_each(text, predicate, predicate.head, [f"{frame} it is" for frame in _FRAMES])
    if predicate.kind == "fragment":
        return _prefix_each(text, predicate, predicate.head, ["nothing if not", "it cannot fail to be"])
    if predicate.kind == "imperative":
        return _rewrite_command(text, predicate, "do not fail to")
    return _not_fail_to(text, predicate) or _frames(text, predicate)


def _not_fail_to(text: str, predicate: Predicate) -> list[Rewrite]:
    """Negate the verb itself twice, where its form allows that."""
    if predicate.negated or _has_necessity(predicate):
        return []
    before, after = predicate.before, predicate.after
    if predicate.kind == "verb" and predicate.lemma != "fail" and before.word not in _UNNEGATABLE:
        return [_replace(text, predicate, f"{_DO[predicate.tense]} not fail to", predicate.lemma)]
    if predicate.kind == "be" and after.tag != "VVG":
        rewrites = [_replace(text, predicate, f"{_cannot(predicate)} fail to be")]
        if after.tag == "AJ0" and before.word != "there":
            rewrites.append(_replace(text, predicate, f"{predicate.form} nothing if not"))
        return rewrites
    if predicate.form in ("will", "would") and after.tag.endswith("I"):
        return [_replace(text, predicate, f"{predicate.form} not fail to")]
    return []


def _frames(text: str, predicate: Predicate) -> list[Rewrite]:
    """Put a frame such as "it cannot be denied that" before the clause, if it is a full one."""
    start = predicate.clause
    while start < predicate.head and (predicate.token(start).tag == "CJC" or not predicate.token(start).is_word):
        start += 1
    subject = predicate.tokens[start : predicate.head]
    is_relative = any(token.word in ("that", "which", "who") for token in subject[1:])
    if is_relative or all(token.tag == "AV0" for token in subject):
        return []
    return _prefix_each(text, predicate, start, _FRAMES)


def _negations(text: str, predicate: Predicate) -> list[Rewrite]:
    if predicate.negation is not None:
        return _without_negation(text, predicate, predicate.negation)
    after = predicate.after
    if predicate.before.word in _UNNEGATABLE or after.word in _UNNEGATABLE:
        return []
    if predicate.token(predicate.clause).word in ("no", "few", "nothing"):
        return []
    if predicate.kind == "fragment":
        # "Not slow but moving" would still assert its second half, and "not certainly good" is no denial.
        has_contrast = any(token.word in ("but", "yet") for token in predicate.tokens)
        is_hedged = predicate.form in _SENTENCE_ADVERBS | {"easily", "perhaps"}
        words = "it is not true that it is" if has_contrast or is_hedged else "not"
        return [_prefix(text, predicate, predicate.head, words)]
    if predicate.kind == "verb" or (predicate.kind == "imperative" and predicate.lemma != "do"):
        return [_replace(text, predicate, f"{_DO[predicate.tense]} not", predicate.lemma)]

    edits = _replace(text, predicate, _NEGATED_MODALS.get(predicate.form, f"{predicate.form} not"))
    if after.word in _SENTENCE_ADVERBS | {"also", "still", "just", "often", "sometimes"}:
        edits.append(_delete(predicate, predicate.head + 1))
    elif after.word == "some":
        edits.append(_substitute(text, after, "any"))
    return [edits]


def _without_negation(text: str, predicate: Predicate, index: int) -> list[Rewrite]:
    """Remove the negation at `index`, and adapt the words that depend on it."""
    negation, following = predicate.token(index), predicate.token(index + 1)
    rest = [token.word for token in predicate.tokens[index + 1 :]]
    if following.word in _IDIOMS or "but" in rest[:4] or "so much as" in " ".join(rest):
        return []
    if negation.word not in _OPPOSITES and negation.word not in ("not", "n't", "hardly", "barely"):
        return []
    is_complement = predicate.kind == "be" and predicate.before.word != "there"
    if predicate.kind == "fragment":
        edit = (negation.start, following.start, _match_case(text, negation, "it is "))
    elif negation.word == "no" and is_complement and following.tag == "NN1":
        edit = _substitute(text, negation, "an" if following.word[0] in "aeiou" else "a")
    elif negation.word in _OPPOSITES:
        edit = _substitute(text, negation, _OPPOSITES[negation.word])
    elif index == predicate.head + 1 and predicate.kind != "verb":
        edit = _replace(text, predicate, predicate.form, through=index)[0]
    elif index > 0:
        edit = _delete(predicate, index)
    else:
        return []
    return [[edit, *_polarity_item_edits(text, predicate, index + 1)]]


def _polarity_item_edits(text: str, predicate: Predicate, start: int) -> list[Edit]:
    """Replace or delete negative polarity items, such as "any" and "at all", from `start` to the end of the clause."""
    edits = []
    for index in range(start, len(predicate.tokens)):
        token = predicate.tokens[index]
        if token.tag in ("PUN", "PUL", "PUQ", "CJS", "CJT") or token.word == "but":
            break
        if token.word == "at" and predicate.token(index + 1).word == "all":
            edits += [_delete(predicate, index), _delete(predicate, index + 1)]
        elif _AFFIRMATIVES.get(token.word):
            edits.append(_substitute(text, token, _AFFIRMATIVES[token.word]))
        elif token.word in _AFFIRMATIVES and predicate.kind != "fragment":
            edits.append(_delete(predicate, index))
    return edits


def _adverbs(text: str, predicate: Predicate, adverbs: Sequence[str]) -> list[Rewrite]:
    """Affirm with an adverb where an auxiliary cannot go: "does not have to work" is not "does not work"."""
    head = predicate.token(predicate.head)
    first = predicate.head
    if predicate.negation is not None:
        first = min(first, predicate.negation)
    neighbours = {predicate.token(first - 1).word, predicate.after.word}
    if neighbours & (_SENTENCE_ADVERBS | {"just", "well", "also", "likely"}):
        return []
    if predicate.form in ("may", "might"):
        if predicate.negated:
            return []
        return [[_append(text, head, "well")]]
    stands_alone = first == predicate.head and predicate.after.word != "n't"
    precedes_adverbs = predicate.kind == "be" or (predicate.kind == "modal" and not predicate.negated)
    if head.word.startswith("'") or (stands_alone and precedes_adverbs):
        return [[_append(text, head, adverb)] for adverb in adverbs]
    return _prefix_each(text, predicate, first, adverbs)


def _refuses_auxiliary(predicate: Predicate) -> bool:
    return predicate.negated or predicate.kind in ("modal", "do") or _has_necessity(predicate)


def _has_necessity(predicate: Predicate) -> bool:
    """True if the predicate is already "has to", "is bound to" or the like, or is "has got" or "used to"."""
    after = predicate.after.word
    return after in ("got", "bound", "sure") or (after == "to" and predicate.lemma in ("have", "use", "need"))


def _cannot(predicate: Predicate) -> str:
    return "could not" if predicate.tense == "VBD" else "cannot"


def _agreeing_be(predicate: Predicate) -> str | None:
    """Return the form of "be" that agrees with the subject, if that can be known."""
    if predicate.kind == "be":
        return predicate.form
    if predicate.tense == "VBZ":
        return "is"
    forms = _PAST_BE if predicate.tense == "VBD" else _PRESENT_BE
    return forms.get(predicate.before.word)


def _follows_movable_adverb(predicate: Predicate) -> bool:
    """True if the verb has an adverb that goes after a new auxiliary: "slowly sinks", "does not slowly sink"."""
    word = predicate.before.word
    if predicate.kind != "verb" or word == "only" or predicate.token(predicate.head - 2).tag in ("AV0", "CJC"):
        return False
    is_manner = word.endswith("ly") and "ADV" in lemmas(word) and word not in _SENTENCE_ADVERBS
    return is_manner or word in ("always", "almost")


def _replace(text: str, predicate: Predicate, auxiliary: str, verb: str = "", through: int | None = None) -> Rewrite:
    """Put `auxiliary` and `verb` in place of the head, and of the tokens after it up to index `through`."""
    head = predicate.token(predicate.head)
    if verb and _follows_movable_adverb(predicate):
        return [*_prefix(text, predicate, predicate.head - 1, auxiliary), _substitute(text, head, verb)]
    words = _match_case(text, head, f"{auxiliary} {verb}".rstrip())
    is_clitic = predicate.head > 0 and predicate.before.end == head.start and head.word.startswith("'")
    if is_clitic:
        words = f" {words}"
    last = head if through is None else predicate.token(through)
    return [(head.start, last.end, words)]


def _prefix(text: str, predicate: Predicate, index: int, words: str) -> Rewrite:
    """Put `words` before a token, and move the capital of a sentence's first word unless that word is a name."""
    token = predicate.tokens[index]
    all_capitals = text[:WINDOW].isupper()
    if any(earlier.is_word for earlier in predicate.tokens[:index]):
        if all_capitals:
            words = words.upper()
        return [(token.start, token.start, f"{words} ")]
    written = text[token.start : token.end]
    is_name = token.tag == "NP0" or (token.tag.startswith("NN") and not lemmas(token.word))
    if not is_name and token.word != "i" and written == written.capitalize() and not all_capitals:
        written = written.lower()
    return [(token.start, token.end, f"{_match_case(text, token, words)} {written}")]


def _prefix_each(text: str, predicate: Predicate, index: int, phrases: Sequence[str]) -> list[Rewrite]:
    return [_prefix(text, predicate, index, words) for words in phrases]


def _append(text: str, token: Token, word: str) -> Edit:
    return token.end, token.end, _match_case(text, token, f" {word}")


def _substitute(text: str, token: Token, words: str) -> Edit:
    return token.start, token.end, _match_case(text, token, words)


def _delete(predicate: Predicate, index: int) -> Edit:
    """Delete a token with the space before it."""
    return predicate.tokens[index - 1].end, predicate.tokens[index].end, ""


def _match_case(text: str, token: Token, words: str) -> str:
    """Capitalize `words` as `token` is. A single capital or an acronym does not mean that all is in capitals."""
    written = text[token.start : token.end]
    is_emphasis = len(written) > 1 and not token.tag.startswith("N")
    if written.isupper() and (is_emphasis or text[:WINDOW].isupper()):
        return words.upper()
    if written[0].isupper():
        return words[0].upper() + words[1:]
    return words
