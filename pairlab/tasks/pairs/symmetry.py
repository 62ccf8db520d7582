"""Tell whether the order of a pair can matter to its label.

A model that wrongly ignores the order cannot learn its task, and one that wrongly heeds it is only unsteady. So the
order is ignored only where the names say that it may be, or where they allow it and the rows show no order.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median, pstdev
from typing import Any

from scipy.special import bdtrc

from data_utils.formats.headers import name_key
from data_utils.loading import Data
from data_utils.rows import Row, sample
from modeling.words import split_words

logger = logging.getLogger(__name__)
Pair = tuple[str, ...]

# All of these are matched against names in the form that `name_key` gives.
DIRECTED_LABEL = re.compile(r"entail|contradict|impl[iy]|broader|narrower|specific|general|better|worse|蕴含|矛盾")
SYMMETRIC_LABEL = re.compile(r"para(ph|f)r|dup|doublon|[eéä]quivalen|synonym|重复|同义|等价|复述")
# A question can match an answer, so these leave it to the columns.
ALIKE_LABEL = re.compile(r"same|similar|match|identi|related|gleich|ähnlich|igual|相似|相同|匹配|一致")
PLAIN_LABEL = re.compile(r"(label)?\d+|yes|no?|y|true|false|t|f|pos(itive)?|neg(ative)?|ja|nein|oui|non|s[ií]|是|否")
COLUMN_NUMBER = re.compile(r"\d+|first|second|left|right|other|(pair|one|two|[abxy一二])$")

JUDGED_ROWS = 2000
CLEAR_SHARE = 0.8  # of the pairs whose order can be told. Chance is a half.
LONGER = 1.5  # times as long. A text that rewords another is often a little longer or shorter.
SIGNIFICANCE = 0.01
NOISY_LABELS = 0.2


def _are_twins(columns: Sequence[str]) -> bool:
    """True for names that differ only in their numbering, such as question1 and question2, or text and text_b."""
    return len({COLUMN_NUMBER.sub("", name_key(column)) for column in columns}) <= 1


def _is_clear_majority(votes: Sequence[int]) -> bool:
    """True if far more than half of the votes other than 0 are positive."""
    ayes = sum(vote > 0 for vote in votes)
    cast = sum(vote != 0 for vote in votes)
    return ayes > CLEAR_SHARE * cast and bdtrc(ayes - 1, cast, 0.5) < SIGNIFICANCE


def _length_tells_order(pairs: Sequence[Pair]) -> bool:
    """True if the text on one side is mostly far longer, as a premise or a document is."""
    for side in (pairs, [pair[::-1] for pair in pairs]):
        is_far_longer = median(len(first) / max(1, len(second)) for first, second in side) >= LONGER
        if is_far_longer and _is_clear_majority([len(first) - len(second) for first, second in side]):
            return True
    return False


def _words_tell_order(pairs: Sequence[Pair]) -> bool:
    """True if a pair's order can be guessed from the side that its words take in the other pairs."""
    differences = []
    leaning: Counter[str] = Counter()
    for first, second in pairs:
        difference = Counter(set(split_words(first)))
        difference.subtract(set(split_words(second)))
        differences.append(difference)
        leaning.update(difference)
    votes = [sum(side * (leaning[word] - side) for word, side in difference.items()) for difference in differences]
    return _is_clear_majority(votes)


def _swapping_changes_labels(label_of: Mapping[Pair, Any], has_scores: bool) -> bool:
    """True if the pairs that occur in both orders have two labels more often than noise explains."""
    both_ways = [(label_of[pair], label_of[pair[::-1]]) for pair in label_of if pair[::-1] in label_of]
    if has_scores:
        spread = pstdev(label_of.values())
        changes = sum(abs(one - other) > spread for one, other in both_ways)
    else:
        changes = sum(one != other for one, other in both_ways)
    return changes > NOISY_LABELS * len(both_ways)


def _rows_show_order(rows: Sequence[Row], has_scores: bool) -> bool:
    """True if, among the pairs of some label, the first texts can be told from the second ones."""
    label_of = {row["texts"]: row["label"] for row in rows if row["texts"][0] != row["texts"][1]}
    if not label_of:
        return False
    if _swapping_changes_labels(label_of, has_scores):
        return True
    if has_scores:
        middle = median(label_of.values())
        label_of = {pair: score > middle for pair, score in label_of.items()}
    groups = defaultdict(list)
    used: set[str] = set()
    for pair in sample(list(label_of), JUDGED_ROWS, seed=0):
        if used.isdisjoint(pair):  # a text that recurs in one column would give its side away
            groups[label_of[pair]].append(pair)
            used.update(pair)
    every_pair = [pair for group in groups.values() for pair in group]
    return any(_length_tells_order(pairs) or _words_tell_order(pairs) for pairs in (every_pair, *groups.values()))


def _judge(data: Data, label_column: str) -> tuple[bool, str]:
    """Decide, and give the reason."""
    if data.task:
        return data.task.symmetric, f"the task is {data.task.name}"
    labels = [name_key(name) for name in data.label_names or ()]
    column = name_key(label_column)
    if any(map(DIRECTED_LABEL.search, [*labels, column])):
        return False, "the labels name a direction"
    if len(labels) <= 2 and any(map(SYMMETRIC_LABEL.search, [*labels, column])):
        return True, "the labels hold in both directions"
    if not _are_twins(data.text_columns):
        return False, f"the columns {' and '.join(data.text_columns)} have different roles"
    says_alike = any(ALIKE_LABEL.search(name) or SYMMETRIC_LABEL.search(name) for name in [*labels, column])
    if says_alike and len(labels) <= 2:
        return True, "the labels hold in both directions"
    if not says_alike and not all(map(PLAIN_LABEL.fullmatch, labels)):
        return False, "the labels may name a direction"
    if _rows_show_order(data.splits["train"], has_scores=data.label_names is None):
        return False, "the first texts differ in kind from the second ones"
    return True, "nothing tells the first texts from the second ones"


def is_symmetric(data: Data, label_column: str | None = None) -> bool:
    """Decide from the task, or from the labels, the columns and the training rows, and log the reason."""
    symmetric, reason = _judge(data, label_column or "")
    if symmetric:
        logger.info(f"Both orders of a pair get one answer, since {reason}. --symmetric false heeds the order.")
    else:
        logger.info(f"The order of a pair counts, since {reason}. --symmetric gives both orders one answer.")
    return symmetric
