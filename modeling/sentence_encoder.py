"""Loading and saving an encoder as sentence-transformers runs it: with its pooling, and the layers after that."""

import copy
import logging
from pathlib import Path

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from .architectures import UNLIMITED, longest_input
from .backbones import backbone_path, encoder_config, load_encoder
from .encoders import embedding_width, random_encoder
from .errors import CheckpointError
from .own_code import point_to_saved_code
from .processing_text import TextProcessor
from .sentence_files import TRANSFORMER_FILE, load_layer_weights, read_layers, read_modules, read_pooling, write_modules
from .sentence_layers import layer_settings, set_sentence_layers
from .stored_files import read_json_file
from .tokenization import LOWER_CASE, PROMPT

logger = logging.getLogger("pairlab.modeling")

SENTENCE_LENGTH = 256  # for an encoder that names no limit


def stored_length(name: str) -> int | None:
    """Return the most tokens that the sentence encoder `name` was meant to read, if it says."""
    path = backbone_path(name)
    length = read_json_file(path, TRANSFORMER_FILE).get("max_seq_length")
    if length is None and read_pooling(path) is not None:  # since version 6, the tokenizer holds it
        length = read_json_file(path, "tokenizer_config.json").get("model_max_length")
    if length is None or length >= UNLIMITED:  # transformers stores a huge number for no limit
        return None
    return length


def sentence_length(name: str, trust_remote_code: bool = False) -> int:
    """Return the number of tokens at which the encoder `name` cuts a text when it is used by itself."""
    limit = longest_input(encoder_config(name, trust_remote_code))
    length = stored_length(name)
    if length is None and (stored_pooling(name) is None or limit == UNLIMITED):
        length = SENTENCE_LENGTH
    return min(length or limit, limit)


def stored_pooling(name: str) -> str | None:
    """Return the pooling that the encoder `name` was trained with, if it says.

    A fine-tuned run says so only if its encoder has sentence layers, which fit no other pooling.
    """
    path = backbone_path(name)
    pooling = read_pooling(path)
    if pooling is None:
        config = read_json_file(path, "config.json")
        nested = config.get("encoder_config") or config.get("cross_encoder_config") or {}
        is_pretrained_only = "format_version" in config and "encoder_config" in config and "score_range" not in config
        if nested.get("sentence_layers") or is_pretrained_only:
            only_frozen = config.get("use_cross_encoder") is False  # a stack that has just its bi-encoder
            return config["bi_pooling" if only_frozen else "pooling"]
    return pooling


def load_sentence_encoder(
    name: str,
    pooling: str,
    num_layers: int | None = None,
    trust_remote_code: bool = False,
    normalize: bool = False,
) -> PreTrainedModel:
    """Load an encoder with the layers that follow its pooling, for `embed` to apply.

    Example:
        pooling = stored_pooling("sentence-transformers/LaBSE")
        encoder = load_sentence_encoder("sentence-transformers/LaBSE", pooling, normalize=True)
        vectors = embed(encoder, batch["input_ids"], batch["attention_mask"], pooling)

    Args:
        name: A folder or Hub name.
        pooling: The pooling that will be used. The stored layers fit only the stored pooling, so any other gets none.
        num_layers: Keep only so many Transformer layers.
        trust_remote_code: Run the code that comes with the model.
        normalize: Keep a final normalisation. Training leaves it out, since a head learns slowly from unit vectors.
    """
    path = backbone_path(name)
    is_own_pooling = pooling == (stored_pooling(name) or pooling)
    layers = []
    if is_own_pooling:
        layers = read_layers(path)
    elif "Dense" in dict(read_modules(path)):
        logger.warning(f"The Dense layers of {name} fit only its own pooling, so with {pooling} they are left out.")
    encoder = load_encoder(name, num_layers, trust_remote_code)
    if layer_settings(encoder.config) and is_own_pooling:  # a run's encoder comes with its layers
        return encoder

    kinds = [settings["type"] for settings, _ in layers if settings["type"] != "Truncate"]
    if not normalize and kinds[-1:] == ["Normalize"]:
        del layers[len(kinds) - 1]
    with torch.random.fork_rng(devices=[]):  # the layers' first, random weights must not shift later draws
        set_sentence_layers(encoder, [settings for settings, _ in layers])
    for index, (_, folder) in enumerate(layers):
        load_layer_weights(encoder.sentence_layers[index], path, folder)
    return encoder


def load_token_encoder(name: str, num_layers: int | None = None, trust_remote_code: bool = False) -> PreTrainedModel:
    """Load an encoder of which only the token states are read, so without any sentence layers."""
    encoder = load_encoder(name, num_layers, trust_remote_code)
    set_sentence_layers(encoder, [])
    return encoder


def change_pooling(config: PreTrainedConfig, pooling: str | None) -> None:
    """Give a trained model another pooling, unless its layers are made for the present one. None changes nothing."""
    if pooling is None or pooling == config.pooling:
        return
    pooled = getattr(config, "bi_encoder_config", None) or config.encoder_config
    if layer_settings(pooled) or embedding_width(pooled, pooling) != embedding_width(pooled, config.pooling):
        raise CheckpointError(f"This model's layers fit only its pooling, {config.pooling}. Leave out --pooling.")
    config.pooling = pooling


def _stock_copy(encoder: PreTrainedModel) -> PreTrainedModel:
    """Copy an encoder into its stock form: with a pooler, and without sentence layers or a fast path."""
    stock = random_encoder(copy.deepcopy(encoder.config))
    set_sentence_layers(stock, [])
    stock.load_state_dict(encoder.state_dict(), strict=False)
    # Pre-training has no pooler. The identity keeps `AutoModel` from drawing a random one at each load.
    if getattr(stock, "pooler", None) is not None:
        for module in stock.pooler.modules():
            if isinstance(module, torch.nn.Linear):
                torch.nn.init.eye_(module.weight)
    if hasattr(stock.config, "own_code"):
        if stock.config.own_code["config"]:
            stock.config.register_for_auto_class()
        stock.register_for_auto_class()
        point_to_saved_code(stock)
        del stock.config.own_code
    return stock


def save_sentence_encoder(encoder: PreTrainedModel, processor: TextProcessor, pooling: str, folder: Path) -> None:
    """Write a folder that both `AutoModel` and `SentenceTransformer` load."""
    _stock_copy(encoder).save_pretrained(folder, save_original_format=False)
    # The library's own files take over these settings. With our processor, it would apply them a second time.
    tokenizer = copy.deepcopy(processor.tokenizer)
    prompt = tokenizer.init_kwargs.pop(PROMPT, "")
    lower_case = tokenizer.init_kwargs.pop(LOWER_CASE, False)
    tokenizer.init_kwargs.pop("processor_class", None)
    tokenizer._set_processor_class(None)
    tokenizer.save_pretrained(folder)
    write_modules(folder, encoder, pooling, processor.max_length, prompt, lower_case)
