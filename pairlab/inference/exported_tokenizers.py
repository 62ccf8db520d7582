"""Tokenize for an ONNX folder as its processor would, but without importing torch and transformers."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from pairlab.runs.files import read_json

# For each processor that only tokenizes: the prefix of each tokenizer, and whether it reads a pair text by text.
LAYOUTS = {
    "TextProcessor": {"": False},
    "BiEncoderProcessor": {"": True},
    "CrobiProcessor": {"": False, "bi_": True},
}
CHARACTERS_PER_TOKEN = 64  # as in modeling/processing_text.py


class ExportedTokenizer:
    """A tokenizer.json that truncates and pads by itself, with the settings of modeling/tokenization.py."""

    def __init__(self, folder: Path) -> None:
        self.backend: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.settings = read_json(folder / "tokenizer_config.json")
        side = self.settings.get("truncation_side", "right")
        truncation: Any = self.backend.truncation
        self.max_length = truncation["max_length"]
        self.backend.enable_truncation(self.max_length, direction=side)

    def _folded(self, text: str) -> str:
        which = self.settings.get("fold_case")
        if which == "all" or (which == "capitals" and sum(map(str.isupper, text)) > sum(map(str.islower, text))):
            return text.lower()
        return text

    def in_order(self, texts: Sequence[str]) -> tuple[str, ...]:
        """Sort a pair if the settings say so."""
        if self.settings.get("sort_pairs"):
            return tuple(sorted(texts, key=lambda text: (text.lower(), text)))
        return tuple(texts)

    def _alone(self, text: str) -> str:
        text = (self.settings.get("text_prompt") or "") + text
        if self.settings.get("lower_case_text"):
            text = text.lower()
        if not text.strip():
            return self.settings.get("empty_text") or text
        return text

    def __call__(self, examples: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
        """Tokenize each text or pair as one sequence."""
        inputs: list[Any] = []
        for example in examples:
            texts = [self._folded(text[: self.max_length * CHARACTERS_PER_TOKEN]) for text in example]
            inputs.append(self.in_order(texts) if len(texts) == 2 else self._alone(texts[0]))
        encoded = self.backend.encode_batch_fast(inputs)
        for one in encoded:
            one.pad(1, pad_id=self.backend.padding["pad_id"])  # no model takes a width of 0
        return {
            "input_ids": np.array([one.ids for one in encoded], np.int64),
            "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),
            "token_type_ids": np.array([one.type_ids for one in encoded], np.int64),
        }


class ExportedTokenizers:
    """The tokenizers of an ONNX folder, whose processor has this one of the `LAYOUTS`."""

    def __init__(self, folder: Path, layout: Mapping[str, bool]) -> None:
        self.layout = layout
        self.tokenizers = {}
        for prefix in layout:
            self.tokenizers[prefix] = ExportedTokenizer(folder / f"{prefix}tokenizer" if prefix else folder)

    def __call__(self, examples: Sequence[Sequence[str]]) -> dict[str, np.ndarray]:
        """Make the graph's inputs."""
        inputs: dict[str, np.ndarray] = {}
        for prefix, separately in self.layout.items():
            tokenizer = self.tokenizers[prefix]
            if separately:
                encoded = tokenizer([[text] for text in chain.from_iterable(map(tokenizer.in_order, examples))])
                encoded = {name: values.reshape(len(examples), 2, -1) for name, values in encoded.items()}
            else:
                encoded = tokenizer(examples)
            inputs |= {prefix + name: values for name, values in encoded.items()}
        return inputs
