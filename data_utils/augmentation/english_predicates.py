"""Find the predicates that an English text asserts, from part-of-speech tags and a scan of its clauses."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import regex

from .taggers import lemmas, tag_english, verb_forms

WINDOW = 1000  # Characters analysed. An encoder truncates long texts, so a later edit would be lost anyway.

Kind = Literal["verb", "be", "perfect", "do", "modal", "imperative", "fragment"]

_TOKEN = regex.compile(
    r"(?:https?://|www\.)\S*[\w/]|-[lr][rsc]b-|(?:mrs?|ms|dr|prof|st|vs|jr|(?:[a-z]\.)+[a-z]|[b-hj-z])\.(?=\s)"
    r"|can(?=not\b)|\w+?(?=n['’]t\b)|n['’]t\b|['’](?:s|re|ve|ll|d|m)\b"
    r"|\w+(?:(?:[-/.@*&]+|(?<=\d)[,:]|['’](?!(?:s|re|ve|ll|d|m)\b))\w+)*|\.{2,}|-{2,}|``|''|\S",
    regex.IGNORECASE,
)
_SPELLINGS = {"-lrb-": "(", "-rrb-": ")", "[": "(", "]": ")", "—": "--", "–": "--", "…": "...", "“": '"', "”": '"'}
_FULL_FORMS = {"ca": "can", "wo": "will", "sha": "shall", "'ll": "will", "'re": "are", "'m": "am", "'ve": "have"}
_SUBJECTS = {"i", "you", "he", "she", "it", "we", "they"}
_BREAKS = {";", ":", "--", "...", "-"}
_QUOTES = {'"', "``", "''", "`", "'"}
_MODALS = {"can", "could", "will", "would", "shall", "should", "may", "might", "must"}
_BE = {"is", "are", "am", "was", "were"}
_NEGATIVE_ADVERBS = {"not", "n't", "never", "hardly", "barely", "scarcely", "rarely", "seldom", "neither", "no"}
_NEGATIVE_OBJECTS = {"no", "nothing", "none", "nobody", "nowhere", "neither", "little", "few"}
_NEGATIVE_SUBJECTS = {"no", "not", "nothing", "none", "nobody", "neither", "nor", "few", "little", "only"}
_WEAK_OPENERS = {"as", "than", "like", "before", "after", "until", "since", "once", "except"}  # Also prepositions.


class Token(NamedTuple):
    word: str  # Lower case, with straight apostrophes.
    tag: str
    start: int
    end: int


class Predicate(NamedTuple):
    tokens: tuple[Token, ...]  # The whole sentence.
    clause: int  # Index of the first token of the clause.
    head: int  # Index of the finite verb, or of the first word of a fragment.
    kind: Kind
    form: str  # The head spelt out: "is" for "'s".
    lemma: str
    tense: str  # VBZ, VBP or VBD.
    negation: int | None  # Index of the word that negates the predicate.

    def token(self, index: int) -> Token:
        """Return a token of the sentence, or an empty one beyond either end."""
        return _at(self.tokens, index)


@lru_cache(maxsize=1 << 14)
def find_predicates(text: str) -> tuple[Predicate, ...]:
    """Return the predicates of statements and commands in `text`, which the caller cuts to `WINDOW` characters."""
    sentences = list(_sentences(text))
    if len(text) >= WINDOW and len(sentences) > 1:
        sentences.pop()  # It was cut short, and may be a question.
    clauses: list[Predicate] = []
    fragments: list[Predicate] = []
    for tokens in sentences:
        if not _is_question(tokens):
            main, relative = _scan(tokens)
            fragment = [] if main else _fragment(tokens)
            clauses += main
            fragments += relative[:1] if relative and fragment else fragment
    return tuple(clauses or fragments)


def _at(tokens: tuple[Token, ...], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else Token("", "", 0, 0)


def _sentences(text: str) -> Iterator[tuple[Token, ...]]:
    matches = list(_TOKEN.finditer(text))
    start = 0
    for stop, match in enumerate(matches, 1):
        following = matches[stop] if stop < len(matches) else None
        if (
            following is None
            or (match[0] in ".!?" and following[0] not in ".!?")
            or "\n" in text[match.end() : following.start()]
        ):
            words = [part[0].lower().replace("’", "'") for part in matches[start:stop]]
            words = [_SPELLINGS.get(word, word) for word in words]
            tags = _repair(words, tag_english(words))
            yield tuple(Token(w, t, *m.span()) for w, t, m in zip(words, tags, matches[start:stop], strict=True))
            start = stop


def _repair(words: list[str], tags: list[str]) -> list[str]:
    """Correct the tagger's commonest mistakes about finite verbs, from their neighbours and the lexicon."""
    for index, word in enumerate(words):
        left = index - 1 - (index > 1 and tags[index - 1] == "AV0")
        before, after = words[left] if index else "", "".join(words[index + 1 : index + 2])
        if word == "'s" and tags[index][0] == "V":
            if index and tags[index - 1][0] == "N" and after not in ("a", "an", "not", "too", "so", "been", "got"):
                tags[index] = "POS"
        elif before in ("has", "have", "had") and word.endswith("ed") and after in ("a", "an", "the", "his", "her"):
            tags[index] = "VVN"
        elif tags[index][:2] in ("NN", "NP", "PR", "AJ") and (verbs := lemmas(word).get("VERB")):
            leads = left <= 0 or tags[left - 1][:2] in ("PU", "CJ")
            if before in ("i", "we", "they") and word in verbs:
                tags[index] = "VVB"
            elif word in verb_forms(verbs[0], "VBZ") and (
                (leads and before in ("it", "he", "she", "this")) or (not index and after in ("a", "an", "its", "the"))
            ):
                tags[index] = "VVZ"
    return tags


