"""The bigram corpus: how often two words share a sentence, a paragraph and a document."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, triu

from .errors import DataError
from .formats.tables import read_lines

LEVELS = ("sentence", "paragraph", "document")
LONGEST_SENTENCE = 100  # words; text without marks would make pairs quadratic in its length
WORDS_PER_BLOCK = 256

_SENTENCE_END = re.compile(r"[.!?]+\s|[。！？።፧؟۔।॥]+")
_HEADING = re.compile(r"(=+|#+) ")


@dataclass
class Cooccurrences:
    """Words are numbered from 1, the commonest first. A pair is listed if it shares a sentence; pairs are sorted."""

    words: list[str]
    word_counts: np.ndarray  # (words + 1,): the sentences that hold each word
    sentences: int
    pairs: np.ndarray  # (pairs, 2), the smaller number first
    counts: np.ndarray  # (pairs, levels)

    def table(self) -> Iterator[str]:
        """Lines of TSV. Words hold no marks, so no cell can be a formula."""
        yield "\t".join(["word1", "word2", *LEVELS]) + "\n"
        for start in range(0, len(self.pairs), 100_000):
            block = np.hstack([self.pairs[start : start + 100_000], self.counts[start : start + 100_000]])
            for first, second, *counts in block.tolist():
                yield "\t".join([self.words[first - 1], self.words[second - 1], *map(str, counts)]) + "\n"


def read_paragraphs(file: str, encoding: str | None) -> Iterator[tuple[bool, str]]:
    """Each line is a paragraph, with whether it starts a document: at the top, or after `= Title =` or `# Title`.

    In a file with no headings, a blank line starts a document.
    """
    headed = any(_HEADING.match(text) for _, (text,) in read_lines(file, encoding).records)
    fresh, previous = True, 0
    for line, (text,) in read_lines(file, encoding).records:
        if headed and _HEADING.match(text):
            fresh |= not text.startswith(("==", "= =", "##"))
        else:
            yield fresh or (not headed and line > previous + 1), text.replace("<unk>", " ")
            fresh, previous = False, line


def _shared(units: csr_array, pairs: np.ndarray) -> np.ndarray:
    """How many rows of `units` (units, words) hold both words of each pair, a block of first words at a time."""
    by_word, counts = units.T.tocsr(), np.zeros(len(pairs), np.int32)
    for start in range(0, units.shape[1], WORDS_PER_BLOCK):
        low, high = np.searchsorted(pairs[:, 0], [start, start + WORDS_PER_BLOCK])
        if high > low:
            block = (by_word[start : start + WORDS_PER_BLOCK] @ units).toarray()
            counts[low:high] = block[pairs[low:high, 0] - start, pairs[low:high, 1]]
    return counts


def count_cooccurrences(
    paragraphs: Iterable[tuple[bool, str]], split: Callable[[str], Sequence[str]], stop_words: Iterable[str], most: int
) -> Cooccurrences:
    """Count pairs of the `most` commonest words. Only word numbers are kept of the text that streams by."""
    numbers: dict[str, int] = {}
    words, ends, skipped = array("i"), tuple(array("q") for _ in LEVELS), set(stop_words)
    for starts_document, paragraph in paragraphs:
        if starts_document:
            ends[2].append(len(words))
        ends[1].append(len(words))
        for sentence in _SENTENCE_END.split(paragraph):
            found = [numbers.setdefault(word, len(numbers)) for word in split(sentence) if word not in skipped]
            ends[0].extend(range(len(words), len(words) + len(found), LONGEST_SENTENCE))
            words.extend(found)
    ranked = np.argsort(-np.bincount(words, minlength=1), kind="stable")[: min(most, len(numbers))]
    units = []
    for starts in ends:
        bounds = np.array([*starts, len(words)])
        matrix = csr_array((np.ones(len(words), np.int32), np.array(words), bounds), (len(starts), len(numbers)))
        matrix.sum_duplicates()
        matrix = matrix[:, ranked]
        units.append(
            csr_array((np.ones_like(matrix.data), matrix.indices + 1, matrix.indptr), (len(starts), len(ranked) + 1))
        )
    together = triu(units[0].T.tocsr() @ units[0], 1, "csr")
    if not together.nnz:
        raise DataError("No two words of the corpus share a sentence. Give more text with --corpus_files.")
    together.sort_indices()
    pairs = np.stack(together.nonzero(), 1).astype(np.int32)
    counts = np.stack([together.data, *(_shared(matrix, pairs) for matrix in units[1:])], 1)
    spelling = list(numbers)
    return Cooccurrences([spelling[number] for number in ranked], units[0].sum(0), units[0].shape[0], pairs, counts)
