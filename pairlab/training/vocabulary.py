"""A tokenizer made from the training texts, for a model with no pretrained one."""

from collections import Counter
from collections.abc import Iterable

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}


def build_tokenizer(texts: Iterable[str], most_words: int = 50_000) -> PreTrainedTokenizerFast:
    """Words seen twice are tokens, and other words are spelled in characters. Each Chinese character is a word.

    Counting here, and not in the library's trainer, gives the same vocabulary in every launch, as resuming needs.
    """
    normalizer, splitter = normalizers.BertNormalizer(strip_accents=False), pre_tokenizers.BertPreTokenizer()
    counts = Counter(word for text in texts for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text)))
    characters = {word[0] for word in counts} | {f"##{character}" for word in counts for character in word[1:]}
    words = {word for word, count in counts.most_common(most_words) if count > 1}
    tokens = [*SPECIAL.values(), *sorted(characters | words)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]", max_input_chars_per_word=1000))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", vocabulary["[SEP]"]), ("[CLS]", vocabulary["[CLS]"]))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL)
