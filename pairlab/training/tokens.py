"""Count tokens: for the data check and its warnings, and to group batches by length."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modeling.architectures import UNLIMITED
from modeling.backbones import encoder_config, load_tokenizer, longest_input
from modeling.processing_text import encode_joined
from pairlab.runs.files import read_record

logger = logging.getLogger(__name__)

MOST_UNKNOWN = 0.05  # of the tokens; more is worth a warning
NO_LIMIT = 10**6  # a tokenizer without a limit has a model_max_length above this
USUAL_LIMIT = 512  # the tokens that most encoders take, and that those with relative positions were trained on
ROWS_AT_ONCE = 512


def input_length(wanted: int, name: str, trust_remote_code: bool) -> int:
    """Limit `wanted` to as many tokens as the encoder `name` takes."""
    return min(wanted, longest_input(encoder_config(name, trust_remote_code)))


def token_counts(processor: Any, rows: Sequence[Mapping[str, Any]]) -> list[int]:
    """Count the tokens in each row's input."""
    counts: list[int] = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        examples = [row["texts"] for row in rows[start : start + ROWS_AT_ONCE]]
        batch = processor(*zip(*examples, strict=True))
        counts += batch["attention_mask"].flatten(1).sum(1).tolist()
    return counts


@dataclass
class TokenCheck:
    """Measures how much of a text a model will not see. `check_data` calls it.

    Attributes:
        name: How messages name the model.
        tokenizer: The model's tokenizer.
        max_length: The most tokens in one input.
        joins_pairs: True if a pair is one input, and False if each text is.
        limit: The most tokens that the encoder takes.
        flag: The flag that sets `max_length`.
    """

    name: str
    tokenizer: Any
    max_length: int
    joins_pairs: bool = False
    limit: int = UNLIMITED
    flag: str = "max_seq_length"

    @classmethod
    def for_model(
        cls,
        name: str,
        max_length: int | None,
        default_length: int,
        joins_pairs: bool,
        trust_remote_code: bool,
        restored: bool,
    ) -> "TokenCheck":
        """Make the check for an encoder or a run.

        Without `max_length`, a run that is `restored` keeps its length. One that only lends its encoder does not.
        """
        tokenizer = load_tokenizer(name, trust_remote_code)
        if restored and read_record(name) and tokenizer.model_max_length < NO_LIMIT:
            default_length = tokenizer.model_max_length
        limit = longest_input(encoder_config(name, trust_remote_code))
        return cls(name, tokenizer, min(max_length or default_length, limit), joins_pairs, limit)

    def _encode(self, examples: Sequence[tuple[str, ...]], most: int) -> list[list[list[int]]]:
        """Return the token ids of each input of each example."""
        options: dict[str, Any] = {"max_length": most, "padding": False, "return_tensors": None}
        if self.joins_pairs:
            first, second = zip(*examples, strict=True)
            return [[ids] for ids in encode_joined(self.tokenizer, first, second, **options)["input_ids"]]
        texts = [text for example in examples for text in example]
        encoded = iter(encode_joined(self.tokenizer, texts, None, **options)["input_ids"])
        return [[next(encoded) for _ in example] for example in examples]

    def __call__(self, examples: Sequence[tuple[str, ...]]) -> list[tuple[int, int, bool]]:
        """Return each example's number of tokens, its number of unknown tokens, and whether it is cut."""
        counts = []
        for inputs in self._encode(examples, self.max_length + 1):  # one more, to tell a cut input from a full one
            lengths = [len(ids) for ids in inputs]
            unknown = sum(ids.count(self.tokenizer.unk_token_id) for ids in inputs)
            counts.append((sum(lengths), unknown, max(lengths) > self.max_length))
        return counts

    def longest_inputs(self, rows: Sequence[Mapping[str, Any]], most: int) -> np.ndarray:
        """Count the tokens in the longest input of each row, up to `most`."""
        lengths = []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            examples = [row["texts"] for row in rows[start : start + ROWS_AT_ONCE]]
            lengths += [max(map(len, inputs)) for inputs in self._encode(examples, most)]
        return np.array(lengths)

    def warn(self, report: Mapping[str, Any], only_language: str | None = None, can_extend: bool = False) -> None:
        """Warn if the data check's `report` shows many unknown tokens in a language, or any cut rows.

        Args:
            report: The findings, by split or by "split, language".
            only_language: The data's language, where the report names none.
            can_extend: Whether the run takes `--extend_vocabulary`.
        """
        unknown: Counter[str] = Counter()
        tokens: Counter[str] = Counter()
        cut: Counter[str] = Counter()
        rows: Counter[str] = Counter()
        for part, findings in report.items():
            split, _, language = part.partition(", ")
            language = language or only_language or "these texts"
            unknown[language] += findings["unknown_tokens"]["count"]
            tokens[language] += findings["unknown_tokens"]["of"]
            cut[split] += findings["truncated"]["count"]
            rows[split] += findings["truncated"]["of"]
        remedy = ", or pass --extend_vocabulary" if can_extend else ""
        for language, count in unknown.items():
            if count > MOST_UNKNOWN * tokens[language]:
                logger.warning(
                    f"{self.name} cannot tokenize {language}: {count / tokens[language]:.0%} of the tokens are "
                    f"unknown. Choose an encoder that knows the language{remedy}."
                )
        if cut.total():
            counts = ", ".join(f"{count:,} of {rows[split]:,} {split} rows" for split, count in cut.items() if count)
            reason = "the most that it takes" if self.max_length >= self.limit else f"which --{self.flag} can raise"
            logger.warning(f"For {self.name}, {counts} are cut at {self.max_length} tokens, {reason}.")
