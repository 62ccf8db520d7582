"""From the flags of a run on pairs to its method, its data and its defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.languages import common_language
from data_utils.loading import Data, load_data
from data_utils.unlabelled import with_unlabelled
from modeling import CrobiProcessor
from modeling.backbones import load_config, longest_input
from modeling.hub import hub_source, loadable
from modeling.stored_files import checkpoint_errors
from pairlab.errors import UsageError
from pairlab.inference.predictor import Predictor
from pairlab.parsing import Flags
from pairlab.runs.files import stored_arguments
from pairlab.runtime import bf16_is_faster
from pairlab.tasks.methods import refuse_cutting_layers, refuse_foreign_flags, resolve_method, trained_method
from pairlab.tasks.pairs.arguments import BI_ENCODER, CROSS_ENCODER, SENTENCE_LENGTH, PairModelArguments
from pairlab.tasks.pairs.chain import ChainArguments, Stage, load_stages
from pairlab.tasks.pairs.methods import METHODS, PairMethod
from pairlab.tasks.pairs.symmetry import is_symmetric
from pairlab.tasks.reading import follow_data, main_token_check, token_check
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
from pairlab.training.distillation import DistillationArguments, Teacher
from pairlab.training.heads import Targets
from pairlab.training.smart import SmartArguments
from pairlab.training.tokens import TokenCheck

FLAG_GROUPS = (
    presets.PresetArguments,
    PairModelArguments,
    DataArguments,
    ChainArguments,
    SmartArguments,
    DistillationArguments,
    RunArguments,
)


@dataclass(kw_only=True)
class PairSetup(Setup):
    """A run on pairs.

    Attributes:
        stages: The intermediate tasks.
        class_weights: The weight of each class in the loss, by name.
        teacher: The teacher and its rows, or None without distillation.
        reset_output: True once an earlier task has trained the output layer for other labels.
    """

    method: PairMethod
    model_args: PairModelArguments
    preset_args: presets.PresetArguments
    chain_args: ChainArguments
    smart_args: SmartArguments
    stages: list[Stage] = field(default_factory=list)
    class_weights: dict[str, float] | None = None
    teacher: Teacher | None = None
    reset_output: bool = False


def _choose_encoders(
    method: PairMethod, args: PairModelArguments, encoders: tuple[str, str], stored: Mapping[str, Any]
) -> PairModelArguments:
    """Check the model's flags, fill in its encoders, and check that they exist.

    Args:
        method: The resolved method.
        args: The model's flags.
        encoders: The cross-encoder and the bi-encoder to take where the flags name none.
        stored: The flags of the run that the output folder holds already.
    """
    refuse_foreign_flags(METHODS, method, args, stored)
    default_cross, default_bi = encoders
    name = args.model_name_or_path
    bi_name = args.bi_model_name_or_path
    continued = trained_method(METHODS, args) is method
    if continued:
        refuse_cutting_layers(args, stored)
    if not name and not method.joins_pairs:
        name = bi_name or default_bi
        bi_name = None
    if method.two_encoders and not continued:
        bi_name = bi_name or default_bi
    elif bi_name:
        raise UsageError("--bi_model_name_or_path is for a new model with two encoders only. Leave it out.")
    name = name or default_cross
    for source in filter(None, (name, bi_name)):
        load_config(source, args.trust_remote_code)
    return replace(args, model=method.name, model_name_or_path=name, bi_model_name_or_path=bi_name)


def _load_teacher(
    distillation: DistillationArguments, data_args: SourceArguments, data: Data, args: RunArguments, trust: bool
) -> Teacher:
    """Load the teacher, and gather the labelled and unlabelled pairs that it will answer."""
    if "train" not in data.splits:
        raise UsageError("--teacher needs training data. Give --train_file or --task_name.")
    rows = with_unlabelled(data, data_args, distillation.unlabelled_file, distillation.altered_copies)
    dtype = "half" if args.bf16 and args.use_cpu and bf16_is_faster() else "auto"  # on a GPU, auto is half
    teacher = Predictor(distillation.teacher or (), str(args.device), trust, args.fast_path, dtype=dtype)
    return Teacher(distillation, teacher, rows, Targets(data.label_names, data.positive_label), trust)


def _bi_encoder_check(args: PairModelArguments) -> TokenCheck:
    """Make the token check for the second of two encoders: a pretrained one, or that of the trained model."""
    if args.bi_model_name_or_path:
        check = token_check(args, args.bi_model_name_or_path, SENTENCE_LENGTH)
        length = SENTENCE_LENGTH
    else:
        name = str(args.model_name_or_path)
        with checkpoint_errors(name, "tokenizer"):
            options = {"trust_remote_code": args.trust_remote_code, **hub_source(name)}
            processor = CrobiProcessor.from_pretrained(loadable(name), **options)
        limit = longest_input(load_config(name, args.trust_remote_code).bi_encoder_config)
        length = processor.bi_max_length
        check = TokenCheck(f"the bi-encoder of {name}", processor.bi_tokenizer, length, limit=limit)
    return replace(check, max_length=min(args.bi_max_seq_length or length, check.limit), flag="bi_max_seq_length")


def _token_checks(setup: PairSetup) -> list[TokenCheck]:
    check = main_token_check(setup, restored=trained_method(METHODS, setup.model_args) is setup.method)
    if setup.method.two_encoders:
        return [check, _bi_encoder_check(setup.model_args)]
    if length := setup.model_args.bi_max_seq_length:
        return [replace(check, max_length=min(length, check.limit), flag="bi_max_seq_length")]
    return [check]


def _idle_flags(setup: PairSetup) -> dict[str, str]:
    idle = idle_flags(setup, trains_network=bool(setup.train_rows), trains_encoder=True)
    has_trained_head = bool(setup.stages) or trained_method(METHODS, setup.model_args) is setup.method
    if not has_trained_head and not setup.method.start_head:
        idle["reuse_head"] = f"{setup.model_args.model_name_or_path} has no trained head"
    return idle


def _add_distillation(setup: PairSetup, distillation: DistillationArguments) -> None:
    if setup.class_weights:
        raise UsageError("A student follows its teacher's answers. Give --class_weights to the teacher's run instead.")
    if not setup.training_args.check_data:
        trust = setup.model_args.trust_remote_code
        setup.teacher = _load_teacher(distillation, setup.data_args, setup.data, setup.training_args, trust)
        setup.other_data["distillation"] = setup.teacher.describe()


def set_up(flags: Flags) -> PairSetup:
    """Read the data, choose the method, fill in its defaults and the preset's, and check the flags."""
    data_args, like = data_arguments(flags, texts=2)
    data = load_data(data_args, texts=2, wanted=asked_splits(flags), like=like)
    train_rows = data.splits.get("train", [])
    chained = bool(flags.values.intermediate_tasks)
    if chained and not train_rows:
        raise UsageError("--intermediate_tasks needs training data for the final task too. Give --train_file.")

    method = resolve_method(METHODS, flags.values, train=bool(train_rows))
    flags.set_defaults(method.defaults)
    preset_args = flags.build(presets.PresetArguments)
    encoders = (CROSS_ENCODER, BI_ENCODER)
    if preset_args.preset == "cpu" and train_rows:
        encoders = presets.PAIR_ENCODERS[common_language([row["texts"][0] for row in train_rows])]
        flags.set_defaults(presets.pair_settings(len(train_rows), chained, flags.given))
    training_args = run_arguments(flags)
    choose_metric(training_args, data, default="accuracy")
    if preset_args.preset == "paper" and train_rows and not flags.values.model_name_or_path:
        presets.point_to_cpu_preset(training_args)

    chain_args = flags.build(ChainArguments)
    smart_args = flags.build(SmartArguments)
    distillation_args = flags.build(DistillationArguments)
    if smart_args.smart and training_args.is_sharded:
        raise UsageError("--smart needs unsharded weights. Use DDP in place of FSDP or DeepSpeed.")
    stages = load_stages(chain_args, data_args)
    weights = class_weights(flags.values.class_weights, data.label_names, train_rows)
    if train_rows:
        fold_case_by_default(flags)
    stored = stored_arguments(training_args.output_dir)
    model_args = _choose_encoders(method, flags.build(PairModelArguments), encoders, stored)
    if train_rows and model_args.symmetric is None:
        model_args.symmetric = is_symmetric(data, data.label_column)

    setup = PairSetup(
        method=method,
        model_args=model_args,
        data_args=data_args,
        training_args=training_args,
        data=data,
        task=task_name(data, data_args),
        other_args=(preset_args, data_args, chain_args, smart_args, distillation_args),
        preset_args=preset_args,
        chain_args=chain_args,
        smart_args=smart_args,
        stages=stages,
        class_weights=weights,
    )
    if distillation_args.teacher:
        _add_distillation(setup, distillation_args)
    for stage in stages:
        setup.other_data[f"stage {stage.number} ({stage.data_args.task_name}) train"] = stage.data.describe()["train"]
    keep_stored_encoder(setup, flags)
    setup.token_checks = _token_checks(setup)
    follow_data(setup, new_model=bool(train_rows), trains_encoder=bool(train_rows))
    warn_of_idle_flags(flags, _idle_flags(setup))
    return setup
