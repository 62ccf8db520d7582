"""The two tokenizers of Sentence-CROBI."""

import copy
from typing import Any, Self

from transformers import BatchEncoding, ProcessorMixin
from transformers.utils import cached_file

from .backbones import checked_tokenizer
from .errors import CheckpointError
from .processing_text import Texts, encode_apart, encode_joined


class CrobiProcessor(ProcessorMixin):
    """`max_length` counts the tokens of a pair, `bi_max_length` those of one sentence."""

    def __init__(self, tokenizer: Any, bi_tokenizer: Any, max_length: int = 128, bi_max_length: int = 35) -> None:
        self.max_length, self.bi_max_length = max_length, bi_max_length
        # transformers cannot save one object under two names.
        super().__init__(tokenizer, copy.deepcopy(tokenizer) if bi_tokenizer is tokenizer else bi_tokenizer)

    def encode_first(self, text: Texts, text_pair: Texts | None, **kwargs: Any) -> Any:
        return encode_joined(self.tokenizer, text, text_pair, self.max_length, **kwargs)

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        apart = encode_apart(self.bi_tokenizer, text, text_pair, self.bi_max_length, **kwargs)
        joined = self.encode_first(text, text_pair, **kwargs)
        return BatchEncoding({**joined, **{f"bi_{name}": values for name, values in apart.items()}})

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, **kwargs: Any) -> Self:
        # Without the folder, transformers would quietly use the cross-encoder's tokenizer for both.
        where = {
            key: kwargs[key]
            for key in ("cache_dir", "local_files_only", "revision", "subfolder", "token")
            if key in kwargs
        }
        if not cached_file(
            name, "bi_tokenizer/tokenizer_config.json", _raise_exceptions_for_missing_entries=False, **where
        ):
            raise CheckpointError(f"{name} lacks its bi_tokenizer folder. Copy the whole folder again.")
        processor: Self = super().from_pretrained(name, *args, **kwargs)
        checked_tokenizer(processor.tokenizer, name)
        checked_tokenizer(processor.bi_tokenizer, f"{name}/bi_tokenizer")
        return processor
