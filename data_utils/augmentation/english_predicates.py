"""Find the predicates that an English text asserts, from part-of-speech tags and a scan of its clauses.

The tags are CLAWS5. A verb's tag is V, then B (be), D (do), H (have) or V (any other), then its form: B (base),
Z (third person), D (past), I (infinitive), G (-ing) or N (participle); VM0 is a modal. The others that matter here are
NN (noun), NP0 (name), PN (pronoun), AJ (adjective), AV0 (adverb), XX0 (not), AT0, DT0 and DPS (determiners),
PR (preposition), CJC (coordinator), CJS and CJT (subordinators), and PU (punctuation).
"""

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
_ONLY_SUBJECTS = _SUBJECTS - {"it", "you"}  # Pronouns that cannot be objects.
_NOMINAL_TAGS = ("NN", "NP", "PN", "AJ")  # Tags with which a noun phrase can end.
_OBJECT_TAGS = ("AT0", "DT0", "PNP", "DPS")  # Tags with which an object begins.
# Without a subject, these are short for "I love it" and the like, and are no commands.
_FIRST_PERSON_VERBS = {"thank", "let", "love", "like", "hope", "hate", "wish", "think", "guess", "want", "need"}


class Token(NamedTuple):
    """A word or punctuation mark, with its offsets in the text."""

    word: str  # Lower case, with straight apostrophes.
    tag: str
    start: int
    end: int

    @property
    def is_word(self) -> bool:
        return self.word[:1].isalnum()


Sentence = tuple[Token, ...]

_NO_TOKEN = Token("", "", 0, 0)


class Predicate(NamedTuple):
    """The finite verb of a clause, or a verbless fragment."""

    tokens: Sentence
    clause: int  # Index of the first token of the clause.
    head: int  # Index of the finite verb, or of the first word of a fragment.
    kind: Kind
    form: str  # The head's full form: "is" for "'s".
    lemma: str
    tense: str  # VBZ, VBP or VBD.
    negation: int | None  # Index of the word that negates the predicate.

    def token(self, index: int) -> Token:
        """Return a token of the sentence, or an empty one beyond either end."""
        return _token_at(self.tokens, index)

    @property
    def before(self) -> Token:
        """The token before the head."""
        return self.token(self.head - 1)

    @property
    def after(self) -> Token:
        """The token after the head."""
        return self.token(self.head + 1)

    @property
    def negated(self) -> bool:
        return self.negation is not None


@lru_cache(maxsize=1 << 14)
def find_predicates(text: str) -> tuple[Predicate, ...]:
    """Return the predicates of statements and commands in `text`, which the caller cuts to `WINDOW` characters.

    Fragments count only if the text has no main clause. A fragment with a relative clause is edited in that clause.
    """
    sentences = list(_sentences(text))
    if len(text) >= WINDOW and len(sentences) > 1:
        sentences.pop()  # It was cut short, and may be a question.
    clauses: list[Predicate] = []
    fragments: list[Predicate] = []
    for tokens in sentences:
        if _is_question(tokens):
            continue
        main, relative = _scan_clauses(tokens)
        if main:
            clauses += main
        elif fragment := _read_fragment(tokens):
            fragments.append(relative[0] if relative else fragment)
    return tuple(clauses or fragments)


def _token_at(tokens: Sentence, index: int) -> Token:
    if 0 <= index < len(tokens):
        return tokens[index]
    return _NO_TOKEN


def _sentences(text: str) -> Iterator[Sentence]:
    """Tokenize a text, split it after final punctuation and at line breaks, and tag each sentence."""
    matches: list[regex.Match[str]] = []
    for match in _TOKEN.finditer(text):
        if matches:
            previous = matches[-1]
            after_final_mark = previous[0] in ".!?" and match[0] not in ".!?"
            if after_final_mark or "\n" in text[previous.end() : match.start()]:
                yield _tag_sentence(matches)
                matches = []
        matches.append(match)
    if matches:
        yield _tag_sentence(matches)


def _tag_sentence(matches: list["regex.Match[str]"]) -> Sentence:
    words = []
    for match in matches:
        word = match[0].lower().replace("’", "'")
        words.append(_SPELLINGS.get(word, word))
    tags = tag_english(words)
    tokens = []
    for index, match in enumerate(matches):
        tags[index] = _corrected_tag(words, tags, index)
        tokens.append(Token(words[index], tags[index], match.start(), match.end()))
    return tuple(tokens)


