"""Finding and loading pretrained configs, tokenizers and encoders, with errors that name the remedy."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from .architectures import check_encodes_text, encoder_class, ends_with_class_token
from .architectures import longest_input as longest_input
from .base import check_format_version, hub_kernels_wanted, is_pairlab_config, refuse_missing_weights
from .errors import CheckpointError
from .hub import hub_source, loadable
from .own_code import load_own_code, point_to_saved_code
from .sentence_files import MODULES_FILE, TRANSFORMER_FILE
from .stored_files import checkpoint_errors, find_file, require_file
from .tokenization import add_missing_special_tokens, use_stored_settings

ENCODER_FOLDER = "encoder"
TOKENIZER_FILE = "tokenizer_config.json"


def _pushed_encoder(name: str) -> Path | None:
    """Download the encoder of a pre-training run on the Hub. Returns None for any other name."""
    try:
        if not all(find_file(name, file) for file in ("run.json", f"{ENCODER_FOLDER}/config.json")):
            return None
    except CheckpointError:  # loading the config reports what is wrong with the name
        return None
    with checkpoint_errors(name, "encoder"):
        return Path(snapshot_download(name, allow_patterns=f"{ENCODER_FOLDER}/*", **hub_source(name))) / ENCODER_FOLDER


def backbone_path(name: str) -> str:
    """Return the encoder folder of a pre-training run, here or on the Hub, and any other name as it is."""
    encoder = Path(name) / ENCODER_FOLDER
    if not Path(name).exists():
        return str(_pushed_encoder(name) or name)
    if (encoder / "config.json").is_file():
        return str(encoder)
    return name


def load_config(name: str, trust_remote_code: bool = False) -> PreTrainedConfig:
    path = backbone_path(name)
    if Path(name, "adapter_config.json").is_file() and not Path(name, "config.json").is_file():
        raise CheckpointError(f"{name} holds only a PEFT adapter. Merge it into its model, and save that.")
    with checkpoint_errors(name, "config"):
        config = AutoConfig.from_pretrained(loadable(path), trust_remote_code=trust_remote_code, **hub_source(path))
        config.name_or_path = path
        check_format_version(config)
        load_own_code(config, name, trust_remote_code)
    return config


def _require_saved_files(name: str, config: PreTrainedConfig) -> None:
    """Refuse a run that has lost a file for which transformers would silently take defaults."""
    path = backbone_path(name)
    if path != name:
        for file in (TOKENIZER_FILE, MODULES_FILE, TRANSFORMER_FILE):
            require_file(path, file)
    elif is_pairlab_config(config) or hasattr(config, "texts_per_example"):
        require_file(path, TOKENIZER_FILE)


def _load_saved_tokenizer(name: str, config: PreTrainedConfig, trust_remote_code: bool) -> PreTrainedTokenizerBase:
    _require_saved_files(name, config)
    path = backbone_path(name)
    with checkpoint_errors(name, "tokenizer"):
        # The config brings the model's name, by which transformers picks the class of some tokenizers.
        options = {"config": config, "trust_remote_code": trust_remote_code, **hub_source(path)}
        tokenizer = AutoTokenizer.from_pretrained(loadable(path), **options)
    tokenizer.name_or_path = path
    checked_tokenizer(tokenizer, name)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.unk_token
    if tokenizer.pad_token is None:
        raise CheckpointError(f"The tokenizer of {name} has no token to pad with. Give it a pad_token, and save it.")
    tokenizer.padding_side = "right"
    has_one_segment = getattr(config, "type_vocab_size", None) == 1  # as BORT has
    if has_one_segment and "token_type_ids" in tokenizer.model_input_names:
        names = [one for one in tokenizer.model_input_names if one != "token_type_ids"]
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = names
    return tokenizer


def load_tokenizer(name: str, trust_remote_code: bool = False) -> PreTrainedTokenizerBase:
    """Load a backbone's tokenizer, with its sentence-transformers settings and a separator for pairs."""
    tokenizer = _load_saved_tokenizer(name, load_config(name, trust_remote_code), trust_remote_code)
    add_missing_special_tokens(tokenizer)
    use_stored_settings(tokenizer, backbone_path(name))
    return tokenizer


