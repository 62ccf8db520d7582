"""What is done to texts before they are tokenized: a prompt, lower case, a pair's order, a stand-in for no text.

The settings are among the tokenizer's own, so they are saved in its tokenizer_config.json and go wherever it goes.
"""

from tokenizers import normalizers
from tokenizers.processors import TemplateProcessing
from transformers import PreTrainedTokenizerBase

from .errors import CheckpointError
from .sentence_files import TRANSFORMER_FILE, read_pooling_settings, read_prompts
from .stored_files import read_json_file

PROMPT = "text_prompt"
NAMED_PROMPTS = "named_prompts"
POOLING_SKIPS_PROMPT = "pooling_skips_prompt"
LOWER_CASE = "lower_case_text"
EMPTY_TEXT = "empty_text"
FOLD_CASE = "fold_case"  # "all" texts are lower-cased, or those mostly in "capitals"
SORT_PAIRS = "sort_pairs"
PAIR_TOKENIZER = [None, "tokenization_pairs.PairTokenizer"]  # as an entry of `auto_map`
SAMPLED_TOKENS = 2000


def set_prompt(tokenizer: PreTrainedTokenizerBase, prompt: str | None) -> None:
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


def lacks_capitals(tokenizer: PreTrainedTokenizerBase) -> bool:
    """True if most words of the vocabulary become unknown when they are written in capitals, as in Chinese BERT."""
    step = max(1, len(tokenizer) // SAMPLED_TOKENS)
    tokens = tokenizer.convert_ids_to_tokens(list(range(0, len(tokenizer), step)))
    words = [token.upper() for token in tokens if token and token.isalpha() and token.islower()]
    if not words:
        return False
    encoded = tokenizer(words, add_special_tokens=False)["input_ids"]
    return sum(tokenizer.unk_token_id in ids for ids in encoded) > len(words) / 2


def _lower_case_inside(tokenizer: PreTrainedTokenizerBase) -> None:
    """Make the tokenizer itself lower-case, so that it also does where none of this code runs."""
    settings = tokenizer.init_kwargs
    if hasattr(tokenizer, "strip_accents"):  # BERT's is built anew from these at each load
        tokenizer.do_lower_case = settings["do_lower_case"] = True
        tokenizer.strip_accents = settings["strip_accents"] = bool(tokenizer.strip_accents)
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.Sequence([*filter(None, [backend.normalizer]), normalizers.Lowercase()])


def set_case_folding(tokenizer: PreTrainedTokenizerBase, fold: bool | None) -> None:
    """Lower-case the texts whose capitals would blind the model, or with False none. None changes nothing.

    Those are all texts if the vocabulary has no capitals. Otherwise they are the texts that are mostly in capitals,
    which a cased tokenizer would break into single letters.
    """
    settings = tokenizer.init_kwargs
    if fold is False:
        settings.pop(FOLD_CASE, None)
    elif fold and lacks_capitals(tokenizer):
        settings[FOLD_CASE] = "all"
        if tokenizer.is_fast:
            _lower_case_inside(tokenizer)
    elif fold:
        settings.setdefault(FOLD_CASE, "capitals")


def set_pair_sorting(tokenizer: PreTrainedTokenizerBase, symmetric: bool | None) -> None:
    """Read each pair in a fixed order, so that swapping its texts changes nothing. None changes nothing."""
    if symmetric:
        tokenizer.init_kwargs[SORT_PAIRS] = True
    elif symmetric is False:
        tokenizer.init_kwargs.pop(SORT_PAIRS, None)


def _is_pairlab_model(name: str) -> bool:
    return not {"format_version", "texts_per_example"}.isdisjoint(read_json_file(name, "config.json"))


def use_stored_settings(tokenizer: PreTrainedTokenizerBase, name: str) -> None:
    """Take over the prompts and the lower-casing of the sentence-transformers model `name`.

    A plain backbone has no such settings, and reads all texts in lower case if its vocabulary has no capitals.
    """
    auto_map = tokenizer.init_kwargs.get("auto_map")
    if isinstance(auto_map, dict) and auto_map.get("AutoTokenizer") == PAIR_TOKENIZER:
        del auto_map["AutoTokenizer"]  # that code is in the folder `name`, and not in each that this is saved to
    pooling = read_pooling_settings(name)
    if pooling is None:
        if not _is_pairlab_model(name) and lacks_capitals(tokenizer):
            tokenizer.init_kwargs[FOLD_CASE] = "all"
        return
    if not pooling.get("include_prompt", True):
        tokenizer.init_kwargs[POOLING_SKIPS_PROMPT] = True
    if read_json_file(name, TRANSFORMER_FILE).get("do_lower_case"):
        tokenizer.init_kwargs[LOWER_CASE] = True
    prompts, default = read_prompts(name)
    if prompts:
        set_prompt(tokenizer, default)
        tokenizer.init_kwargs[NAMED_PROMPTS] = prompts


def _has_separator(tokenizer: PreTrainedTokenizerBase) -> bool:
    """True if some token comes between the two texts of a pair."""
    special = tokenizer("a", "a", return_special_tokens_mask=True)["special_tokens_mask"]
    return "1" in "".join(map(str, special)).strip("1")


def add_missing_special_tokens(tokenizer: PreTrainedTokenizerBase) -> None:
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


def _folded(text: str, which: str | None) -> str:
    if which == "all" or (which == "capitals" and sum(map(str.isupper, text)) > sum(map(str.islower, text))):
        return text.lower()
    return text


def in_order(tokenizer: PreTrainedTokenizerBase, first: str, second: str) -> tuple[str, str]:
    """Sort a pair if the tokenizer's settings say so. Letter case only breaks a tie."""
    if tokenizer.init_kwargs.get(SORT_PAIRS) and (second.lower(), second) < (first.lower(), first):
        return second, first
    return first, second


def prepare_pair(tokenizer: PreTrainedTokenizerBase, first: str, second: str) -> tuple[str, str]:
    """Apply a tokenizer's settings to a pair that is encoded as one sequence."""
    which = tokenizer.init_kwargs.get(FOLD_CASE)
    return in_order(tokenizer, _folded(first, which), _folded(second, which))


def prepare_texts(tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> list[str]:
    """Apply a tokenizer's settings to texts that are encoded alone."""
    settings = tokenizer.init_kwargs
    texts = [_folded(text, settings.get(FOLD_CASE)) for text in texts]
    if prompt := settings.get(PROMPT):
        texts = [prompt + text for text in texts]
    if settings.get(LOWER_CASE):
        texts = [text.lower() for text in texts]
    if stand_in := settings.get(EMPTY_TEXT):
        texts = [text if text.strip() else stand_in for text in texts]
    return texts
