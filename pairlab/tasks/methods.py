"""The record that declares a method. Nothing here imports torch, so that `--help` can read the tables at once."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pairlab.errors import UsageError
from pairlab.runs.publishing import KeptWords

ENCODER_FLAGS = ("num_layers", "pooling", "prompt")


@dataclass(frozen=True, kw_only=True)
class Method:
    """One row of a job's table of methods.

    Attributes:
        name: The value of `--model` or `--objective`.
        summary: What `--help` says about it.
        model_type: That of its saved config, or None for a stock sequence classifier.
        defaults: Its defaults for any flags.
        flags: The flags that it takes, of those that some method of the job refuses.
        build: Makes a new model. Each table says what it is given.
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
    model_type: str | None
    defaults: Mapping[str, Any]
    flags: tuple[str, ...] = ()
    build: Callable[..., Any]
    restore: Callable[..., Any] | None = None
    max_length: int | None = None
    joins_pairs: bool = False
    pooling: str = "mean"
    needs_labels: bool = True
    scores_only: bool = False
    keeps_words: KeptWords = None

    @property
    def has_encoder(self) -> bool:
        """True if the method starts from a pretrained encoder."""
        return "num_layers" in self.flags


def deferred(path: str) -> Callable[..., Any]:
    """Refer to the function `module:name` of this package, and import it only when it is called."""

    def call(*args: Any) -> Any:
        return pkgutil.resolve_name(f"{__package__}.{path}")(*args)

    return call


BUILD_ON_ENCODER = deferred("models:build_on_encoder")
RESTORE = deferred("models:restore_model")


def method_flag(methods: Mapping[str, Method], text: str, default: str | None = None) -> Any:
    """Declare the flag that chooses one of `methods`."""
    return field(default=default, metadata={"help": text, "choices": tuple(methods)})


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
