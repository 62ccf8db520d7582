"""From the flags of pre-training to its objective, its corpus and its defaults."""

from dataclasses import dataclass, replace
from typing import Any

from data_utils.arguments import SourceArguments
from data_utils.augmentation import RULES
from data_utils.corpus import load_corpus
from data_utils.languages import common_language
from modeling.backbones import encoder_config, load_config, load_tokenizer
from modeling.modeling_tsdae import check_decodable
from modeling.sentence_encoder import stored_pooling
from modeling.tokenization import lacks_capitals
from pairlab.errors import UsageError
from pairlab.parsing import Flags
from pairlab.runs.identity import older_behaviour
from pairlab.tasks.classification.arguments import ENCODERS
from pairlab.tasks.methods import refuse_foreign_flags
from pairlab.tasks.pretraining.arguments import GUIDES, PretrainingArguments
from pairlab.tasks.pretraining.methods import METHODS, Objective
from pairlab.tasks.reading import follow_data, main_token_check
from pairlab.tasks.setup import (
    DEFAULT_FOLDER,
    Setup,
    fold_case_by_default,
    idle_flags,
    keep_stored_encoder,
    run_arguments,
    task_name,
    warn_of_idle_flags,
)
from pairlab.training import presets
from pairlab.training.arguments import RunArguments

FLAG_GROUPS = (presets.PresetArguments, PretrainingArguments, SourceArguments, RunArguments)


@dataclass(kw_only=True)
class PretrainingSetup(Setup):
    """A run of pre-training."""

    method: Objective
    model_args: PretrainingArguments


def _check_flags(model_args: PretrainingArguments, args: RunArguments) -> None:
    for rule in model_args.rules:
        if rule not in RULES:
            raise UsageError(f"--augmentations has no rule {rule!r}. Choose from {', '.join(RULES)}, or none.")
    if args.wanted_splits and ("train" not in args.wanted_splits or "test" in args.wanted_splits):
        raise UsageError("Pre-training always trains and never predicts. Leave out the --do_* flags.")
    if (args.metric_for_best_model or "loss").removeprefix("eval_") != "loss":
        raise UsageError("--metric_for_best_model can only be loss in pre-training.")


def _choose_encoders(method: Objective, args: PretrainingArguments, language: str, preset: str) -> PretrainingArguments:
    """Fill in the encoder, its pooling and the guide, and check that the models exist.

    Args:
        method: The objective.
        args: The model's flags.
        language: `en`, `zh` or `other`, which chooses the defaults.
        preset: `paper` or `cpu`.
    """
    default_encoder, default_guide = ENCODERS[language], GUIDES[language]
    if preset == "cpu":
        default_encoder, default_guide = presets.PRETRAINING_ENCODERS[language]
    name = args.model_name_or_path or default_encoder
    config = encoder_config(name, args.trust_remote_code)
    pooling: Any
    if method.decodes:
        check_decodable(config)
        pooling = args.pooling or method.pooling
    else:
        pooling = args.pooling or stored_pooling(name) or method.pooling
    guide = None
    if args.weighting:
        guide = args.guide_model_name_or_path or default_guide
        load_config(guide, args.trust_remote_code)
    return replace(args, model_name_or_path=name, guide_model_name_or_path=guide, pooling=pooling)


def _idle_flags(setup: PretrainingSetup, flags: Flags) -> dict[str, str]:
    args = setup.model_args
    idle = idle_flags(setup, trains_network=True, trains_encoder=True)
    if "nt" not in args.rules:
        idle["hard_negatives"] = "they come from the rule nt, which is not among --augmentations"
    if not args.rules:
        idle["augmentation_language"] = "this run rewrites no text by rule"
    name = str(args.model_name_or_path)
    if "fold_case" in flags.given and not lacks_capitals(load_tokenizer(name, args.trust_remote_code)):
        idle["fold_case"] = "pre-training lower-cases only for a vocabulary without capitals"
    return idle


def set_up(flags: Flags) -> PretrainingSetup:
    """Read the corpus, fill in the objective's defaults and the preset's, and check the flags."""
    method = METHODS[flags.values.objective]
    refuse_foreign_flags(METHODS, method, flags.values, stored={}, chosen_by="--objective")
    flags.set_defaults({**method.defaults, **older_behaviour(flags.values.output_dir or DEFAULT_FOLDER)})
    fold_case_by_default(flags)
    preset_args = flags.build(presets.PresetArguments)
    if preset_args.preset == "cpu":
        flags.set_defaults(presets.pretraining_settings(method.flags, flags.values))
    model_args = flags.build(PretrainingArguments)
    training_args = run_arguments(flags)
    _check_flags(model_args, training_args)
    if training_args.load_best_model_at_end or training_args.early_stopping_patience:
        training_args.metric_for_best_model = "loss"
        training_args.greater_is_better = False

    data_args = flags.build(SourceArguments)
    data = load_corpus(data_args, model_args.pairs or "dropout")
    setup = PretrainingSetup(
        method=method,
        model_args=model_args,
        data_args=data_args,
        training_args=training_args,
        data=data,
        task=task_name(data, data_args),
        other_args=(preset_args, data_args),
    )
    if model_args.preview is not None:  # which needs no model
        return setup
    if preset_args.preset == "paper" and not model_args.model_name_or_path:
        presets.point_to_cpu_preset(training_args)
    language = common_language([row["texts"][0] for row in setup.train_rows])
    setup.model_args = _choose_encoders(method, model_args, language, preset_args.preset)
    keep_stored_encoder(setup, flags)
    setup.token_checks = [main_token_check(setup)]
    follow_data(setup, new_model=True, trains_encoder=True)
    warn_of_idle_flags(flags, _idle_flags(setup, flags))
    return setup