def _is_question(tokens: tuple[Token, ...]) -> bool:
    first, second = tokens[0], _at(tokens, 2 if _at(tokens, 1).word == "n't" else 1)
    auxiliary = first.tag[:2] in ("VB", "VD", "VH", "VM") and first.tag[-1] in "BZD0"
    inverted = auxiliary and (second.word in _SUBJECTS or second.word in ("this", "that", "there", "anyone"))
    asks = first.word in ("why", "how", "who", "where", "what") and second.tag[:2] in ("VD", "VM")
    return inverted or asks or any(token.word == "?" for token in tokens)


def _scan(tokens: tuple[Token, ...]) -> tuple[list[Predicate], list[Predicate]]:
    """Return the predicates of main clauses and of relative clauses. Each subordinator claims the next finite verb."""
    main: list[Predicate] = []
    relative: list[Predicate] = []
    openers: list[int] = []
    clause, depth, wanted = 0, 0, True
    for index, token in enumerate(tokens):
        before, after = _at(tokens, index - 1), _at(tokens, index + 1)
        depth = max(0, depth + (token.word in ("(", "``")) - (token.word in (")", "''")))  # Asides and titles.
        if depth:
            continue
        if token.word in _BREAKS or (token.word in ("but", "and", "yet") and _starts_clause(tokens, index)):
            if wanted and index > clause and token.word in ("--", "-"):
                openers.clear()  # An aside between the subject and its verb.
            elif not openers or token.word in _BREAKS:
                openers, clause, wanted = [], index + 1, wanted or after.word in _SUBJECTS or token.word != "--"
        elif token.word == ",":
            openers = [i for i in openers if i == index - 1]
        elif _opens_clause(tokens, index):
            openers.append(index)
        elif (
            token.word in _SUBJECTS and before.tag[:2] in ("NN", "NP", "PN", "AJ") and not openers and _is_finite(after)
        ):
            openers.append(index)  # A relative clause without "that": "the film he made".
        elif _is_finite(token) and before.word != "to":
            predicate = _predicate(tokens, clause, index)
            if openers:
                opener = openers.pop()
                modifies = before.word in ("that", "which", "who") and _at(tokens, index - 2).tag[:1] == "N"
                if predicate and modifies and not openers and opener == index - 1:
                    relative.append(predicate)
            elif wanted and not _is_finite(after) and _has_subject(tokens, clause, index):
                wanted = False
                if predicate:
                    main.append(predicate)
    return main, relative


