"""What pairlab's own configs and models have in common."""

import os
from pathlib import Path
from typing import Any, Self

from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel
from transformers.configuration_utils import SubConfigSpec

from .errors import CheckpointError
from .own_code import UnloadedConfig, load_own_code, save_own_code
from .stored_files import hub_options

FORMAT_VERSION = 1
BACKBONE = SubConfigSpec(config_class=AutoConfig, model_type="bert")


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

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        """Save as transformers does, with the code of each backbone that has its own."""
        for name in self.sub_configs:
            save_own_code(getattr(self, name), Path(save_directory))
        super().save_pretrained(save_directory, *args, **kwargs)


class PairlabModel(PreTrainedModel):
    """The base of our models."""

    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True
    accepts_loss_kwargs = False  # losses are means, so the Trainer has to scale them

    def get_input_embeddings(self) -> Any:
        """Return the model's own word table. It is None where the tables belong to nested encoders."""
        return getattr(self, "embeddings", None)

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Self:
        """Load as transformers does, but refuse missing weights, and download no kernels unasked."""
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
