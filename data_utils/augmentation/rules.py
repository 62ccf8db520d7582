"""Choose the function for a rule and a language, and build positives and hard negatives from the rules."""

import random
from collections.abc import Callable, Sequence

from . import chinese, english, punctuation
from .language import resolve_language

RULES = ("si", "aav", "dn", "pr", "ae", "nt", "aeda")
POSITIVE_RULES = ("si", "aav", "dn", "pr", "ae")

_PUNCTUATION_RULES: dict[str, Callable[[str, random.Random, str], str]] = {
    "si": punctuation.insert_symbol,
    "pr": punctuation.insert_pause,
    "aeda": punctuation.aeda,
}
_PREDICATE_RULES: dict[tuple[str, str], Callable[[str, random.Random], str]] = {
    ("aav", "en"): english.add_auxiliary,
    ("ae", "en"): english.affirm,
    ("dn", "en"): english.negate_twice,
    ("nt", "en"): english.negate,
    ("aav", "zh"): chinese.add_auxiliary,
    ("ae", "zh"): chinese.affirm,
    ("dn", "zh"): chinese.negate_twice,
    ("nt", "zh"): chinese.negate,
}


def augment(text: str, rule: str, rng: random.Random, language: str = "auto") -> str:
    """Apply one rule to a text. A rule that does not apply returns the text as it is.

        augment("he went to the meeting", "dn", random.Random(0))  # 'he did not fail to go to the meeting'

    Args:
        text: The text.
        rule: One of `RULES`.
        rng: The source of all randomness.
        language: `en`, `zh`, `other`, or `auto` to detect it.
    """
    _check_rule(rule)
    language = resolve_language(text, language)
    if not any(character.isalnum() for character in text):
        return text
    if rule in _PUNCTUATION_RULES:
        return _PUNCTUATION_RULES[rule](text, rng, language)
    if language == "other":
        return text
    return _PREDICATE_RULES[rule, language](text, rng)


def positive(text: str, rng: random.Random, rules: Sequence[str] = POSITIVE_RULES, language: str = "auto") -> str:
    """Try `rules` in random order and return the first change, or the text itself if no rule applies."""
    for rule in rules:
        _check_rule(rule)
    if "nt" in rules:
        raise ValueError("The rule 'nt' reverses the meaning, so it makes hard negatives and never positives.")
    language = resolve_language(text, language)
    for rule in rng.sample(list(rules), len(rules)):
        changed = augment(text, rule, rng, language)
        if changed != text:
            return changed
    return text


def hard_negative(text: str, rng: random.Random, language: str = "auto") -> str | None:
    """Return the text with the polarity of one predicate reversed (NT), or None if it has no such predicate."""
    changed = augment(text, "nt", rng, language)
    return None if changed == text else changed


def _check_rule(rule: str) -> None:
    if rule not in RULES:
        raise ValueError(f"Unknown augmentation rule {rule!r}. Choose from: {', '.join(RULES)}.")
