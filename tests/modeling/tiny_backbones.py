"""A tiny random backbone of each family, with that family's own tokenizer class."""

import shutil
import string
from pathlib import Path

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from tests.modeling.own_backbone.configuration_own import OwnConfig
from tests.modeling.own_backbone.modeling_own import OwnModel

POSITIONS = 40
CHARACTERS = [*string.ascii_letters, *string.digits, *".,!?"]
BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": POSITIONS,
    "initializer_range": 0.2,
}
RELATIVE = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
OWN_CLASSES = {
    "AutoConfig": "configuration_own.OwnConfig",
    "AutoModel": "modeling_own.OwnModel",
    "AutoModelForSequenceClassification": "modeling_own.OwnForSequenceClassification",
}


def _ids(tokens):
    return {token: index for index, token in enumerate(tokens)}


def _word_pieces(kind, special, **options):
    return lambda: kind(vocab=_ids([*special, *CHARACTERS, *(f"##{one}" for one in CHARACTERS)]), **options)


def _byte_pairs(kind, special):
    return lambda: kind(vocab=_ids([*special, *sorted(ByteLevel.alphabet())]), merges=[])


def _unigrams(kind, special, **options):
    return lambda: kind(vocab=[(token, -1.0) for token in (*special, "▁", *CHARACTERS)], **options)


# The model type, a function that makes the tokenizer, and the config's settings.
BACKBONES = {
    "BERT": ("bert", _word_pieces(transformers.BertTokenizer, BERT_TOKENS), SIZES),
    "RoBERTa": ("roberta", _byte_pairs(transformers.RobertaTokenizer, ROBERTA_TOKENS), SIZES),
    "XLM-R": ("xlm-roberta", _unigrams(transformers.XLMRobertaTokenizer, ROBERTA_TOKENS), SIZES),
    "MPNet": ("mpnet", _word_pieces(transformers.MPNetTokenizer, [*ROBERTA_TOKENS, "[UNK]"]), SIZES),
    "DeBERTa-v2": (
        "deberta-v2",
        _unigrams(transformers.DebertaV2Tokenizer, BERT_TOKENS),
        SIZES | RELATIVE | {"pooler_hidden_size": 16},
    ),
    "ModernBERT": (
        "modernbert",
        _word_pieces(transformers.BertTokenizer, BERT_TOKENS, model_input_names=["input_ids", "attention_mask"]),
        SIZES | {"cls_token_id": 2, "sep_token_id": 3},
    ),
    "ALBERT": (
        "albert",
        _unigrams(transformers.AlbertTokenizer, ["<pad>", "<unk>", *BERT_TOKENS[2:]]),
        SIZES | {"embedding_size": 8},
    ),
    "DistilBERT": (
        "distilbert",
        _word_pieces(transformers.DistilBertTokenizer, BERT_TOKENS),
        SIZES | {"hidden_dim": 16},
    ),
    "GPT-2": ("gpt2", _byte_pairs(transformers.GPT2Tokenizer, ["<|endoftext|>"]), SIZES),
    "Qwen": ("qwen2", _byte_pairs(transformers.Qwen2Tokenizer, ["<|endoftext|>"]), SIZES | {"num_key_value_heads": 1}),
    "T5": (
        "t5",
        _unigrams(transformers.T5Tokenizer, ["<pad>", "</s>", "<unk>"], extra_ids=0),
        {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
    ),
    "XLNet": (
        "xlnet",
        _unigrams(transformers.XLNetTokenizer, ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>"]),
        {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.2},
    ),
    "own code": (None, _word_pieces(transformers.BertTokenizer, BERT_TOKENS), {"auto_map": OWN_CLASSES}),
}


def save_backbone(name, folder, **changes):
    """Save the backbone `name` of `BACKBONES`, with `changes` to its config, and return its path."""
    model_type, make_tokenizer, settings = BACKBONES[name]
    tokenizer = make_tokenizer()
    settings = settings | {"vocab_size": len(tokenizer)}
    for token in ("pad_token_id", "bos_token_id", "eos_token_id"):
        settings[token] = getattr(tokenizer, token)
    torch.manual_seed(0)
    if model_type is None:
        OwnModel(OwnConfig(**settings | changes)).save_pretrained(folder)
        for source in (Path(__file__).parent / "own_backbone").glob("*.py"):
            shutil.copy(source, folder)
    else:
        config = transformers.AutoConfig.for_model(model_type, **settings | changes)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
