"""Reading and writing the files in which sentence-transformers describes a model."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import PreTrainedModel

from .activations import MODEL_FILE, activation_name
from .errors import CheckpointError
from .sentence_layers import layer_settings
from .stored_files import checkpoint_errors, files_on_hub, find_file, read_json_file, require_file

MODULES_FILE = "modules.json"
TRANSFORMER_FILE = "sentence_bert_config.json"
POOLING_FILE = "1_Pooling/config.json"
# Before version 6, the file had a switch for each pooling. Several are concatenated in this order.
POOLING_KEYS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# Settings of the Transformer module that change its output, and that pairlab does not apply.
UNSUPPORTED_SETTINGS = (
    "processing_kwargs",
    "model_args",
    "model_kwargs",
    "config_args",
    "config_kwargs",
    "tokenizer_args",
    "processor_kwargs",
)


def unsupported(name: str, feature: str) -> CheckpointError:
    return CheckpointError(
        f"{name} is a sentence-transformers model with {feature}, which pairlab cannot run. Name another model."
    )


def read_modules(name: str) -> list[tuple[str, str]]:
    """List the type and folder of each module. The list is empty for a model that has no such files."""
    module_files = [file for file in files_on_hub(name) if re.fullmatch(r"\d+_\w+/config.json", file)]
    has_layers = any(file != POOLING_FILE for file in module_files)
    is_unlisted = name.startswith("sentence-transformers/") and not Path(name).is_dir() and not files_on_hub(name)
    modules = []
    for module in read_json_file(name, MODULES_FILE, required=has_layers or is_unlisted):
        kind = module["type"]
        if kind.startswith("sentence_transformers."):
            kind = kind.rpartition(".")[2]
        modules.append((kind, module["path"]))
    if not modules and (module_files or find_file(name, POOLING_FILE)):
        return [("Transformer", ""), ("Pooling", "1_Pooling")]
    return modules


def read_pooling_settings(name: str) -> dict[str, Any] | None:
    for kind, folder in read_modules(name):
        if kind == "Pooling":
            return read_json_file(name, f"{folder}/config.json", required=True)
    return None


def read_pooling(name: str) -> str | None:
    """Read a model's pooling, if it has one. Several are joined by +."""
    settings = read_pooling_settings(name)
    if settings is None:
        return None
    modes = settings.get("pooling_mode")
    if modes is None:
        modes = [mode for mode, key in POOLING_KEYS.items() if settings.get(key)]
    elif isinstance(modes, str):
        modes = [modes]
    for mode in modes:
        if mode not in POOLING_KEYS:
            raise unsupported(name, f"the pooling {mode}")
    return "+".join(modes) or "mean"


def read_prompts(name: str) -> tuple[dict[str, str], str]:
    """Read a model's prompts by name, and the text of its default prompt."""
    settings = read_json_file(name, MODEL_FILE)
    prompts = settings.get("prompts") or {}
    if not any(prompts.values()):
        return {}, ""
    return prompts, prompts.get(settings.get("default_prompt_name"), "")


def _check_transformer(name: str) -> None:
    settings = read_json_file(name, TRANSFORMER_FILE)
    if "message" in settings.get("modality_config", {}):
        raise unsupported(name, "a chat template")
    for key in UNSUPPORTED_SETTINGS:
        if set(settings.get(key) or ()) - {"trust_remote_code"}:
            raise unsupported(name, f"the setting {key}")


def _read_layer(name: str, kind: str, folder: str) -> dict[str, Any]:
    if kind not in ("Dense", "LayerNorm", "Normalize"):
        raise unsupported(name, f"a {kind} module")
    stored = read_json_file(name, f"{folder}/config.json", required=True) if kind != "Normalize" else {}
    for key in ("module_input_name", "module_output_name"):
        if stored.get(key) not in (None, "sentence_embedding"):
            raise unsupported(name, f"a {kind} module for {stored[key]}")
    if kind == "LayerNorm":
        return {"type": kind, "dimension": stored["dimension"]}
    if kind == "Normalize":
        return {"type": kind}
    return {
        "type": kind,
        "in_features": stored["in_features"],
        "out_features": stored["out_features"],
        "bias": stored.get("bias", True),
        "activation": activation_name(stored.get("activation_function", "torch.nn.Tanh"), name),
        "use_residual": stored.get("use_residual", False),
    }


