"""The tokenizer's part in the data check."""

from collections.abc import Callable, Sequence
from typing import Any

from modeling.backbones import encoder_config, load_config, load_tokenizer, longest_input
from modeling.processing_text import encode_joined
from pairlab.training.run_folder import parent_run


def token_reader(args: Any, default_length: int, apart: bool) -> Callable[[Any], list[tuple[int, int, bool]]] | None:
    """Counts the tokens that the model of `args` would read: of each text `apart`, or of a pair joined."""
    name, trust = args.model_name_or_path or getattr(args, "bi_model_name_or_path", None), args.trust_remote_code
    if not name or load_config(name, trust).model_type.removeprefix("pairlab-") in ("lexical", "ngd", "bigram", "crnn"):
        return None
    tokenizer = load_tokenizer(name, trust)
    stored = tokenizer.model_max_length if parent_run(name) and tokenizer.model_max_length < 10**6 else None
    length = min(args.max_seq_length or stored or default_length, longest_input(encoder_config(name, trust)))

    def count(first: Sequence[str], second: Sequence[str] | None) -> list[list[int]]:
        return encode_joined(tokenizer, first, second, length + 1, padding=False, return_tensors=None)["input_ids"]

    def read(examples: Sequence[tuple[str, ...]]) -> list[tuple[int, int, bool]]:
        if apart:
            encoded = iter(count([text for example in examples for text in example], None))
            rows = [[next(encoded) for _ in example] for example in examples]
        else:
            rows = [[ids] for ids in count(*zip(*examples, strict=True))]
        return [
            (sum(map(len, row)), sum(ids.count(tokenizer.unk_token_id) for ids in row), max(map(len, row)) > length)
            for row in rows
        ]

    return read