def _starts_clause(tokens: tuple[Token, ...], index: int) -> bool:
    after = _at(tokens, index + 1)
    if tokens[index].word == "and":
        return _at(tokens, index - 1).word == "," and after.word in _SUBJECTS
    return after.word in _SUBJECTS or (_at(tokens, index - 1).word == "," and after.word in ("the", "this", "there"))


def _opens_clause(tokens: tuple[Token, ...], index: int) -> bool:
    token, before, after = tokens[index], _at(tokens, index - 1), _at(tokens, index + 1)
    if token.word in _WEAK_OPENERS and not _is_finite(token):
        leads = before.word in ("", "but", "and", "even") and (token.tag == "CJS" or token.word == "once")
        return leads or after.word in _SUBJECTS or (token.word in ("as", "than") and _is_finite(after))
    if token.word == "that":
        return (token.tag in ("CJT", "PNQ") and index > 0) or before.tag[:2] in ("NN", "NP", "PN", "AJ")
    return token.tag in ("CJS", "CJT", "PNQ", "DTQ", "AVQ") and token.word not in ("however", "for")


def _is_finite(token: Token) -> bool:
    return token.tag == "VM0" or (token.tag[:1] == "V" and token.tag[-1] in "ZBD")


def _has_subject(tokens: tuple[Token, ...], clause: int, head: int) -> bool:
    """Tell a main verb from a noun, a participle or a second verb that the tagger took for one."""
    token, after, index = tokens[head], _at(tokens, head + 1), head - 1
    while index >= clause and (tokens[index].tag in ("AV0", "XX0") or tokens[index].word in _QUOTES):
        index -= 1
    if index < clause:
        if token.tag == "VVB":  # A command, unless it is a title with a verb of its own: "Read My Lips is ...".
            return after.word != "as" and not any(map(_is_finite, _until_subclause(tokens, head + 1)))
        return token.tag != "VVD" or after.tag in ("AT0", "DT0", "PNP", "DPS")
    before = tokens[index]
    if before.tag in ("CJC", "AT0", "DPS", "POS", "PRF", "TO0"):
        return False
    if token.tag in ("VVB", "VDB") and after.tag != "XX0":
        return before.tag in ("NN2", "NN0") or before.word in ("i", "you", "we", "they", "both", "all", "please")
    if token.tag == "VVD" and before.word not in _SUBJECTS:  # A past tense, or a participle: "a tale told badly".
        if any(map(_is_finite, _until_subclause(tokens, head + 1))) or token.word in ("called", "named", "titled"):
            return False
        if after.tag in ("AT0", "DT0", "PNP", "DPS", "TO0"):
            return True
        return tokens[clause].word not in ("a", "an") and before.word != "," and after.word not in ("by", "with", ",")
    return token.tag != "VVZ" or (before.tag not in ("AJ0", "PRP") and before.word not in ("i", "you", "we", "they"))


def _until_subclause(tokens: tuple[Token, ...], start: int) -> Iterator[Token]:
    for index in range(start, len(tokens)):
        token = tokens[index]
        joins = token.tag == "CJC" and start > 0 and _is_finite(_at(tokens, index + 1))
        if joins or token.word in _SUBJECTS - {"it"} or token.word in _BREAKS or _opens_clause(tokens, index):
            return
        yield token


