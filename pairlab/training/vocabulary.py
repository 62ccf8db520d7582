"""Learn a vocabulary from the training texts: a new one, or additions to a pretrained one."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from modeling.words import split_words

logger = logging.getLogger(__name__)
Rows = Sequence[Mapping[str, Any]]

MOST_NEW_WORDS = 10_000
SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}


def build_tokenizer(texts: Iterable[str], most_words: int = 50_000) -> PreTrainedTokenizerFast:
    """Build a WordPiece tokenizer whose tokens are the words seen twice, and all characters.

    Each Chinese character is a word. Counting here, and not in the library's trainer, gives the same vocabulary in
    every launch, as resuming needs.
    """
    normalizer = normalizers.BertNormalizer(strip_accents=False)
    splitter = pre_tokenizers.BertPreTokenizer()
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text)))
    pieces = {word for word, count in counts.most_common(most_words) if count > 1}
    for word in counts:
        pieces.add(word[0])
        pieces.update(f"##{character}" for character in word[1:])
    tokens = [*SPECIAL.values(), *sorted(pieces)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]", max_input_chars_per_word=1000))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"]))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL)


def _unknown(tokenizer: Any, pieces: list[str]) -> list[str]:
    if not pieces:
        return []
    encoded = tokenizer(pieces, add_special_tokens=False)["input_ids"]
    return [piece for piece, ids in zip(pieces, encoded, strict=True) if tokenizer.unk_token_id in ids]


def add_unknown_words(tokenizer: Any, train: Rows) -> int:
    """Add each character of `train` that is unknown to the tokenizer, and each such word that occurs twice.

    Returns the number of new tokens.
    """
    counts: Counter[str] = Counter()
    characters: set[str] = set()
    for row in train:
        for text in row["texts"]:
            counts.update(split_words(text))
            characters.update("".join(text.split()))
    repeated = [word for word, count in counts.most_common() if count > 1]
    words = _unknown(tokenizer, repeated)[:MOST_NEW_WORDS]
    return tokenizer.add_tokens(_unknown(tokenizer, sorted(characters)) + words)


def extend_vocabulary(tokenizer: Any, encoder: Any, train: Rows) -> None:
    """Add the unknown words of `train` to the tokenizer, and give the encoder random embeddings for them."""
    logger.info(f"Added {add_unknown_words(tokenizer, train)} words and characters to the vocabulary.")
    if len(tokenizer) > encoder.config.vocab_size:
        encoder.resize_token_embeddings(len(tokenizer), mean_resizing=False)
