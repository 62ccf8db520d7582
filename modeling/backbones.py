"""Finding and loading pretrained configs, tokenizers and encoders, with errors that name the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from .base import PairlabConfig, check_format_version, hub_kernels_wanted, refuse_missing_weights
from .errors import CheckpointError

ENCODER_FOLDER = "encoder"


@contextmanager
def checkpoint_errors(name: str, part: str) -> Iterator[None]:
    """Turn a failure to load into a CheckpointError. Load reports are silenced: the callers check the weights."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except CheckpointError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        if "trust_remote_code" in str(error):
            message = f"{name} needs its own code to run. Read that code, then pass --trust_remote_code."
        elif (Path(name) / "model.onnx").is_file() and part in ("model", "weights"):
            message = f"{name} is an ONNX export, which can only predict. Name the run that it was made from."
        elif Path(name).is_dir():
            message = f"Cannot read the {part} in {name}: {reason} Name the folder of a finished run or a model."
        else:
            message = (
                f"Cannot get the {part} of {name!r}: it is no folder here, and the Hub is unreachable or has no "
                "such model. Check the name and the connection, or give the path of a downloaded copy."
            )
        raise CheckpointError(message) from error
    finally:
        logging.set_verbosity(verbosity)


def backbone_path(name: str) -> str:
    """Return the encoder folder of a pre-training run, and any other name as it is."""
    encoder = Path(name) / ENCODER_FOLDER
    if (encoder / "config.json").is_file():
        return str(encoder)
    return name


def load_config(name: str, trust_remote_code: bool = False) -> PreTrainedConfig:
    with checkpoint_errors(name, "config"):
        config = AutoConfig.from_pretrained(backbone_path(name), trust_remote_code=trust_remote_code)
    check_format_version(config)
    return config


def load_tokenizer(name: str, trust_remote_code: bool = False) -> Any:
    with checkpoint_errors(name, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(backbone_path(name), trust_remote_code=trust_remote_code)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    tokenizer.padding_side = "right"
    one_type = getattr(load_config(name, trust_remote_code), "type_vocab_size", None) == 1
    if one_type and "token_type_ids" in tokenizer.model_input_names:  # a model without segments, as BORT is
        names = [one for one in tokenizer.model_input_names if one != "token_type_ids"]
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = names
    return checked_tokenizer(tokenizer, name)


def checked_tokenizer(tokenizer: Any, name: object) -> Any:
    """Refuse a tokenizer that knows only the special tokens, which transformers builds when files are missing."""
    if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
        raise CheckpointError(f"{name} lacks its tokenizer files. Copy the whole folder again.")
    return tokenizer


def longest_input(config: PreTrainedConfig) -> int:
    """Return the most tokens that a backbone takes. RoBERTa's family spends two positions on padding."""
    positions = getattr(config, "max_position_embeddings", None) or 10**6
    return int(positions - 2 if positions % 8 == 2 else positions)


def load_stock(
    auto_class: Any, name: str, num_layers: int | None = None, trust_remote_code: bool = False, **settings: Any
) -> tuple[PreTrainedModel, list[str]]:
    """Load a stock model in float32, and list its weights that are new. Only head and pooler may be new."""
    config = load_config(name, trust_remote_code)
    if isinstance(config, PairlabConfig):
        raise CheckpointError(f"{name} holds a {config.model_type} model. Leave out --model to go on from it.")
    if num_layers is not None and num_layers < config.num_hidden_layers:
        settings["num_hidden_layers"] = num_layers
        if getattr(config, "layer_types", None):
            settings["layer_types"] = config.layer_types[:num_layers]
    config.update(settings)
    with checkpoint_errors(name, "weights"):
        model, info = auto_class.from_pretrained(
            backbone_path(name),
            config=config,
            dtype=torch.float32,  # weights stored in fp16 would train in fp16 and overflow
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            trust_remote_code=trust_remote_code,
            use_kernels=hub_kernels_wanted(),
        )
    new = [*info["missing_keys"], *(entry[0] for entry in info["mismatched_keys"])]
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    refuse_missing_weights(name, [key for key in new if key.startswith(prefix) and "pooler" not in key])
    return model, new


def encoder_config(name: str, trust_remote_code: bool = False) -> PreTrainedConfig:
    """Load the config of the encoder that `load_encoder` gives."""
    config = load_config(name, trust_remote_code)
    if not isinstance(config, PairlabConfig):
        return config
    for part in ("encoder_config", "cross_encoder_config"):
        if hasattr(config, part):
            return getattr(config, part)
    raise CheckpointError(f"{name} holds a {config.model_type} model, which has no encoder. Name another model.")


def load_encoder(name: str, num_layers: int | None = None, trust_remote_code: bool = False) -> PreTrainedModel:
    """Load the encoder of a stock model or a run folder. From a CROBI run, that is the cross-encoder."""
    if not isinstance(load_config(name, trust_remote_code), PairlabConfig):
        return load_stock(AutoModel, name, num_layers, trust_remote_code)[0]
    if num_layers is not None and num_layers < encoder_config(name).num_hidden_layers:
        raise CheckpointError(f"The layers of the run {name} cannot be cut. Leave out --num_layers.")
    with checkpoint_errors(name, "weights"):
        model = AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
    if hasattr(model, "encoder"):
        return model.encoder
    return model.cross_encoder or model.bi_encoder
