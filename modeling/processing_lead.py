"""LFCN's input: of a text that is too long, the lead sentences of each paragraph."""

import re
from typing import Any

from transformers import BatchEncoding

from .processing_text import TextProcessor, Texts, as_columns, as_list

SENTENCE = re.compile(r".+?(?:[。！？]+|[.!?]+\s+|$)")


class LeadProcessor(TextProcessor):
    """Shortens a long text to the lead sentences of its paragraphs before it is tokenized."""

    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        text, text_pair = as_columns(text, text_pair)
        leads = [self.lead(one) for one in as_list(text)]
        return super().__call__(leads, text_pair, **kwargs)

    def lead(self, text: str) -> str:
        """Keep each paragraph's first sentence, then each second one, until the input is full. Order is preserved."""
        paragraphs = [line for line in text.splitlines() if line.strip()]
        if len(paragraphs[: self.max_length]) < 2:
            return text  # truncation keeps the lead
        sentences = []
        for number, paragraph in enumerate(paragraphs[: self.max_length]):
            for rank, sentence in enumerate(SENTENCE.findall(paragraph)[: self.max_length]):
                sentences.append((rank, number, sentence))

        room = self.max_length - self.tokenizer.num_special_tokens_to_add()
        chosen: dict[tuple[int, int], str] = {}
        for rank, number, sentence in sorted(sentences):
            room -= len(self.tokenizer.tokenize(sentence, verbose=False))
            if room < 0 and chosen:
                return " ".join(chosen[place] for place in sorted(chosen))
            chosen[number, rank] = sentence.strip()
        return text
