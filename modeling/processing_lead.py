"""LFCN's input: of a text that is too long, the lead sentences of each paragraph."""

import re
from typing import Any

from transformers import BatchEncoding

from .processing_text import TextProcessor, Texts

SENTENCE = re.compile(r".+?(?:[。！？]+|[.!?]+\s+|$)")


class LeadProcessor(TextProcessor):
    def __call__(self, text: Texts, text_pair: Texts | None = None, **kwargs: Any) -> BatchEncoding:
        texts = [text] if isinstance(text, str) else text
        return super().__call__([self.lead(one) for one in texts], text_pair, **kwargs)

    def lead(self, text: str) -> str:
        """Every paragraph's first sentence, then every second one, until the input is full; in the text's order."""
        paragraphs = [line for line in text.splitlines() if line.strip()][: self.max_length]
        if len(paragraphs) < 2:
            return text  # truncation keeps the lead
        sentences = sorted(
            (rank, number, sentence)
            for number, paragraph in enumerate(paragraphs)
            for rank, sentence in enumerate(SENTENCE.findall(paragraph)[: self.max_length])
        )
        room = self.max_length - self.tokenizer.num_special_tokens_to_add()
        chosen: list[tuple[int, int, str]] = []
        for rank, number, sentence in sentences:
            room -= len(self.tokenizer.tokenize(sentence, verbose=False))
            if room < 0 and chosen:
                return " ".join(sentence.strip() for *_, sentence in sorted(chosen))
            chosen.append((number, rank, sentence))
        return text
