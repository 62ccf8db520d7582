"""Count the words, character n-grams and codes of records. An index stores these counts."""

from collections.abc import Sequence

import numpy as np
import regex
from scipy.sparse import csr_array

from data_utils.rows import copy_key
from data_utils.tfidf import stack_counts
from modeling.words import KINDS, WORD, term_ids, word_hash
from pairlab.duplicates.records import Record

# A record's counts have a block of this many columns for its codes, and then one for each field.
BUCKETS = 2**22
GRAM_SIZES = (3, 4)
GRAM_CHARACTERS = 200  # of each field. Beyond them only words count.
CODE_CHARACTERS = 300
LONG_CODE = 5  # characters

_JOINER = regex.compile(r"(?<=\w)[-/](?=\w)|(?<=\d),(?=\d{3}\b)|(?<=\p{L})\.(?=\w)")
_CODE = regex.compile(r"[a-z]*\p{N}[a-z\p{N}]*(?:[.,]\p{N}[a-z\p{N}]*)*")


def _joined(text: str) -> str:
    """Spell KX-TG93 and KXTG93 alike, and 1,000 and 1000."""
    return _JOINER.sub("", text)


def find_codes(record: Record) -> set[str]:
    """Find the numbers, versions and identifiers with digits at the start of the first field that has any."""
    for field in record.fields:
        if codes := _CODE.findall(_joined(copy_key(field[:CODE_CHARACTERS]))):
            return set(codes)
    return set()


def _field_buckets(text: str) -> np.ndarray:
    text = _joined(text)
    ids = term_ids(text[:GRAM_CHARACTERS])
    kinds = ids % KINDS
    grams = ids[(kinds == GRAM_SIZES[0]) | (kinds == GRAM_SIZES[1])]
    if len(text) > GRAM_CHARACTERS:
        ids = term_ids(text)
    return np.concatenate([grams, ids[ids % KINDS == WORD]]) // KINDS % BUCKETS


def _code_column(code: str) -> int:
    """Hash a code. The column is odd if it may identify something: if it is long, and is no version or amount."""
    even = word_hash(code) % (BUCKETS // 2) * 2
    return even + 1 if len(code) >= LONG_CODE and code.isalnum() else even


def may_identify(code_columns: np.ndarray) -> np.ndarray:
    """Mark the columns of codes that may identify something. See `_code_column`."""
    return code_columns % 2 == 1


def count_record(record: Record) -> np.ndarray:
    """Return the columns that a record has, in order, above their counts: (2, terms)."""
    codes = [_code_column(code) for code in find_codes(record)]
    columns = [np.array(codes, np.int64)]
    for block, field in enumerate(record.fields, 1):
        columns.append(block * BUCKETS + _field_buckets(field))
    return np.array(np.unique(np.concatenate(columns), return_counts=True), np.int32)


def as_matrix(counts: Sequence[np.ndarray], fields: int) -> csr_array:
    """Stack the results of `count_record`."""
    return stack_counts([own[0] for own in counts], [own[1] for own in counts], (fields + 1) * BUCKETS)
