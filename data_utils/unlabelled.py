"""Gather unlabelled rows: the texts or pairs of a file, and perturbed copies of the training pairs."""

import logging
import random
from collections.abc import Sequence
from typing import Any

from .arguments import SourceArguments
from .errors import DataError
from .formats.memory import as_source
from .formats.tables import Table
from .inputs import InputArguments
from .loading import Data
from .pretraining import split_words
from .rows import Row, has_all_texts

logger = logging.getLogger(__name__)

LONGEST_CUT = 0.35  # the largest fraction of a text's words that is deleted


def _delete_span(text: str, rng: random.Random) -> str:
    words = split_words(text)
    longest = max(1, round(LONGEST_CUT * len(words)))
    size = min(rng.randint(1, longest), len(words) - 1)
    start = rng.randint(0, len(words) - size)
    return "".join(words[:start] + words[start + size :]).strip()


def altered(pair: Sequence[str], rng: random.Random) -> tuple[str, ...]:
    """Perturb a pair: delete a span from each text, and swap the two, each with probability one half.

    A pair that lost no words is always swapped.
    """
    texts = list(pair)
    for index, text in enumerate(pair):
        if rng.random() < 0.5:
            texts[index] = _delete_span(text, rng)
    if rng.random() < 0.5 or texts == list(pair):
        texts.reverse()
    return tuple(texts)


def _read_pairs(file: str, args: SourceArguments, data: Data) -> list[tuple[str, ...]]:
    """Read the pairs of a file, without those that have an empty text or are in the validation or test data."""
    held_out = {frozenset(row["texts"]) for row in data.texts(but=["train"])}
    source = InputArguments(file, args.text_columns, args.encoding, args.column_names, args.sheet)
    _, rows = source.open(2, data.header())
    kept = []
    empty = 0
    leaked = 0
    for _, pair in rows:
        if not has_all_texts(pair):
            empty += 1
        elif frozenset(pair) in held_out:
            leaked += 1
        else:
            kept.append(pair)
    if not kept:
        raise DataError(f"{file} has no pair of texts beyond the validation and test data. Name another file.")
    if empty or leaked:
        logger.warning(
            f"{file}: skipping {empty} rows with empty text, and {leaked} that are validation or test pairs."
        )
    return kept


def read_unlabelled_texts(file: Any, args: SourceArguments, like: Table) -> list[Row]:
    """Read the texts of a file or of data in memory, without the empty ones. The columns of `like` are preferred."""
    source = InputArguments(file, args.text_columns, args.encoding)
    _, rows = source.open(1, like, args.all_text_columns)
    texts = [own for _, own in rows if has_all_texts(own)]
    if not texts:
        raise DataError(f"{file} has no texts. Name another --unlabelled_file.")
    return [Row(id=f"unlabelled-{number}", texts=own, label=None, line=0) for number, own in enumerate(texts)]


def with_unlabelled(data: Data, args: SourceArguments, file: Any, copies: int) -> list[Row]:
    """Return the training rows, followed by unlabelled pairs for a teacher to answer.

    Args:
        data: The run's data.
        args: How to read `file`. Its --split_seed seeds the copies, so that all seeds share a teacher's answers.
        file: A file of unlabelled pairs, the same in memory, or None.
        copies: How many perturbed copies to make of each training pair.
    """
    rng = random.Random(args.split_seed)
    pairs = []
    for _ in range(copies):
        pairs += [altered(row["texts"], rng) for row in data.splits["train"]]
    if source := as_source(file, "unlabelled_file"):
        pairs += _read_pairs(source, args, data)
    rows = list(data.splits["train"])
    for number, pair in enumerate(pairs):
        rows.append(Row(id=f"unlabelled-{number}", texts=pair, label=None, line=0))
    return rows
