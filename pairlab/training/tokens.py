"""Count tokens: for the data check and its warnings, and to group batches by length."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from modeling.backbones import encoder_config, load_tokenizer, longest_input
from modeling.processing_text import encode_joined
from pairlab.runs.files import read_record

logger = logging.getLogger(__name__)

MOST_UNKNOWN = 0.05  # of the tokens; more is worth a warning
MOST_CUT = 0.1  # of the rows
NO_LIMIT = 10**6  # a tokenizer without a limit has a model_max_length above this
ROWS_AT_ONCE = 512


def input_length(wanted: int, name: str, trust_remote_code: bool) -> int:
    """Limit `wanted` to as many tokens as the encoder `name` takes."""
    limit = longest_input(encoder_config(name, trust_remote_code))
    if wanted > limit:
        logger.warning(f"{name} takes at most {limit} tokens, so texts are cut there and not at {wanted}.")
    return min(wanted, limit)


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
    """

    name: str
    tokenizer: Any
    max_length: int
    joins_pairs: bool = False

    @classmethod
    def for_model(
        cls, name: str, max_length: int | None, default_length: int, joins_pairs: bool, trust_remote_code: bool
    ) -> "TokenCheck":
        """Make the check for an encoder or a run. Without `max_length`, a run keeps the length that it had."""
        tokenizer = load_tokenizer(name, trust_remote_code)
        if read_record(name) and tokenizer.model_max_length < NO_LIMIT:
            default_length = tokenizer.model_max_length
        limit = longest_input(encoder_config(name, trust_remote_code))
        return cls(name, tokenizer, min(max_length or default_length, limit), joins_pairs)

    def _encode(self, first: Sequence[str], second: Sequence[str] | None = None) -> list[list[int]]:
        one_more = self.max_length + 1  # so that a cut input can be told from one that just fits
        return encode_joined(self.tokenizer, first, second, one_more, padding=False, return_tensors=None)["input_ids"]

    def __call__(self, examples: Sequence[tuple[str, ...]]) -> list[tuple[int, int, bool]]:
        """Return each example's number of tokens, its number of unknown tokens, and whether it is cut."""
        if self.joins_pairs:
            inputs_per_example = [[ids] for ids in self._encode(*zip(*examples, strict=True))]
        else:
            encoded = iter(self._encode([text for example in examples for text in example]))
            inputs_per_example = [[next(encoded) for _ in example] for example in examples]
        counts = []
        for inputs in inputs_per_example:
            lengths = [len(ids) for ids in inputs]
            unknown = sum(ids.count(self.tokenizer.unk_token_id) for ids in inputs)
            counts.append((sum(lengths), unknown, max(lengths) > self.max_length))
        return counts

    def warn(self, report: Mapping[str, Any], only_language: str | None = None) -> None:
        """Warn if the data check's `report` shows many unknown tokens in a language, or many cut training rows.

        Args:
            report: The findings, by split or by "split, language".
            only_language: The data's language, where the report names none.
        """
        unknown: Counter[str] = Counter()
        tokens: Counter[str] = Counter()
        cut_rows = train_rows = 0
        for part, findings in report.items():
            split, _, language = part.partition(", ")
            language = language or only_language or "these texts"
            unknown[language] += findings["unknown_tokens"]["count"]
            tokens[language] += findings["unknown_tokens"]["of"]
            if split == "train":
                cut_rows += findings["truncated"]["count"]
                train_rows += findings["truncated"]["of"]
        for language, count in unknown.items():
            if count > MOST_UNKNOWN * tokens[language]:
                logger.warning(
                    f"{self.name} cannot tokenize {language}: {count / tokens[language]:.0%} of the tokens are "
                    "unknown. Choose an encoder that knows the language, or for a cross-encoder of relatedness pass "
                    "--extend_vocabulary."
                )
        if cut_rows > MOST_CUT * train_rows:
            logger.warning(
                f"{cut_rows / train_rows:.0%} of the training rows are cut at {self.max_length} tokens "
                "(--max_seq_length)."
            )
