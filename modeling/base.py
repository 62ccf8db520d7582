"""What pairlab's own configs and models have in common."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoProcessor, PreTrainedConfig, PreTrainedModel
from transformers.configuration_utils import SubConfigSpec
from transformers.dynamic_module_utils import get_class_from_dynamic_module

from .encoders import embed
from .errors import CheckpointError
from .own_code import UnloadedConfig, is_from_folder, load_own_code, save_own_code
from .stored_files import hub_options, needs_trust

FORMAT_VERSION = 1
BACKBONE = SubConfigSpec(config_class=AutoConfig, model_type="bert")
LAYER_OPTIONS = ("output_hidden_states", "output_attentions")
MODELS: dict[str, type["PairlabModel"]] = {}  # each model class that has a config and a processor, by its name


def check_format_version(config: PreTrainedConfig) -> None:
    version = getattr(config, "format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise CheckpointError(
            f"This checkpoint has format_version {version}, and this pairlab reads up to {FORMAT_VERSION}. "
            "Upgrade pairlab."
        )


def refuse_missing_weights(name: object, missing: list[str]) -> None:
    if missing:
        raise CheckpointError(
            f"{name} lacks {len(missing)} weights ({', '.join(sorted(missing)[:3])}), which would be random. "
            "Name a complete checkpoint, or copy this one again."
        )


def hub_kernels_wanted() -> bool:
    """True if the user has set USE_HUB_KERNELS. Unasked, transformers would download native code on a GPU."""
    return os.environ.get("USE_HUB_KERNELS", "").upper() in ("1", "ON", "YES", "TRUE")


class PairlabConfig(PreTrainedConfig):
    """The base of our configs. It refuses a checkpoint of a newer format."""

    has_head = False  # true of a model that gives labels or scores

    format_version: int = FORMAT_VERSION
    initializer_range: float = 0.02

    def __post_init__(self, **kwargs: Any) -> None:
        # The parent clears the attention implementation of nested configs. An encoder that is already
        # loaded would then build no attention mask, and read its padding.
        implementations = []
        for name in self.sub_configs:
            nested = getattr(self, name)
            if isinstance(nested, PreTrainedConfig):
                implementations.append((nested, nested._attn_implementation))
            elif isinstance(nested, dict) and "own_code" in nested:
                setattr(self, name, UnloadedConfig(entries=nested))
        super().__post_init__(**kwargs)
        for nested, implementation in implementations:
            nested._attn_implementation = nested._attn_implementation or implementation
        check_format_version(self)

    @classmethod
    def refuse_unknown(cls, settings: Iterable[str]) -> None:
        """Refuse the names that are no settings of this config. transformers would store them, to no effect."""
        if unknown := [name for name in settings if not hasattr(cls, name)]:
            raise TypeError(f"{cls.__name__} has no setting {unknown[0]!r}. Those of the encoders go in `loading`.")

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Save as transformers does, with the code of each backbone that has its own."""
        for name in self.sub_configs:
            save_own_code(getattr(self, name), Path(save_directory))
        auto_map = getattr(self, "auto_map", {})
        if "AutoModelForSequenceClassification" in auto_map:  # transformers names a model for one Auto class only
            auto_map["AutoModel"] = auto_map["AutoModelForSequenceClassification"]
        super().save_pretrained(save_directory, *args, **kwargs)


def is_pairlab_config(config: PreTrainedConfig) -> bool:
    """True for one of our configs, also if it was built by a checkpoint's own copy of this file."""
    return any(base.__name__ == PairlabConfig.__name__ for base in type(config).__mro__)


class SentenceEncoder(NamedTuple):
    """The part of a model that embeds single texts.

    Attributes:
        encoder: The encoder.
        pooling: How its token states are pooled.
        prefix: What the names of its tokenizer and length begin with in the processor, such as `bi_`.
        pooled_only: False if the model also reads the states of single tokens.
    """

    encoder: PreTrainedModel
    pooling: str
    prefix: str = ""
    pooled_only: bool = True