def _predicate(tokens: tuple[Token, ...], clause: int, head: int) -> Predicate | None:
    token, first, last = tokens[head], head, head + 1  # The head's adverbs run from `first` to before `last`.
    while first > clause and (tokens[first - 1].tag == "AV0" or tokens[first - 1].word in _NEGATIVE_ADVERBS):
        first -= 1
    while _at(tokens, last).tag in ("AV0", "XX0") and tokens[last].word not in _NEGATIVE_OBJECTS:
        last += 1
    following = _at(tokens, last)
    subject = [other.word for other in tokens[clause:first]]
    if "," in subject[:-1]:
        subject = subject[len(subject) - subject[::-1].index(",") :] or subject
    if _NEGATIVE_SUBJECTS & set(subject[:1]) or subject[:2] in (["the", "more"], ["the", "less"]):
        return None
    if _at(tokens, head - 1).word in ("here", "so", "nor", "let") or not (verb := _classify(token, following)):
        return None
    kind, form, lemma, tense = verb
    if kind == "verb" and _at(tokens, head + 1).tag == "XX0":
        if lemma != "do":
            return None  # "Need not", "matters not".
        kind = "do"
    if kind in ("be", "modal") and last == head + 1 and following.tag[:2] in ("PU", ""):
        return None  # The complement is missing or has moved: "it is, at best, ...".
    if not subject and ((kind == "be" and form != "is") or (_negates(tokens, head - 1) and lemma in ("do", "have"))):
        return None  # An inversion: "were he alive", "rarely has a film".
    if token.tag in ("VVB", "VDB") and subject in ([], ["please"]):
        if lemma in ("thank", "let", "love", "like", "hope", "hate", "wish", "think", "guess", "want", "need"):
            return None  # Short for "I love it", not a command.
        kind = "imperative"

    beyond = last + (kind in ("perfect", "do", "modal") and following.tag[:1] == "V")
    negations = [index for index in range(first, head) if tokens[index].word in _NEGATIVE_ADVERBS]
    negations += [index for index in range(head + 1, beyond + 1) if _negates(tokens, index)]
    return Predicate(tokens, clause, head, kind, form, lemma, tense, min(negations, default=None))


def _classify(token: Token, following: Token) -> tuple[Kind, str, str, str] | None:
    """Return the kind, full form, lemma and tense of a finite verb, given the first word after its adverbs."""
    form, tense = _FULL_FORMS.get(token.word, token.word), {"Z": "VBZ", "D": "VBD"}.get(token.tag[-1], "VBP")
    if form == "'s":
        form = "has" if token.tag == "VHZ" or following.word in ("been", "got") else "is"
    elif form == "'d":
        form = "would" if following.tag[-1:] == "I" else "had"
    if form in _MODALS:
        return ("modal", form, form, tense) if following.tag[:1] == "V" else None
    if form in _BE:
        return None if following.word in _SUBJECTS - {"it", "you"} else ("be", form, "be", tense)
    lemma = next((lemma for lemma in lemmas(form).get("VERB", ()) if _inflects(lemma, tense, form)), "be")
    if lemma == "be" or (form == "had" and following.word == "better"):
        return None
    if lemma == "have" and following.tag in ("VVN", "VVD", "VBN", "VDN", "VHN"):
        return "perfect", form, lemma, tense
    if token.word[0] == "'" or (lemma in ("do", "have") and following.word in _SUBJECTS - {"it", "you"}):
        return None
    return "do" if lemma == "do" and following.tag[:1] == "V" else "verb", form, lemma, tense


def _negates(tokens: tuple[Token, ...], index: int) -> bool:
    return _at(tokens, index).word in _NEGATIVE_OBJECTS | _NEGATIVE_ADVERBS


def _inflects(lemma: str, tense: str, form: str) -> bool:
    return form == lemma if tense == "VBP" else form in verb_forms(lemma, tense)


def _fragment(tokens: tuple[Token, ...]) -> list[Predicate]:
    """Read a verbless verdict such as "a fine debut" or "far too long" as the complement of a missing "it is"."""
    start = next((index for index, token in enumerate(tokens) if token.word[0].isalnum()), None)
    if start is None or any(token.word in _QUOTES or token.word == "(" for token in tokens[:start]):
        return []
    negated = tokens[start].word in ("not", "never", "hardly")
    index = start + negated
    while _at(tokens, index).tag == "AV0" and tokens[index].word not in _NEGATIVE_ADVERBS:
        index += 1
    first = _at(tokens, index)
    describes = first.tag in ("AJ0", "AJC") or first.word in ("a", "an", "another")
    ranks = first.word in ("one", "the") and any(
        token.tag == "AJS" or token.word in ("of", "most") for token in tokens[index + 1 : index + 3]
    )
    # A finite verb with no subordinator before it belongs to a main clause that the scan refused.
    verb = any(_is_finite(token) and token.tag != "VVD" for token in _until_subclause(tokens, 0))
    if verb or not (describes or ranks):
        return []
    return [Predicate(tokens, start, start, "fragment", tokens[start].word, "be", "VBZ", start if negated else None)]
