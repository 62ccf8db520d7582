"""From the flags of a run on relatedness to its method, its data and its defaults."""

import logging
from dataclasses import replace

from data_utils.arguments import DataArguments
from data_utils.folds import make_folds
from data_utils.formats.tables import file_fingerprint
from data_utils.relatedness import load_pairs
from pairlab.parsing import Flags
from pairlab.runs.files import stored_arguments
from pairlab.tasks.methods import refuse_flag, resolve_method, trained_method
from pairlab.tasks.reading import follow_data, token_check
from pairlab.tasks.relatedness.arguments import MASKED_MODEL, SENTENCE_LENGTH, ScorerArguments, TrackArguments
from pairlab.tasks.relatedness.encoders import choose_encoders
from pairlab.tasks.relatedness.methods import BI, METHODS, REGRESSOR
from pairlab.tasks.relatedness.preset import cpu_settings, needs_validation
from pairlab.tasks.relatedness.records import ScorerMethod, ScorerSetup
from pairlab.tasks.setup import (
    asked_splits,
    data_arguments,
    fold_case_by_default,
    idle_flags,
    run_arguments,
    task_name,
    warn_of_idle_flags,
)
from pairlab.training import presets, supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.tokens import TokenCheck
from pairlab.training.vocabulary import add_unknown_words

logger = logging.getLogger(__name__)

FLAG_GROUPS = (presets.PresetArguments, ScorerArguments, TrackArguments, DataArguments, RunArguments)


def _network(method: ScorerMethod, args: ScorerArguments) -> ScorerMethod:
    if not method.blends:
        return method
    return BI if args.siamese else replace(REGRESSOR, pooling="mean")


def _token_checks(setup: ScorerSetup) -> list[TokenCheck]:
    args, network = setup.model_args, setup.network
    checks = []
    if args.model_name_or_path and network.max_length:
        restored = setup.restores_network or not setup.makes_new_model
        checks.append(token_check(args, args.model_name_or_path, network.max_length, network.joins_pairs, restored))
        if args.extend_vocabulary and not add_unknown_words(checks[0].tokenizer, setup.train_rows):
            logger.warning("--extend_vocabulary has no effect: the tokenizer knows every training word.")
    for name in (args.bi_model_name_or_path, args.second_model_name_or_path):
        if name and name != args.model_name_or_path:
            checks.append(token_check(args, name, SENTENCE_LENGTH))
    return checks


def _idle_flags(setup: ScorerSetup) -> dict[str, str]:
    idle = idle_flags(setup, setup.trains_network, setup.tunes_encoder)
    if not setup.train_rows:
        idle["cross_encoder"] = "there are no training scores"
    if not setup.tunes_encoder:
        idle["symmetric"] = "this scorer gives both orders one score by itself"
    if not setup.makes_new_model:
        idle |= dict.fromkeys(("symmetric", "fold_case"), "a trained scorer is used as it is")
    return idle


def set_up(flags: Flags) -> ScorerSetup:
    """Read the data, choose the method, fill in its defaults and the preset's, and check the flags."""
    track_args = flags.build(TrackArguments)
    preset_args = flags.build(presets.PresetArguments)
    if preset_args.preset == "cpu" and not needs_validation(flags.values):
        flags.set_defaults({"validation_fraction": 0.0})
    data_args, like = data_arguments(flags, texts=2)
    data = load_pairs(data_args, track_args.track, track_args.language, asked_splits(flags), like)
    labelled = "train" in data.splits
    folds = []
    if track_args.folds is not None:
        folds = make_folds(data, track_args.folds, track_args.group_folds, data_args.split_seed)

    method = resolve_method(METHODS, flags.values, train=labelled)
    continues = trained_method(METHODS, flags.values) is method
    flags.set_defaults(method.defaults)
    if preset_args.preset == "cpu" and not continues:
        flags.set_defaults(cpu_settings(method, flags.values, data))
    training_args = run_arguments(flags)
    supervised.choose_metric(training_args, None, default="spearman")
    supervised.check_target_precision(training_args, None, data.splits)
    if labelled or not continues:
        fold_case_by_default(flags)
        flags.values.symmetric = flags.values.symmetric is not False

    stored = stored_arguments(training_args.output_dir)
    model_args = choose_encoders(method, flags.build(ScorerArguments), track_args.track, labelled, stored)
    if preset_args.preset == "paper" and labelled and model_args.model_name_or_path == MASKED_MODEL:
        presets.point_to_cpu_preset(training_args)
    if labelled and model_args.extend_vocabulary and (training_args.use_peft or training_args.freeze_embeddings):
        reason = "adds word embeddings, which --use_peft and --freeze_embeddings would leave random"
        refuse_flag(model_args, "extend_vocabulary", reason, stored)

    setup = ScorerSetup(
        method=method,
        model_args=model_args,
        data_args=data_args,
        training_args=training_args,
        data=data,
        task=f"semrel-{track_args.track}" if track_args.track else task_name(data, data_args),
        other_args=(preset_args, track_args, data_args),
        track_args=track_args,
        network=_network(method, model_args),
        continues=continues,
        folds=folds,
    )
    for number, file in enumerate(model_args.corpus_files or (), 1):
        setup.other_data[f"corpus {number}"] = {"source": file, **file_fingerprint(file, data_args.encoding)}
    setup.token_checks = _token_checks(setup)
    if not track_args.track:  # a track keeps the paper's lengths
        follow_data(setup, setup.makes_new_model, setup.tunes_encoder)
    warn_of_idle_flags(flags, _idle_flags(setup))
    return setup
