"""Work out which method a launch means, from its flags and the model that it starts from."""

from collections.abc import Mapping
from typing import Any, TypeVar

from modeling.backbones import load_config
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.tasks.methods import Method, refuse_flag

Row = TypeVar("Row", bound=Method)


def trained_method(methods: Mapping[str, Row], name: str | None, trust_remote_code: bool) -> Row | None:
    """Find the method whose trained model `name` holds. Returns None for a plain encoder, or another job's model."""
    if not name:
        return None
    config = load_config(name, trust_remote_code)
    by_type = {method.model_type: method for method in methods.values()}
    method = by_type.get(config.model_type)
    if method is None and any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        method = by_type.get(None)
    if method and method.scores_only and config.num_labels != 1:
        return None
    return method


def continues(method: Method, methods: Mapping[str, Method], args: Any) -> bool:
    """True if `args` name a trained model of `method` itself."""
    return trained_method(methods, args.model_name_or_path, args.trust_remote_code) is method


def _is_only_a_backbone(trained: Method, args: Any, train: bool) -> bool:
    """True for a stock classifier that is meant as the start of the default method, as one from the Hub is."""
    if trained.model_type is not None:
        return False
    if getattr(args, "bi_model_name_or_path", None):
        return True
    return train and read_record(args.model_name_or_path) is None


def resolve_method(methods: Mapping[str, Row], args: Any, train: bool) -> Row:
    """Choose the method that `--model` names, or else that of the given trained model, or else the table's first.

    Args:
        methods: The job's table.
        args: The model's flags.
        train: Whether there are labelled training rows.
    """
    trained = trained_method(methods, args.model_name_or_path, args.trust_remote_code)
    if args.model:
        method = methods[args.model]
    elif trained and not _is_only_a_backbone(trained, args, train):
        method = trained
    else:
        method = next(iter(methods.values()))
    if method.needs_labels and not train and method is not trained:
        labels = "scores" if method.scores_only else "labels"
        raise UsageError(
            f"{method.name} learns from {labels}, and there are none here. Give --train_file, or name a trained "
            f"{method.name} model with --model_name_or_path."
        )
    return method


def refuse_cutting_layers(args: Any, stored: Mapping[str, Any]) -> None:
    """Refuse `--num_layers` if it asks for fewer layers than an encoder of the trained model has."""
    name = args.model_name_or_path
    config = load_config(name, args.trust_remote_code)
    for part in (config, *(getattr(config, key) for key in config.sub_configs)):
        if args.num_layers and args.num_layers < getattr(part, "num_hidden_layers", 0):
            refuse_flag(args, "num_layers", f"cannot cut the layers of the trained model {name}", stored)
