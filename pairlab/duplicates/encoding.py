"""Choose the sentence encoder for some records, and turn them into vectors."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import regex

from data_utils.languages import common_language
from pairlab.duplicates.cleaning import readable
from pairlab.duplicates.compact import CompactVectors
from pairlab.duplicates.records import Record
from pairlab.inference.batching import count_cut
from pairlab.inference.members import unit
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_UNKNOWN = 0.25  # of the tokens of a text that the encoder can read
LONGEST_ACRONYM = 4  # letters
ENCODED_AT_ONCE = 50_000  # records, whose vectors are then made compact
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
# Words with no small letter, and what stands between them. German capitals often keep their ß.
_CAPITALS = regex.compile(r"(?<!\p{Cased})\p{Lu}(?:[^\p{Ll}\p{Lo}\n]|ß)*[\p{Lu}ß](?!\p{Cased})")


def default_encoder(texts: Sequence[str]) -> str:
    """Name the English encoder if nearly all texts are English, and else the multilingual one."""
    return ENGLISH if common_language(texts) == "en" else MULTILINGUAL


def respelt(text: str, spell: Callable[[str], str]) -> str:
    """Apply `spell` to each run of words in capitals that is longer than an acronym."""

    def replacement(run: regex.Match[str]) -> str:
        return spell(run[0]) if sum(map(str.isalpha, run[0])) > LONGEST_ACRONYM else run[0]

    return _CAPITALS.sub(replacement, text)


class RecordEncoder:
    """A sentence encoder that notices which texts it cannot read."""

    def __init__(self, model: Predictor, batch_size: int = 64) -> None:
        self.model = model
        self.batch_size = batch_size
        tokenizers = [member.reader.tokenizer for member in model.members if member.reader]
        self._is_cased = any(tokenizer.tokenize("WORD") != tokenizer.tokenize("word") for tokenizer in tokenizers)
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
        # A tokenizer stores its padding and truncation. Others than the reader's would reach another thread's batch.
        as_the_reader = {"padding": True, "truncation": True, "max_length": member.reader.max_length}
        ids = tokenizer(start, add_special_tokens=False, **as_the_reader)["input_ids"]
        return bool(ids) and ids.count(tokenizer.unk_token_id) <= MOST_UNKNOWN * len(ids)

    def describe_cut(self, records: Sequence[Record]) -> list[str]:
        """Say how many texts are longer than the encoder reads, if any are."""
        reader = self.model.members[0].reader
        examples = [(record.text,) for record in records]
        cut = count_cut(examples, lambda batch: reader([text for (text,) in batch]), reader.max_length)
        return [f"{cut:,} texts were embedded by their first {reader.max_length} tokens only."] if cut else []

    def _embed(self, texts: list[str]) -> np.ndarray:
        return self.model.embed(texts, self.batch_size, normalize=True, progress=True)

    def _embed_respelt(self, texts: Sequence[str]) -> np.ndarray:
        """Embed words in capitals, which a cased model hardly knows, as the mean of two usual spellings.

        Neither will do alone: German nouns need their capital, and in Spanish one on every word does harm.
        """
        sentences = [respelt(text, str.capitalize) for text in texts]
        titles = {row: respelt(text, str.title) for row, text in enumerate(texts) if text != sentences[row]}
        both = self._embed([*sentences, *titles.values()])
        vectors, rows = both[: len(texts)], list(titles)
        vectors[rows] = unit(vectors[rows] + both[len(texts) :])
        return vectors

    def encode(self, records: Sequence[Record], respell_capitals: bool = True) -> np.ndarray:
        """Embed the records: vectors of length 1, or 0 for those that the encoder cannot read."""
        texts = [readable(record.text) for record in records]
        vectors = self._embed_respelt(texts) if respell_capitals and self._is_cased else self._embed(texts)
        vectors[[not self.can_read(text) for text in texts]] = 0
        return vectors

    def encode_compactly(self, records: Sequence[Record]) -> CompactVectors:
        """Embed very many records, without ever holding all their vectors in full."""
        vectors = CompactVectors(len(records), self.reference_vectors.shape[1])
        for start in range(0, len(records), ENCODED_AT_ONCE):
            block = slice(start, start + ENCODED_AT_ONCE)
            vectors[block] = self.encode(records[block])
            logger.info(f"Encoded {min(block.stop, len(records)):,} of {len(records):,} texts.")
        return vectors
