"""The activations that sentence-transformers stores by name, and the one that turns a model's logits into scores."""

from torch import nn
from transformers import PreTrainedConfig

from .errors import CheckpointError
from .stored_files import read_json_file

ACTIVATIONS = ("Identity", "Sigmoid", "Tanh", "ReLU", "LeakyReLU", "GELU", "SiLU", "ELU", "Softplus")
SOFTMAX = "Softmax"
MODEL_FILE = "config_sentence_transformers.json"
# The entry of a config that keeps `CrossEncoder` from putting a single score through a sigmoid.
NO_ACTIVATION = {"sentence_transformers": {"activation_fn": "torch.nn.modules.linear.Identity"}}


def activation_name(path: str, model_name: str) -> str:
    """Shorten a stored name such as torch.nn.modules.activation.Tanh to one of `ACTIVATIONS`."""
    name = path.rpartition(".")[2]
    if not path.startswith("torch.nn.") or name not in ACTIVATIONS:
        raise CheckpointError(
            f"{model_name} has the activation {path}, and pairlab runs only {', '.join(ACTIVATIONS)}. "
            "Name another model."
        )
    return name


def build_activation(name: str) -> nn.Module:
    if name == SOFTMAX:
        return nn.Softmax(-1)
    if name not in ACTIVATIONS:
        raise CheckpointError(f"This pairlab does not know the activation {name}. Upgrade pairlab.")
    return getattr(nn, name)()


def _stored_activation(name: str, config: PreTrainedConfig) -> str | None:
    """Find a CrossEncoder's activation, in the places where that library's versions have kept it."""
    path = read_json_file(name, MODEL_FILE).get("activation_fn")
    path = path or getattr(config, "sentence_transformers", {}).get("activation_fn")
    path = path or getattr(config, "sbert_ce_default_activation_function", None)
    if path is None:
        return None
    return activation_name(path, name)


def output_activation(name: str, config: PreTrainedConfig) -> str:
    """Name the activation that turns the logits of the classifier `name` into probabilities or a score.

    A single score gets what `CrossEncoder` would apply, unless the config says that it is a regression.
    """
    if config.problem_type == "multi_label_classification":
        return "Sigmoid"
    stored = None
    if not hasattr(config, "texts_per_example") and not hasattr(config, "format_version"):
        stored = _stored_activation(name, config)  # a run may have inherited one that no longer holds
    elif config.num_labels == 1:
        return "Identity"
    if config.num_labels > 1:
        return "Sigmoid" if stored == "Sigmoid" else SOFTMAX
    if config.problem_type == "regression":
        return stored or "Identity"
    return stored or "Sigmoid"
