"""What is done to a text before it is tokenized: a prompt, lower case, and a stand-in for an empty text.

The settings are among the tokenizer's own, so they are saved in its tokenizer_config.json and go wherever it goes.
"""

from typing import Any

from tokenizers.processors import TemplateProcessing

from .errors import CheckpointError
from .sentence_files import TRANSFORMER_FILE, read_pooling_settings, read_prompts
from .stored_files import read_json_file

PROMPT = "text_prompt"
NAMED_PROMPTS = "named_prompts"
POOLING_SKIPS_PROMPT = "pooling_skips_prompt"
LOWER_CASE = "lower_case_text"
EMPTY_TEXT = "empty_text"


def set_prompt(tokenizer: Any, prompt: str | None) -> None:
    """Put `prompt` before each text that is encoded alone, as E5's "query: ". None changes nothing.

    The name of one of the model's stored prompts stands for that prompt.
    """
    if prompt is None:
        return
    settings = tokenizer.init_kwargs
    prompt = settings.get(NAMED_PROMPTS, {}).get(prompt, prompt)
    if prompt and settings.get(POOLING_SKIPS_PROMPT):
        raise CheckpointError(
            f"{tokenizer.name_or_path} leaves its prompt out of pooling, which pairlab cannot do. Name another model."
        )
    settings[PROMPT] = prompt


def use_stored_settings(tokenizer: Any, name: str) -> None:
    """Take over the prompts and the lower-casing of the sentence-transformers model `name`."""
    pooling = read_pooling_settings(name)
    if pooling is None:
        return
    if not pooling.get("include_prompt", True):
        tokenizer.init_kwargs[POOLING_SKIPS_PROMPT] = True
    if read_json_file(name, TRANSFORMER_FILE).get("do_lower_case"):
        tokenizer.init_kwargs[LOWER_CASE] = True
    prompts, default = read_prompts(name)
    if prompts:
        set_prompt(tokenizer, default)
        tokenizer.init_kwargs[NAMED_PROMPTS] = prompts


def _has_separator(tokenizer: Any) -> bool:
    """True if some token comes between the two texts of a pair."""
    special = tokenizer("a", "a", return_special_tokens_mask=True)["special_tokens_mask"]
    return "1" in "".join(map(str, special)).strip("1")


def add_missing_special_tokens(tokenizer: Any) -> None:
    """Give a tokenizer such as GPT-2's a separator for pairs, and a token that stands for an empty text."""
    end = tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token
    if tokenizer.num_special_tokens_to_add() == 0:
        tokenizer.init_kwargs[EMPTY_TEXT] = end
    if not tokenizer.is_fast or _has_separator(tokenizer):
        return
    # Single texts keep the special tokens that they have.
    encoded = tokenizer("a", return_special_tokens_mask=True)
    single = []
    for token, special in zip(encoded.tokens(), encoded["special_tokens_mask"], strict=True):
        if special:
            single.append(token)
        elif "$A" not in single:
            single.append("$A")
    start = single[: single.index("$A")]
    used = sorted({*single, end} - {"$A"})
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=single,
        pair=[*start, "$A", end, "$B", end],
        special_tokens=[(token, tokenizer.convert_tokens_to_ids(token)) for token in used],
    )


def prepare_texts(tokenizer: Any, texts: list[str]) -> list[str]:
    """Apply a tokenizer's settings to texts that are encoded alone."""
    settings = tokenizer.init_kwargs
    if prompt := settings.get(PROMPT):
        texts = [prompt + text for text in texts]
    if settings.get(LOWER_CASE):
        texts = [text.lower() for text in texts]
    if stand_in := settings.get(EMPTY_TEXT):
        texts = [text if text.strip() else stand_in for text in texts]
    return texts
