"""The record that declares a method, and how a launch's flags and starting model choose one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from transformers import PreTrainedModel

from modeling.backbones import load_config
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.runs.publishing import KeptWords
from pairlab.tasks.arguments import BackboneArguments

ModelAndProcessor = tuple[PreTrainedModel, Any]


@dataclass(kw_only=True)
class Method:
    """One row of a task's table of methods.

    Attributes:
        name: The value of `--model` or `--objective`.
        summary: What `--help` says about it.
        model_class: Its model, or None for a stock sequence classifier.
        defaults: Its defaults for any flags.
        flags: The flags that it takes, of those that some method of the task refuses.
        build: Makes a new model and its processor. Each table says what it is given.
        restore: Loads a trained model and its processor to continue from, given the method and the model's flags.
        max_length: Its default for the tokens in one input, or None if it has no tokenizer.
        joins_pairs: True if it reads a pair as one input.
        pooling: Its pooling for an encoder that has none of its own.
        needs_labels: False if it can be fitted without training labels.
        scores_only: True if a trained model counts as this method only where it gives one score.
        keeps_words: The texts whose words its saved model holds, which limits where it may be published.
    """

    name: str
    summary: str
    model_class: Any
    defaults: Mapping[str, Any]
    flags: tuple[str, ...] = ()
    build: Callable[..., ModelAndProcessor]
    restore: Callable[..., ModelAndProcessor] | None = None
    max_length: int | None = None
    joins_pairs: bool = False
    pooling: str = "mean"
    needs_labels: bool = True
    scores_only: bool = False
    keeps_words: KeptWords = None

    @property
    def model_type(self) -> str | None:
        """That of its saved config, or None for a stock sequence classifier."""
        return self.model_class.config_class.model_type if self.model_class else None

    @property
    def has_encoder(self) -> bool:
        """True if the method starts from a pretrained encoder."""
        return "num_layers" in self.flags


Row = TypeVar("Row", bound=Method)


def trained_method(methods: Mapping[str, Row], args: Any) -> Row | None:
    """Find the method whose trained model `args` name. Returns None for a plain encoder, or another task's model."""
    if not args.model_name_or_path:
        return None
    config = load_config(args.model_name_or_path, args.trust_remote_code)
    by_type = {method.model_type: method for method in methods.values()}
    method = by_type.get(config.model_type)
    if method is None and any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        method = by_type.get(None)
    if method and method.scores_only and config.num_labels != 1:
        return None
    return method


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
        methods: The task's table.
        args: The model's flags.
        train: Whether there are labelled training rows.
    """
    trained = trained_method(methods, args)
    if args.model:
        method = methods[args.model]
    elif trained and not _is_only_a_backbone(trained, args, train):
        method = trained
    else:
        method = next(iter(methods.values()))
    if method.needs_labels and not train and method is not trained:
        labels = "scores" if method.scores_only else "labels"
        raise UsageError(
            f"{method.name} learns from {labels}, and no training rows with {labels} were found. Give --train_file, "
            f"add a train file to the task's folder in --data_dir, or name a trained {method.name} model with "
            "--model_name_or_path."
        )
    return method


def refuse_flag(args: Any, name: str, reason: str, stored: Mapping[str, Any]) -> None:
    """Refuse the flag `name` if it is set, unless the run that is being repeated was `stored` with this value."""
    value = getattr(args, name)
    if value is not None and value != stored.get(name):
        raise UsageError(f"--{name} {reason}. Leave it out.")


def refuse_foreign_flags(
    methods: Mapping[str, Method], method: Method, args: Any, stored: Mapping[str, Any], chosen_by: str = "--model"
) -> None:
    """Refuse each flag in `args` that other `methods` take and `method` does not."""
    owners: dict[str, list[str]] = {}
    for other in methods.values():
        for name in other.flags:
            owners.setdefault(name, []).append(other.name)
    for name, names in owners.items():
        if name not in method.flags:
            refuse_flag(args, name, f"is for {chosen_by} {' or '.join(names)}", stored)


def refuse_cutting_layers(args: BackboneArguments, stored: Mapping[str, Any]) -> None:
    """Refuse `--num_layers` if it asks for fewer layers than an encoder of the trained model has."""
    name = str(args.model_name_or_path)
    config = load_config(name, args.trust_remote_code)
    for part in (config, *(getattr(config, key) for key in config.sub_configs)):
        if args.num_layers and args.num_layers < getattr(part, "num_hidden_layers", 0):
            refuse_flag(args, "num_layers", f"cannot cut the layers of the trained model {name}", stored)
