"""Choose the sentence encoder for some records, and turn them into vectors and term counts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex
from scipy.sparse import csr_array, vstack

from data_utils.languages import common_language
from pairlab.duplicates import terms
from pairlab.duplicates.records import Record
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_UNKNOWN = 0.25  # of the tokens of a text that the encoder can read
CHUNK = 20_000  # records
# They show which cosine an encoder gives to texts that have nothing in common. An index stores the first one's vector.
UNRELATED_TEXTS = (
    "The river froze early that winter.",
    "Please send me last month's invoice.",
    "She scored twice in the second half.",
    "Add two eggs and stir well.",
    "The court rejected the appeal.",
    "How far away is the nearest star?",
)

_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")


@dataclass
class Encoded:
    """What is computed once for each record: a vector of length 1, or 0 if it is unreadable; and its term counts."""

    vectors: np.ndarray
    counts: csr_array

    def __getitem__(self, rows: Sequence[int]) -> "Encoded":
        return Encoded(self.vectors[rows], self.counts[np.asarray(rows, int)])


def default_encoder(texts: Sequence[str]) -> str:
    """Name the English encoder if nearly all texts are English, and else the multilingual one."""
    return ENGLISH if common_language(texts) == "en" else MULTILINGUAL


class RecordEncoder:
    """A sentence encoder that notices which texts it cannot read."""

    def __init__(self, model: Predictor, batch_size: int = 64) -> None:
        self.model = model
        self.batch_size = batch_size
        # Now, while the model still runs in float32: an index tells its encoder by the first of these.
        self.reference_vectors = model.embed(list(UNRELATED_TEXTS), normalize=True)

    @cached_property
    def unrelated_cosine(self) -> float:
        """The cosine of unrelated texts: about 0 for some encoders, and 0.7 for others."""
        cosines = self.reference_vectors @ self.reference_vectors.T
        return float(np.clip(cosines[np.triu_indices(len(cosines), 1)].mean(), 0, 0.99))

    def can_read(self, text: str) -> bool:
        """False if much of the text is unknown to the tokenizer, or is in a script that the English encoder lacks."""
        if text.isascii():
            return True
        member = self.model.members[0]
        assert member.reader
        start = text[:400]
        if member.name == ENGLISH and len(_OTHER_SCRIPT.findall(start)) > MOST_UNKNOWN * len(start):
            return False
        tokenizer = member.reader.tokenizer
        ids = tokenizer(start, add_special_tokens=False, verbose=False)["input_ids"]
        return bool(ids) and ids.count(tokenizer.unk_token_id) <= MOST_UNKNOWN * len(ids)

    def encode(self, records: Sequence[Record], fields: int) -> Encoded:
        """Embed the records, each with so many `fields`, and count their terms."""
        texts = [record.text for record in records]
        vectors = self.model.embed(texts, self.batch_size, normalize=True, progress=True)
        vectors[[not self.can_read(text) for text in texts]] = 0
        parts = []
        for start in range(0, max(1, len(records)), CHUNK):
            parts.append(terms.as_matrix(list(map(terms.count_record, records[start : start + CHUNK])), fields))
        return Encoded(vectors, vstack(parts, "csr"))
