"""Show what the rules do to a corpus: examples, and the fraction of texts that each rule changes."""

import random
from collections import Counter
from collections.abc import Sequence

from .language import resolve_language
from .rules import RULES, augment

SAMPLE_SIZE = 2000

_TITLES = {
    "si": "symbol insertion",
    "aav": "affirmative auxiliary verb",
    "dn": "double negation",
    "pr": "punctuation repeat insertion",
    "ae": "affirmation enhancement",
    "nt": "negation transformation, a hard negative",
    "aeda": "random punctuation",
}


def change_rates(texts: Sequence[str], seed: int, language: str = "auto") -> dict[str, float]:
    """Return the fraction of texts that each rule changes, on a seeded sample of at most `SAMPLE_SIZE` texts."""
    sample = _sample(texts, seed)
    return {rule: len(_changes(sample, rule, seed, language)) / max(len(sample), 1) for rule in RULES}


def preview(texts: Sequence[str], count: int, seed: int, language: str = "auto") -> str:
    """Return a printable report with each rule's change rate and up to `count` of its changes."""
    if count < 0:
        raise ValueError(f"The number of examples must not be negative, but is {count}.")
    sample = _sample(texts, seed)
    if not sample:
        return "There are no texts to augment."
    scope = f"all {len(texts):,} texts"
    if len(sample) < len(texts):
        scope = f"a sample of {len(sample):,} of the {len(texts):,} texts"
    languages = Counter(resolve_language(text, language) for text in sample)
    lines = [
        f"Measured on {scope} (seed {seed}).",
        "Languages: " + ", ".join(f"{name} {number:,}" for name, number in languages.most_common()) + ".",
    ]
    if "other" in languages:
        lines.append("Texts that are neither English nor Chinese get only SI, PR and AEDA.")
    for rule in RULES:
        changes = _changes(sample, rule, seed, language)
        lines += ["", f"{rule.upper()} ({_TITLES[rule]}): changes {len(changes) / len(sample):.1%} of texts"]
        for before, after in changes[:count]:
            lines += [f"  - {' '.join(before.split())}", f"  + {' '.join(after.split())}"]
    return "\n".join(lines)


def _sample(texts: Sequence[str], seed: int) -> list[str]:
    indices = random.Random(seed).sample(range(len(texts)), min(len(texts), SAMPLE_SIZE))
    return [texts[index] for index in indices]


def _changes(texts: Sequence[str], rule: str, seed: int, language: str) -> list[tuple[str, str]]:
    """Apply a rule to each text, and return those that it changes, before and after."""
    rng = random.Random(f"{seed}/{rule}")  # A string seed goes through SHA-512, not through hash().
    changes = []
    for text in texts:
        augmented = augment(text, rule, rng, language)
        if augmented != text:
            changes.append((text, augmented))
    return changes