def _corrected_tag(words: list[str], tags: list[str], index: int) -> str:
    """Correct the tagger's commonest mistakes about finite verbs, from their neighbours and the lexicon."""
    word, tag = words[index], tags[index]
    left = index - 1
    if index > 1 and tags[left] == "AV0":
        left -= 1
    before = words[left] if index > 0 else ""
    after = words[index + 1] if index + 1 < len(words) else ""

    if word == "'s" and tag.startswith("V"):
        follows_noun = index > 0 and tags[index - 1].startswith("N")
        if follows_noun and after not in ("a", "an", "not", "too", "so", "been", "got"):
            return "POS"
        return tag
    if before in ("has", "have", "had") and word.endswith("ed") and after in ("a", "an", "the", "his", "her"):
        return "VVN"
    if not tag.startswith(("NN", "NP", "PR", "AJ")):
        return tag
    verbs = lemmas(word).get("VERB")
    if not verbs:
        return tag
    if before in ("i", "we", "they") and word in verbs:
        return "VVB"
    subject_leads = left <= 0 or tags[left - 1].startswith(("PU", "CJ"))
    has_subject = subject_leads and before in ("it", "he", "she", "this")
    opens_sentence = index == 0 and after in ("a", "an", "its", "the")
    if (has_subject or opens_sentence) and word in verb_forms(verbs[0], "VBZ"):
        return "VVZ"
    return tag


def _is_question(tokens: Sentence) -> bool:
    first = tokens[0]
    second = _token_at(tokens, 1)
    if second.word == "n't":
        second = _token_at(tokens, 2)
    is_auxiliary = first.tag.startswith(("VB", "VD", "VH", "VM")) and first.tag[-1] in "BZD0"
    if is_auxiliary and (second.word in _SUBJECTS or second.word in ("this", "that", "there", "anyone")):
        return True
    if first.word in ("why", "how", "who", "where", "what") and second.tag.startswith(("VD", "VM")):
        return True
    return any(token.word == "?" for token in tokens)


def _outside_brackets(tokens: Sentence) -> Iterator[int]:
    """Yield the indices of the tokens that are not in an aside or a quoted title."""
    depth = 0
    for index, token in enumerate(tokens):
        if token.word in ("(", "``"):
            depth += 1
        elif token.word in (")", "''") and depth > 0:
            depth -= 1
        if depth == 0:
            yield index


def _scan_clauses(tokens: Sentence) -> tuple[list[Predicate], list[Predicate]]:
    """Return the predicates of main clauses and of relative clauses. Each subordinator claims the next finite verb."""
    main: list[Predicate] = []
    relative: list[Predicate] = []
    subordinators: list[int] = []  # Those that still wait for their verb.
    clause = 0
    needs_verb = True
    for index in _outside_brackets(tokens):
        token = tokens[index]
        before, after = _token_at(tokens, index - 1), _token_at(tokens, index + 1)
        if token.word in _BREAKS or _coordinates_clauses(tokens, index):
            if needs_verb and index > clause and token.word in ("--", "-"):
                subordinators = []  # An aside between the subject and its verb.
            elif not subordinators or token.word in _BREAKS:
                subordinators = []
                clause = index + 1
                if token.word != "--" or after.word in _SUBJECTS:
                    needs_verb = True
        elif token.word == ",":
            subordinators = [position for position in subordinators if position == index - 1]
        elif _is_subordinator(tokens, index) or (not subordinators and _opens_bare_relative(tokens, index)):
            subordinators.append(index)
        elif not _is_finite(token) or before.word == "to":
            continue
        elif subordinators:
            subordinator = subordinators.pop()
            modifies_noun = before.word in ("that", "which", "who") and _token_at(tokens, index - 2).tag.startswith("N")
            predicate = _read_predicate(tokens, clause, index)
            if predicate and modifies_noun and not subordinators and subordinator == index - 1:
                relative.append(predicate)
        elif needs_verb and not _is_finite(after) and _is_main_verb(tokens, clause, index):
            needs_verb = False
            if predicate := _read_predicate(tokens, clause, index):
                main.append(predicate)
    return main, relative


def _coordinates_clauses(tokens: Sentence, index: int) -> bool:
    """True for an "and", "but" or "yet" that begins a new main clause."""
    after_comma = _token_at(tokens, index - 1).word == ","
    following = _token_at(tokens, index + 1).word
    if tokens[index].word == "and":
        return after_comma and following in _SUBJECTS
    if tokens[index].word in ("but", "yet"):
        return following in _SUBJECTS or (after_comma and following in ("the", "this", "there"))
    return False


def _is_subordinator(tokens: Sentence, index: int) -> bool:
    token = tokens[index]
    before, after = _token_at(tokens, index - 1), _token_at(tokens, index + 1)
    if token.word in _WEAK_OPENERS and not _is_finite(token):
        leads = before.word in ("", "but", "and", "even") and (token.tag == "CJS" or token.word == "once")
        return leads or after.word in _SUBJECTS or (token.word in ("as", "than") and _is_finite(after))
    if token.word == "that":
        return (token.tag in ("CJT", "PNQ") and index > 0) or before.tag.startswith(_NOMINAL_TAGS)
    return token.tag in ("CJS", "CJT", "PNQ", "DTQ", "AVQ") and token.word not in ("however", "for")


