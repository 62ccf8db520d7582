"""Pairs without labels, for a teacher to answer: those of a file, and altered copies of the training pairs."""

import logging
import random
from collections.abc import Sequence
from typing import Any

from .arguments import SourceArguments
from .errors import DataError
from .formats.memory import as_source
from .inputs import InputArguments
from .loading import Data
from .pretraining import split_words
from .rows import Row

logger = logging.getLogger(__name__)

LONGEST_CUT = 0.35  # of a text's words


def _shortened(text: str, rng: random.Random) -> str:
    words = split_words(text)
    size = min(rng.randint(1, max(1, round(LONGEST_CUT * len(words)))), len(words) - 1)
    start = rng.randint(0, len(words) - size)
    return "".join(words[:start] + words[start + size :]).strip()


def altered(pair: Sequence[str], rng: random.Random) -> tuple[str, ...]:
    """Each text loses a run of words, with probability one half. A pair is swapped as often, or if neither did."""
    texts = tuple(_shortened(text, rng) if rng.random() < 0.5 else text for text in pair)
    return texts[::-1] if rng.random() < 0.5 or texts == tuple(pair) else texts


def _file_pairs(file: str, args: SourceArguments, data: Data) -> list[tuple[str, ...]]:
    held_out = {frozenset(row["texts"]) for row in data.texts(but=["train"])}
    source = InputArguments(file, args.text_columns, args.encoding, args.column_names, args.sheet)
    pairs = [texts for _, texts in source.open(2)[1]]
    whole = [pair for pair in pairs if all(map(str.strip, pair))]
    kept = [pair for pair in whole if frozenset(pair) not in held_out]
    if not kept:
        raise DataError(f"{file} has no pair of texts beyond the validation and test data. Name another file.")
    if len(kept) < len(pairs):
        logger.warning(
            f"{file}: skipping {len(pairs) - len(whole)} rows with empty text, "
            f"and {len(whole) - len(kept)} that are validation or test pairs."
        )
    return kept


def with_unlabelled(data: Data, args: SourceArguments, file: Any, copies: int) -> list[Row]:
    """The training rows and then the others. They follow --split_seed, so that all seeds share a teacher's answers."""
    rows, rng = data.splits["train"], random.Random(args.split_seed)
    pairs = [altered(row["texts"], rng) for _ in range(copies) for row in rows]
    file = as_source(file, "unlabelled_file")
    pairs += _file_pairs(file, args, data) if file else ()
    return [*rows, *(Row(id=f"unlabelled-{n}", texts=pair, label=None, line=0) for n, pair in enumerate(pairs))]
