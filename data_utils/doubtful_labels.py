"""Find the labels that are no classes: placeholders such as `?`, and typos such as `Biling` beside `Billing`."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from .labels import label_key
from .rows import Row
from .tags import split_tags

logger = logging.getLogger(__name__)

PLACEHOLDER = re.compile(r"\?+|tbd|tbc|idk|待定")
# Some tasks have classes of these names, so they are doubted only where they are rare.
HESITATIONS = ("todo", "unsure", "not sure", "unclear", "n/a", "skip", "check")
MOST_SLIPS = 2  # a label that is given more often is meant
LEAST_LEAD = 3  # a slip is at least so many times rarer than the class that it is compared with
LEAST_LIKENESS = 0.8  # of a typo and the right word; `import` and `export` have 0.67, `internal` and `external` 0.75

_WORD = re.compile(r"[^\W_]+|[+#<>=]|^-")


def is_placeholder(label: str) -> bool:
    """True for a label that only says that the row has none yet."""
    return bool(PLACEHOLDER.fullmatch(label_key(label)))


def _is_misspelt_word(word: str, right: str) -> bool:
    shorter, longer = sorted((word, right), key=len)
    if len(longer) < 5 or not (word + right).isalpha():
        return False
    if longer.endswith(shorter):  # a prefix makes another word: `relevant` and `irrelevant`
        return False
    return len(longer) - len(shorter) < 2 and SequenceMatcher(None, word, right).ratio() >= LEAST_LIKENESS


def _is_typo(key: str, right: str) -> bool:
    """True if two labels differ only in punctuation, or in the spelling of one word."""
    words, right_words = _WORD.findall(key), _WORD.findall(right)
    if not words or any(map(str.isdigit, key)) or len(words) != len(right_words):
        return False
    differing = [pair for pair in zip(words, right_words, strict=True) if pair[0] != pair[1]]
    return not differing or (len(differing) == 1 and _is_misspelt_word(*differing[0]))


def doubtful_labels(labels: Iterable[str], tags: bool = False) -> dict[str, str]:
    """Map each label that should not be learnt to the reason. With `tags`, a label is a cell of several.

    doubtful_labels(["Billing"] * 7 + ["Login"] * 6 + ["Biling", "?"])
    # {"Biling": "'Biling' looks like a typo of 'Billing'", "?": "'?' is a placeholder"}
    """
    cells = Counter(labels)
    parts = {cell: split_tags(cell) if tags else [cell] for cell in cells}
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for cell, count in cells.most_common():
        for name in parts[cell]:
            counts[label_key(name)] += count
            spelling.setdefault(label_key(name), name)

    reasons = {}
    common = [key for key, count in counts.most_common() if count >= LEAST_LEAD and not is_placeholder(key)]
    for key, count in counts.items():
        commoner = [other for other in common if counts[other] >= LEAST_LEAD * count] if count <= MOST_SLIPS else []
        if is_placeholder(key) or (key in HESITATIONS and len(commoner) > 1):
            reasons[key] = f"{spelling[key]!r} is a placeholder"
        elif right := next((other for other in commoner if _is_typo(key, other)), None):
            reasons[key] = f"{spelling[key]!r} looks like a typo of {spelling[right]!r}"
    return {cell: reasons[label_key(name)] for cell in cells for name in parts[cell] if label_key(name) in reasons}


def clear_doubtful_labels(splits: Mapping[str, Sequence[Row]], source: str, tags: bool) -> None:
    """Take from the rows of all splits the labels that are doubtful in `train`, and name them."""
    doubtful = doubtful_labels((row["label"] for row in splits["train"] if row["label"] is not None), tags)
    if not doubtful:
        return
    reasons = "; ".join(list(dict.fromkeys(doubtful.values()))[:10])
    logger.warning(f"{source}: not learnt, unless --skip_doubtful_labels false: {reasons}.")
    for rows in splits.values():
        for row in rows:
            if row["label"] in doubtful:
                row["label"] = None
