"""From the flags of a run on single texts to its method, its data and its defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from data_utils.arguments import DataArguments
from data_utils.languages import common_language
from data_utils.loading import Data, load_data
from data_utils.unlabelled import read_unlabelled_texts
from modeling.backbones import encoder_config, load_tokenizer
from modeling.sentence_encoder import stored_pooling
from pairlab.errors import UsageError
from pairlab.parsing import Flags
from pairlab.runs.files import stored_arguments
from pairlab.tasks.classification.arguments import ENCODERS, TEXT_LENGTH, TextModelArguments
from pairlab.tasks.classification.methods import FEWSHOT, METHODS, TextMethod
from pairlab.tasks.classification.models import MOST_CHUNKS
from pairlab.tasks.methods import (
    refuse_cutting_layers,
    refuse_flag,
    refuse_foreign_flags,
    resolve_method,
    trained_method,
)
from pairlab.tasks.reading import follow_data, main_token_check
from pairlab.tasks.setup import (
    Setup,
    asked_splits,
    data_arguments,
    fold_case_by_default,
    idle_flags,
    keep_stored_encoder,
    run_arguments,
    task_name,
    warn_of_idle_flags,
)
from pairlab.tasks.supervised import choose_metric
from pairlab.training import presets
from pairlab.training.arguments import RunArguments
from pairlab.training.class_weights import class_weights
from pairlab.training.tokens import TokenCheck
from pairlab.training.vocabulary import build_tokenizer

FLAG_GROUPS = (presets.PresetArguments, TextModelArguments, DataArguments, RunArguments)
LONGEST_TEXT = 8192  # tokens that a model without an encoder reads unasked


@dataclass(kw_only=True)
class TextSetup(Setup):
    """A run on single texts.

    Attributes:
        class_weights: The weight of each class in the loss, by name.
        compares: True if the model is set beside the TF-IDF baseline and, after pre-training, the control.
    """

    method: TextMethod
    model_args: TextModelArguments
    class_weights: dict[str, float] | None
    compares: bool


def _load_data(flags: Flags, preset: str) -> tuple[DataArguments, Data]:
    """Read the data as the method needs it. The CPU preset chooses the few-shot model here, if the data suits it."""
    values = flags.values
    named = METHODS.get(values.model) or trained_method(METHODS, values)
    data_args, like = data_arguments(flags, texts=1)
    may_be_frozen = named.frozen if named else preset == "cpu"
    if may_be_frozen:
        frozen_args = data_args
        if "validation_fraction" not in flags.given:  # it cross-validates, and then fits on all labels
            frozen_args = replace(data_args, validation_fraction=0)
        data = load_data(frozen_args, texts=1, wanted=asked_splits(flags), keep_unlabelled=True, like=like)
        if named and data.label_names is None:
            raise UsageError(f"{named.name} learns classes or tags, not scores. Pass --problem_type classification.")
        if named or (data.label_names and len(data.splits.get("train", [])) < presets.MANY_LABELS):
            values.model = (named or FEWSHOT).name
            if values.unlabelled_file:
                data.unlabelled += read_unlabelled_texts(values.unlabelled_file, data_args, data.header())
            return frozen_args, data
    return data_args, load_data(data_args, texts=1, wanted=asked_splits(flags), like=like)


def choose_frozen_encoders(args: TextModelArguments, language: str) -> TextModelArguments:
    """Fill in the few-shot encoders for `language`, unless the flags name some, and check that they exist."""
    if not args.model_name_or_path:
        first, second = presets.FEWSHOT_ENCODERS[language]
        args = replace(
            args, model_name_or_path=first, second_model_name_or_path=args.second_model_name_or_path or second
        )
    for name in filter(None, (args.model_name_or_path, args.second_model_name_or_path)):
        encoder_config(name, args.trust_remote_code)
    return args


def _choose_encoder(
    method: TextMethod, args: TextModelArguments, language: str, stored: Mapping[str, Any], preset: str
) -> TextModelArguments:
    """Check the model's flags, fill in its encoder and pooling, and check that the encoder exists.

    Args:
        method: The resolved method.
        args: The model's flags.
        language: `en`, `zh` or `other`, which chooses the default encoder.
        stored: The flags of the run that the output folder holds already.
        preset: `paper` or `cpu`, which also chooses the default encoder.
    """
    refuse_foreign_flags(METHODS, method, args, stored)
    args = replace(args, model=method.name)
    if method.frozen and args.aeda:
        raise UsageError(f"--aeda changes the texts in each epoch, and {method.name} has no epochs. Leave it out.")
    if trained_method(METHODS, args) is method:
        refuse_cutting_layers(args, stored)
        for name in ("second_model_name_or_path", "pooling", "prompt", "max_seq_length") if method.frozen else ():
            refuse_flag(args, name, f"cannot change the encoders of {args.model_name_or_path}", stored)
        return args
    if method.frozen:
        return choose_frozen_encoders(args, language)
    if not method.has_encoder:
        if args.model_name_or_path:
            raise UsageError(f"{method.name} has no pretrained encoder. Leave out --model_name_or_path.")
        return args
    encoders = presets.CLASSIFIER_ENCODERS if preset == "cpu" else ENCODERS
    name = args.model_name_or_path or encoders[language]
    encoder_config(name, args.trust_remote_code)
    pooling: Any = args.pooling or stored_pooling(name) or method.pooling
    return replace(args, model_name_or_path=name, pooling=pooling)


def _token_check(setup: TextSetup) -> TokenCheck:
    args = setup.model_args
    if setup.method.has_encoder:
        check = main_token_check(setup, restored=trained_method(METHODS, args) is setup.method)
        if setup.method.frozen and setup.train_rows and not args.max_seq_length:
            check.max_length = check.limit = MOST_CHUNKS * check.max_length
        return check
    length = TEXT_LENGTH
    if args.model_name_or_path:
        tokenizer = load_tokenizer(args.model_name_or_path, args.trust_remote_code)
        length = tokenizer.model_max_length
    else:
        tokenizer = build_tokenizer(row["texts"][0] for row in setup.train_rows)
    length = args.max_seq_length or length
    return TokenCheck(setup.method.name, tokenizer, length, limit=max(length, LONGEST_TEXT))


def choose_method(flags: Flags) -> TextSetup:
    """Take the first half of `set_up`, which loads no tokenizer. That is all that a frozen model needs to be fitted."""
    preset_args = flags.build(presets.PresetArguments)
    preset = preset_args.preset
    data_args, data = _load_data(flags, preset)
    train_rows = data.splits.get("train", [])
    method = resolve_method(METHODS, flags.values, train=bool(train_rows))
    flags.set_defaults(method.defaults)
    if preset == "cpu" and method.has_encoder and not method.frozen:
        flags.set_defaults(presets.CLASSIFIER_SETTINGS)
    if train_rows:
        fold_case_by_default(flags)
    training_args = run_arguments(flags)
    model_args = flags.build(TextModelArguments)
    if not method.frozen:
        choose_metric(training_args, data, default="macro_f1")
    elif training_args.target_precision is not None and data.positive_label is None:
        raise UsageError("--target_precision needs two classes, of which one is --positive_label.")

    language = "other"
    if not model_args.model_name_or_path:
        language = common_language([row["texts"][0] for row in (*train_rows, *data.unlabelled)])
        if preset == "paper" and method.has_encoder and not method.frozen:
            presets.point_to_cpu_preset(training_args)
    return TextSetup(
        method=method,
        class_weights=class_weights(model_args.class_weights, data.label_names, train_rows),
        model_args=_choose_encoder(method, model_args, language, stored_arguments(training_args.output_dir), preset),
        data_args=data_args,
        training_args=training_args,
        data=data,
        task=task_name(data, data_args),
        other_args=(preset_args, data_args),
        compares=bool(train_rows and data.label_names),
    )


def set_up(flags: Flags) -> TextSetup:
    """Read the data, choose the method, fill in its defaults and the preset's, and check the flags."""
    setup = choose_method(flags)
    method = setup.method
    trains_network = bool(setup.train_rows) and not method.frozen
    keep_stored_encoder(setup, flags)
    setup.token_checks = [_token_check(setup)]
    if not method.frozen:
        follow_data(setup, new_model=trains_network, trains_encoder=trains_network and method.has_encoder)
    warn_of_idle_flags(flags, idle_flags(setup, trains_network, method.has_encoder))
    return setup