def _opens_bare_relative(tokens: Sentence, index: int) -> bool:
    """True for the subject of a relative clause without "that": "the film he made"."""
    return (
        tokens[index].word in _SUBJECTS
        and _token_at(tokens, index - 1).tag.startswith(_NOMINAL_TAGS)
        and _is_finite(_token_at(tokens, index + 1))
    )


def _is_finite(token: Token) -> bool:
    return token.tag == "VM0" or (token.tag.startswith("V") and token.tag[-1] in "ZBD")


def _is_main_verb(tokens: Sentence, clause: int, head: int) -> bool:
    """True for a main verb, and not a noun, a participle or a second verb that the tagger took for one."""
    token, after = tokens[head], _token_at(tokens, head + 1)
    subject_end = head - 1
    while subject_end >= clause and (tokens[subject_end].tag in ("AV0", "XX0") or tokens[subject_end].word in _QUOTES):
        subject_end -= 1
    if subject_end < clause:  # There is no subject.
        if token.tag == "VVB":  # A command, unless it is a title with a verb of its own: "Read My Lips is ...".
            return after.word != "as" and not _has_later_verb(tokens, head)
        return token.tag != "VVD" or after.tag in _OBJECT_TAGS

    subject = tokens[subject_end]
    if subject.tag in ("CJC", "AT0", "DPS", "POS", "PRF", "TO0"):
        return False
    if token.tag in ("VVB", "VDB") and after.tag != "XX0":
        return subject.tag in ("NN2", "NN0") or subject.word in ("i", "you", "we", "they", "both", "all", "please")
    if token.tag == "VVD" and subject.word not in _SUBJECTS:  # A past tense, or a participle: "a tale told badly".
        if _has_later_verb(tokens, head) or token.word in ("called", "named", "titled"):
            return False
        if after.tag in _OBJECT_TAGS or after.tag == "TO0":
            return True
        return tokens[clause].word not in ("a", "an") and subject.word != "," and after.word not in ("by", "with", ",")
    if token.tag == "VVZ":
        return subject.tag not in ("AJ0", "PRP") and subject.word not in ("i", "you", "we", "they")
    return True


def _has_later_verb(tokens: Sentence, index: int) -> bool:
    return any(map(_is_finite, _rest_of_clause(tokens, index + 1)))


def _rest_of_clause(tokens: Sentence, start: int) -> Iterator[Token]:
    """Yield the tokens from `start` up to where another clause begins."""
    for index in range(start, len(tokens)):
        token = tokens[index]
        joins_verbs = token.tag == "CJC" and start > 0 and _is_finite(_token_at(tokens, index + 1))
        is_subject = token.word in _SUBJECTS and token.word != "it"
        if joins_verbs or is_subject or token.word in _BREAKS or _is_subordinator(tokens, index):
            return
        yield token


def _adverb_span(tokens: Sentence, clause: int, head: int) -> tuple[int, int]:
    """Return the start and the end of the run of adverbs around a verb."""
    start = head
    while start > clause and (tokens[start - 1].tag == "AV0" or tokens[start - 1].word in _NEGATIVE_ADVERBS):
        start -= 1
    end = head + 1
    while _token_at(tokens, end).tag in ("AV0", "XX0") and tokens[end].word not in _NEGATIVE_OBJECTS:
        end += 1
    return start, end


def _subject_words(tokens: Sentence) -> list[str]:
    """Return the words before a verb, without an introductory phrase that ends in a comma."""
    words = [token.word for token in tokens]
    if "," not in words or words[-1] == ",":
        return words
    words_after_comma = words[::-1].index(",")
    return words[-words_after_comma:]


def _find_negation(tokens: Sentence, first: int, head: int, last: int) -> int | None:
    """Find the first word from `first` to `last` that negates the verb at `head`."""
    for index in range(first, head):
        if tokens[index].word in _NEGATIVE_ADVERBS:
            return index
    for index in range(head + 1, last + 1):
        if _is_negative(_token_at(tokens, index)):
            return index
    return None


