"""Count the bigram corpus: how often two words share a sentence, a paragraph and a document."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, triu

from .errors import DataError
from .formats.tables import read_lines

LEVELS = ("sentence", "paragraph", "document")
LONGEST_SENTENCE = 100  # words; text without punctuation would make pairs quadratic in its length
WORDS_PER_BLOCK = 256
PAIRS_PER_BLOCK = 100_000

_SENTENCE_END = re.compile(r"[.!?]+\s|[。！？።፧؟۔।॥]+")
_HEADING = re.compile(r"(=+|#+) ")


@dataclass
class Cooccurrences:
    """Counts of words and of the pairs that share a sentence. Words are numbered from 1, the commonest first."""

    words: list[str]
    word_counts: np.ndarray  # (words + 1,): the sentences that hold each word
    sentences: int
    pairs: np.ndarray  # (pairs, 2), sorted, and each with the smaller number first
    counts: np.ndarray  # (pairs, levels)

    def table(self) -> Iterator[str]:
        """Yield the counts as lines of TSV. Words hold no punctuation, so no cell can be a formula."""
        yield "\t".join(["word1", "word2", *LEVELS]) + "\n"
        for start in range(0, len(self.pairs), PAIRS_PER_BLOCK):
            end = start + PAIRS_PER_BLOCK
            block = np.hstack([self.pairs[start:end], self.counts[start:end]])
            for first, second, *counts in block.tolist():
                yield "\t".join([self.words[first - 1], self.words[second - 1], *map(str, counts)]) + "\n"


def read_paragraphs(file: str, encoding: str | None) -> Iterator[tuple[bool, str]]:
    """Yield each line of a text file as a paragraph, after a flag that says whether it starts a document.

    A document starts at the top, and after a heading such as `= Title =` or `# Title`. In a file with no headings,
    it starts after a blank line.
    """
    has_headings = any(_HEADING.match(text) for _, (text,) in read_lines(file, encoding).records)
    starts_document = True
    previous_line = 0
    for line, (text,) in read_lines(file, encoding).records:
        if _HEADING.match(text):
            if not text.startswith(("==", "= =", "##")):  # those head sections
                starts_document = True
            continue
        if not has_headings and line > previous_line + 1:
            starts_document = True
        yield starts_document, text.replace("<unk>", " ")
        starts_document = False
        previous_line = line


def _encode_corpus(
    paragraphs: Iterable[tuple[bool, str]], tokenize: Callable[[str], Sequence[str]], stop_words: set[str]
) -> tuple[list[str], np.ndarray, list[Sequence[int]]]:
    """Return the vocabulary, the corpus as word ids, and for each level the offsets at which its units start."""
    vocabulary: dict[str, int] = {}
    word_ids = array("i")
    sentence_starts = array("q")
    paragraph_starts = array("q")
    document_starts = array("q")
    for starts_document, paragraph in paragraphs:
        if starts_document:
            document_starts.append(len(word_ids))
        paragraph_starts.append(len(word_ids))
        for sentence in _SENTENCE_END.split(paragraph):
            start = len(word_ids)
            for word in tokenize(sentence):
                if word not in stop_words:
                    word_ids.append(vocabulary.setdefault(word, len(vocabulary)))
            sentence_starts.extend(range(start, len(word_ids), LONGEST_SENTENCE))
    return list(vocabulary), np.array(word_ids), [sentence_starts, paragraph_starts, document_starts]


def _incidence_matrix(word_ids: np.ndarray, starts: Sequence[int], vocabulary_size: int, kept: np.ndarray) -> csr_array:
    """Build a (units, kept words + 1) matrix with a 1 where a unit holds a word. Column 0 is empty."""
    bounds = np.array([*starts, len(word_ids)])
    ones = np.ones(len(word_ids), np.int32)
    counts = csr_array((ones, word_ids.copy(), bounds), (len(starts), vocabulary_size))
    counts.sum_duplicates()  # sorts the ids in place, hence the copy
    counts = counts[:, kept]
    return csr_array((np.ones_like(counts.data), counts.indices + 1, counts.indptr), (len(starts), len(kept) + 1))


def _count_shared_units(incidence: csr_array, pairs: np.ndarray) -> np.ndarray:
    """Count the units that hold both words of each pair, a block of first words at a time."""
    by_word = incidence.T.tocsr()
    counts = np.zeros(len(pairs), np.int32)
    for start in range(0, incidence.shape[1], WORDS_PER_BLOCK):
        low, high = np.searchsorted(pairs[:, 0], [start, start + WORDS_PER_BLOCK])
        if high > low:
            block = (by_word[start : start + WORDS_PER_BLOCK] @ incidence).toarray()
            counts[low:high] = block[pairs[low:high, 0] - start, pairs[low:high, 1]]
    return counts


def count_cooccurrences(
    paragraphs: Iterable[tuple[bool, str]], split: Callable[[str], Sequence[str]], stop_words: Iterable[str], most: int
) -> Cooccurrences:
    """Count the pairs of the commonest words. The text is streamed, and only its word ids are kept.

    Args:
        paragraphs: The corpus, as `read_paragraphs` yields it.
        split: Tokenizes a sentence into words.
        stop_words: Words to leave out.
        most: The size of the vocabulary.
    """
    vocabulary, word_ids, unit_starts = _encode_corpus(paragraphs, split, set(stop_words))
    by_frequency = np.argsort(-np.bincount(word_ids, minlength=1), kind="stable")
    kept = by_frequency[: min(most, len(vocabulary))]
    sentences, *larger_units = [_incidence_matrix(word_ids, starts, len(vocabulary), kept) for starts in unit_starts]

    shared_sentences = triu(sentences.T.tocsr() @ sentences, 1, "csr")
    if not shared_sentences.nnz:
        raise DataError("No two words of the corpus share a sentence. Give more text with --corpus_files.")
    shared_sentences.sort_indices()
    pairs = np.stack(shared_sentences.nonzero(), 1).astype(np.int32)
    counts = [shared_sentences.data]
    for incidence in larger_units:
        counts.append(_count_shared_units(incidence, pairs))
    words = [vocabulary[word_id] for word_id in kept]
    return Cooccurrences(words, sentences.sum(0), sentences.shape[0], pairs, np.stack(counts, 1))