def _pad_for_stock_head(tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> None:
    if ends_with_class_token(config):
        tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = "left"
    else:
        tokenizer.init_kwargs["padding_side"] = "right"
    if getattr(config, "pad_token_id", None) is None:  # a causal model finds its last token by this
        config.pad_token_id = tokenizer.pad_token_id


def load_stock_classifier(
    name: str, trust_remote_code: bool = False
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a trained stock classifier, and its tokenizer as it was in training."""
    model, new = load_stock(AutoModelForSequenceClassification, name, trust_remote_code=trust_remote_code)
    refuse_missing_weights(name, new)
    tokenizer = _load_saved_tokenizer(name, model.config, trust_remote_code)
    _pad_for_stock_head(tokenizer, model.config)
    return model, tokenizer


def new_stock_classifier(
    name: str, tokenizer: PreTrainedTokenizerBase, loading: dict[str, Any], **settings: Any
) -> PreTrainedModel:
    """Put a backbone under its stock head, and make `tokenizer` pad as that head needs.

    `loading` has arguments for `load_stock`, and `settings` entries for the config.
    """
    settings["pad_token_id"] = tokenizer.pad_token_id
    model, _ = load_stock(AutoModelForSequenceClassification, name, **loading, **settings)
    _pad_for_stock_head(tokenizer, model.config)
    return model


def checked_tokenizer(tokenizer: PreTrainedTokenizerBase, name: object) -> PreTrainedTokenizerBase:
    """Refuse a tokenizer that knows only the special tokens, which transformers builds when files are missing."""
    if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
        raise CheckpointError(f"{name} lacks its tokenizer files. Copy the whole folder again.")
    return tokenizer


def _can_build(auto_class: Any, config: PreTrainedConfig, trust_remote_code: bool) -> bool:
    if trust_remote_code and auto_class.__name__ in getattr(config, "auto_map", {}):
        return True
    return type(config) in auto_class._model_mapping


def load_stock(
    auto_class: Any, name: str, num_layers: int | None = None, trust_remote_code: bool = False, **settings: Any
) -> tuple[PreTrainedModel, list[str]]:
    """Load a stock model in float32, and list its weights that are new. Only head and pooler may be new."""
    config = load_config(name, trust_remote_code)
    if is_pairlab_config(config):
        raise CheckpointError(f"{name} holds a {config.model_type} model. Leave out --model to go on from it.")
    if not _can_build(auto_class, config, trust_remote_code):
        raise CheckpointError(f"{name} ({config.model_type}) has no {auto_class.__name__}. Name another model.")
    if num_layers is not None and num_layers < config.num_hidden_layers:
        settings["num_hidden_layers"] = num_layers
        if getattr(config, "layer_types", None):
            settings["layer_types"] = config.layer_types[:num_layers]
    config.update(settings)
    path = backbone_path(name)
    with checkpoint_errors(name, "weights"):
        model, info = auto_class.from_pretrained(
            loadable(path),
            config=config,
            dtype=torch.float32,  # weights stored in fp16 would train in fp16 and overflow
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            trust_remote_code=trust_remote_code,
            use_kernels=hub_kernels_wanted(),
            **hub_source(path),
        )
    model.name_or_path = model.config.name_or_path = path
    new = [*info["missing_keys"], *(entry[0] for entry in info["mismatched_keys"])]
    point_to_saved_code(model)
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    refuse_missing_weights(name, [key for key in new if key.startswith(prefix) and "pooler" not in key])
    return model, new


def encoder_config(name: str, trust_remote_code: bool = False) -> PreTrainedConfig:
    """Load the config of the encoder that `load_encoder` gives."""
    config = load_config(name, trust_remote_code)
    if not is_pairlab_config(config):
        return config
    for part in ("encoder_config", "cross_encoder_config"):
        if hasattr(config, part):
            return getattr(config, part)
    raise CheckpointError(f"{name} holds a {config.model_type} model, which has no encoder. Name another model.")


def load_own_model(name: str, config: PreTrainedConfig, trust_remote_code: bool = False) -> PreTrainedModel:
    """Load one of pairlab's models in float32, with the installed code if that has its class."""
    options = {"dtype": torch.float32, "trust_remote_code": trust_remote_code, **hub_source(name)}
    return AutoModel.from_pretrained(loadable(name), config=config, **options)


def load_encoder(name: str, num_layers: int | None = None, trust_remote_code: bool = False) -> PreTrainedModel:
    """Load the encoder of a stock model or a run folder. From a CROBI run, that is the cross-encoder."""
    config = load_config(name, trust_remote_code)
    if not is_pairlab_config(config):
        encoder, _ = load_stock(encoder_class(config), name, num_layers, trust_remote_code)
        check_encodes_text(encoder, name)
        return encoder
    if num_layers is not None and num_layers < encoder_config(name, trust_remote_code).num_hidden_layers:
        raise CheckpointError(f"The layers of the run {name} cannot be cut. Leave out --num_layers.")
    with checkpoint_errors(name, "weights"):
        model = load_own_model(name, config, trust_remote_code)
    if hasattr(model, "encoder"):
        return model.encoder
    return model.cross_encoder or model.bi_encoder