class PairlabModel(PreTrainedModel):
    """The base of our models. Defining a subclass registers it with the Auto classes.

    Attributes:
        processor_class: The processor that makes the model's inputs.
        auto_classes: The Auto classes that load it. `save_pretrained` names it for the first.
    """

    processor_class: ClassVar[Any] = None
    auto_classes: ClassVar[tuple[Any, ...]] = (AutoModel,)
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True
    accepts_loss_kwargs = False  # losses are means, so the Trainer has to scale them

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A checkpoint's copy of this code must not take the place of the installed one.
        if cls.processor_class is not None and not is_from_folder(PairlabModel):
            _register(cls)

    def get_input_embeddings(self) -> nn.Embedding | None:
        """Return the model's own word table. It is None where the tables belong to nested encoders."""
        return getattr(self, "embeddings", None)

    def sentence_encoder(self) -> SentenceEncoder | None:
        """Return the part that embeds single texts, if there is one."""
        return None

    def get_text_features(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Compute the `sentence_encoder`'s vector for each text. sentence-transformers looks for this method."""
        part = self.sentence_encoder()
        if part is None:
            raise ValueError(f"{type(self).__name__} gives labels or scores, and no vectors for single texts.")
        return embed(part.encoder, input_ids, attention_mask, part.pooling)

    def wanted_layers(self, options: dict[str, Any]) -> dict[str, bool]:
        """Read the further keywords of `forward`, or else the config, for which layers `encode` should return."""
        for name, value in options.items():
            if name not in LAYER_OPTIONS and value is not None:  # PEFT passes `inputs_embeds=None`
                raise TypeError(f"{type(self).__name__} takes no {name}.")
        wanted = {}
        for name in LAYER_OPTIONS:
            asked = options.get(name)
            if asked or (asked is None and getattr(self.config, name)):
                wanted[name] = True
        return wanted

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Self:
        """Load as transformers does, but refuse missing weights, and download no kernels unasked."""
        if kwargs.pop("_from_auto", False):
            saved = _saved_class(cls, name, kwargs)
            return saved.from_pretrained(name, *args, output_loading_info=output_loading_info, **kwargs)
        kwargs.setdefault("use_kernels", hub_kernels_wanted())
        if isinstance(kwargs.get("config"), PreTrainedConfig):  # the Auto classes pass it
            load_own_code(kwargs["config"], name, kwargs.get("trust_remote_code", False), **hub_options(kwargs))
        elif kwargs.get("trust_remote_code"):
            config = cls.config_class.from_pretrained(name, **hub_options(kwargs))
            if any(isinstance(getattr(config, key), UnloadedConfig) for key in config.sub_configs):
                load_own_code(config, name, True, **hub_options(kwargs))
                kwargs["config"] = config
        model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        refuse_missing_weights(name, list(info["missing_keys"]))
        if output_loading_info:
            return model, info  # type: ignore[return-value]
        return model


def _register(model: type[PairlabModel]) -> None:
    """Make the Auto classes load the model's checkpoints, and `save_pretrained` copy its code into them."""
    config = model.config_class
    if "model_type" not in vars(config):
        raise TypeError(f"Give {config.__name__} a model_type of its own, by which its checkpoints are recognised.")
    MODELS[model.__name__] = model
    config.register_for_auto_class()
    model.register_for_auto_class(model.auto_classes[0])
    model.processor_class.register_for_auto_class()
    if any(getattr(base, "config_class", None) is config for base in model.__bases__):
        return  # the Auto classes keep the parent for this config, and `_saved_class` tells the two apart
    AutoConfig.register(config.model_type, config, exist_ok=True)
    AutoProcessor.register(config, model.processor_class, exist_ok=True)
    for auto_class in model.auto_classes:
        auto_class.register(config, model, exist_ok=True)


def _saved_class(chosen: type[PairlabModel], name: Any, options: dict[str, Any]) -> Any:
    """Return the class that saved a checkpoint. An Auto class goes by the config, which a subclass may share."""
    config = options["config"]
    saved = (config.architectures or [chosen.__name__])[0]
    if saved == chosen.__name__:
        return chosen
    if saved in MODELS:
        return MODELS[saved]
    reference = getattr(config, "auto_map", {}).get("AutoModel", "")
    if not reference.endswith(f".{saved}"):
        raise CheckpointError(f"{name} holds a {saved}, but not its code. Define that class before you load it.")
    if not options.get("trust_remote_code"):
        raise needs_trust(name)
    return get_class_from_dynamic_module(reference, name, **hub_options(options))