def _read_predicate(tokens: Sentence, clause: int, head: int) -> Predicate | None:
    """Describe the finite verb at `head`. None if the rules could not edit it safely."""
    token, before = tokens[head], _token_at(tokens, head - 1)
    adverbs_start, adverbs_end = _adverb_span(tokens, clause, head)
    following = _token_at(tokens, adverbs_end)
    subject = _subject_words(tokens[clause:adverbs_start])
    if (subject and subject[0] in _NEGATIVE_SUBJECTS) or subject[:2] in (["the", "more"], ["the", "less"]):
        return None
    verb = _classify_verb(token, following)
    if verb is None or before.word in ("here", "so", "nor", "let"):
        return None

    kind, form, lemma, tense = verb
    if kind == "verb" and _token_at(tokens, head + 1).tag == "XX0":
        if lemma != "do":
            return None  # "Need not", "matters not".
        kind = "do"
    if kind in ("be", "modal") and adverbs_end == head + 1 and following.tag[:2] in ("PU", ""):
        return None  # The complement is missing or has moved: "it is, at best, ...".
    if not subject and ((kind == "be" and form != "is") or (_is_negative(before) and lemma in ("do", "have"))):
        return None  # An inversion: "were he alive", "rarely has a film".
    if token.tag in ("VVB", "VDB") and subject in ([], ["please"]):
        if lemma in _FIRST_PERSON_VERBS:
            return None
        kind = "imperative"

    last = adverbs_end
    if kind in ("perfect", "do", "modal") and following.tag.startswith("V"):
        last += 1  # The object of the main verb can negate too: "has seen nothing".
    negation = _find_negation(tokens, adverbs_start, head, last)
    return Predicate(tokens, clause, head, kind, form, lemma, tense, negation)


def _full_form(token: Token, following: Token) -> str:
    if token.word == "'s":
        return "has" if token.tag == "VHZ" or following.word in ("been", "got") else "is"
    if token.word == "'d":
        return "would" if following.tag.endswith("I") else "had"
    return _FULL_FORMS.get(token.word, token.word)


def _verb_lemma(form: str, tense: str) -> str | None:
    """Find the verb whose form in `tense` is `form`."""
    for lemma in lemmas(form).get("VERB", ()):
        inflected = (lemma,) if tense == "VBP" else verb_forms(lemma, tense)
        if form in inflected:
            return lemma
    return None


def _classify_verb(token: Token, following: Token) -> tuple[Kind, str, str, str] | None:
    """Return the kind, full form, lemma and tense of a finite verb, given the first word after its adverbs."""
    form = _full_form(token, following)
    tense = {"Z": "VBZ", "D": "VBD"}.get(token.tag[-1], "VBP")
    verb_follows = following.tag.startswith("V")
    is_inverted = following.word in _ONLY_SUBJECTS
    if form in _MODALS:
        if not verb_follows:
            return None
        return "modal", form, form, tense
    if form in _BE:
        if is_inverted:
            return None
        return "be", form, "be", tense

    lemma = _verb_lemma(form, tense)
    if lemma is None or lemma == "be" or (form == "had" and following.word == "better"):
        return None
    if lemma == "have" and following.tag in ("VVN", "VVD", "VBN", "VDN", "VHN"):
        return "perfect", form, lemma, tense
    if token.word.startswith("'") or (lemma in ("do", "have") and is_inverted):
        return None
    if lemma == "do" and verb_follows:
        return "do", form, lemma, tense
    return "verb", form, lemma, tense


def _is_negative(token: Token) -> bool:
    return token.word in _NEGATIVE_OBJECTS or token.word in _NEGATIVE_ADVERBS


def _fragment_start(tokens: Sentence) -> int | None:
    """Return the index of a sentence's first word, unless a quote or a bracket opens before it."""
    for index, token in enumerate(tokens):
        if token.is_word:
            return index
        if token.word in _QUOTES or token.word == "(":
            return None
    return None


def _begins_verdict(tokens: Sentence, index: int) -> bool:
    """True if, after any adverbs, a description begins ("too long", "a fine debut") or a ranking ("the best")."""
    while _token_at(tokens, index).tag == "AV0" and tokens[index].word not in _NEGATIVE_ADVERBS:
        index += 1
    first = _token_at(tokens, index)
    if first.tag in ("AJ0", "AJC") or first.word in ("a", "an", "another"):
        return True
    if first.word in ("one", "the"):
        return any(token.tag == "AJS" or token.word in ("of", "most") for token in tokens[index + 1 : index + 3])
    return False


def _read_fragment(tokens: Sentence) -> Predicate | None:
    """Read a verbless verdict such as "a fine debut" or "far too long" as the complement of a missing "it is"."""
    start = _fragment_start(tokens)
    if start is None:
        return None
    # A finite verb with no subordinator before it belongs to a main clause that the scan refused.
    if any(_is_finite(token) and token.tag != "VVD" for token in _rest_of_clause(tokens, 0)):
        return None
    negation = None
    verdict = start
    if tokens[start].word in ("not", "never", "hardly"):
        negation = start
        verdict += 1
    if not _begins_verdict(tokens, verdict):
        return None
    return Predicate(tokens, start, start, "fragment", tokens[start].word, "be", "VBZ", negation)