def read_layers(name: str) -> list[tuple[dict[str, Any], str]]:
    """Read the settings and the folder of each layer after pooling. Refuses a model that pairlab cannot run."""
    modules = read_modules(name)
    kinds = [kind for kind, _ in modules]
    if kinds in ([], ["Transformer"]):
        return []
    settings = read_json_file(name, MODEL_FILE)
    embeds = settings.get("model_type", "SentenceTransformer") == "SentenceTransformer"
    if kinds[:2] != ["Transformer", "Pooling"] or not embeds:
        raise unsupported(name, f"the modules {', '.join(kinds)}")
    _check_transformer(name)
    layers = []
    for kind, folder in modules[2:]:
        if kind != "Dropout":
            layers.append((_read_layer(name, kind, folder), folder))
    if settings.get("truncate_dim"):
        layers.append(({"type": "Truncate", "out_features": settings["truncate_dim"]}, ""))
    return layers


def load_layer_weights(layer: nn.Module, name: str, folder: str) -> None:
    """Fill a layer from its folder, and mark its weights so that the model around it does not draw them anew."""
    if not layer.state_dict():
        return
    with checkpoint_errors(name, f"weights of {folder}"):
        if path := find_file(name, f"{folder}/model.safetensors"):
            weights = load_file(path)
        elif path := find_file(name, f"{folder}/pytorch_model.bin"):
            weights = torch.load(path, map_location="cpu", weights_only=True)
        else:
            weights = load_file(require_file(name, f"{folder}/model.safetensors"))
    try:
        layer.load_state_dict(weights)
    except RuntimeError as error:
        raise CheckpointError(f"The weights in {folder} of {name} do not fit its config. Copy it again.") from error
    for part in (*layer.modules(), *layer.parameters()):
        vars(part)["_is_hf_initialized"] = True


def _write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content, indent=2), "utf-8")


def _pooling_settings(pooling: str, width: int) -> dict[str, Any]:
    """Describe a pooling in the older form, which every version of the library reads, unless its order rules it out."""
    modes = pooling.split("+")
    settings: dict[str, Any] = {"word_embedding_dimension": width}
    if modes != [mode for mode in POOLING_KEYS if mode in modes]:
        return settings | {"pooling_mode": modes}
    for mode, key in POOLING_KEYS.items():
        settings[key] = mode in modes
    return settings


def _write_layer(folder: Path, settings: dict[str, Any], layer: nn.Module) -> None:
    stored = {key: value for key, value in settings.items() if key not in ("type", "activation", "use_residual")}
    if settings["type"] == "Dense":
        stored["activation_function"] = f"torch.nn.{settings['activation']}"
        if settings["use_residual"]:  # older versions refuse the key
            stored["use_residual"] = True
    _write_json(folder / "config.json", stored)
    if layer.state_dict():
        save_file(layer.state_dict(), folder / "model.safetensors")


def write_modules(
    folder: Path, encoder: PreTrainedModel, pooling: str, max_length: int, prompt: str, lower_case: bool
) -> None:
    """Write the files from which sentence-transformers builds the modules around the encoder in `folder`."""
    _write_json(folder / TRANSFORMER_FILE, {"max_seq_length": max_length, "do_lower_case": lower_case})
    _write_json(folder / POOLING_FILE, _pooling_settings(pooling, encoder.config.hidden_size))
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    model_settings: dict[str, Any] = {}
    for index, settings in enumerate(layer_settings(encoder.config)):
        if settings["type"] == "Truncate":
            model_settings["truncate_dim"] = settings["out_features"]
            continue
        path = f"{len(modules)}_{settings['type']}"
        modules.append((settings["type"], path))
        _write_layer(folder / path, settings, encoder.sentence_layers[index])
    if prompt:
        model_settings |= {"prompts": {"default": prompt}, "default_prompt_name": "default"}
    if model_settings:
        _write_json(folder / MODEL_FILE, model_settings)
    entries = []
    for index, (kind, path) in enumerate(modules):
        entries.append({"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"})
    _write_json(folder / MODULES_FILE, entries)
