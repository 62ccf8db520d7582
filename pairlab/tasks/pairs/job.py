"""Train a model on pairs, after any intermediate tasks, and from labels or from a teacher."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from transformers import set_seed

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.collators import LabelCollator, SwappingCollator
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
from pairlab.runs.folder import Run
from pairlab.runs.identity import parent_run
from pairlab.runtime import bf16_is_faster
from pairlab.tasks.job import asked_splits, data_arguments, run_arguments
from pairlab.tasks.models import ModelAndProcessor, sort_pairs
from pairlab.tasks.pairs.arguments import BI_ENCODER, CROSS_ENCODER, METHODS, SENTENCE_LENGTH, PairModelArguments
from pairlab.tasks.pairs.chain import ChainArguments, Stage
from pairlab.tasks.pairs.models import build_pair_model, choose_encoders
from pairlab.tasks.pairs.symmetry import is_symmetric
from pairlab.tasks.reading import follow_data
from pairlab.tasks.resolver import continues, resolve_method
from pairlab.tasks.supervised import SupervisedJob
from pairlab.training import presets
from pairlab.training.arguments import RunArguments
from pairlab.training.class_weights import class_weights
from pairlab.training.distillation import DistillationData, TeacherCollator
from pairlab.training.flags import DistillationArguments, SmartArguments
from pairlab.training.heads import Targets
from pairlab.training.probing import Probe
from pairlab.training.smart import SmartTrainer
from pairlab.training.steps import Trained
from pairlab.training.tokens import TokenCheck

logger = logging.getLogger(__name__)


def load_stage(stage: Stage, data_args: SourceArguments) -> tuple[DataArguments, Data]:
    """Read an intermediate task. It shares only the data folder and the sampling with the final one."""
    stage_args = DataArguments(
        task_name=stage.task,
        data_dir=data_args.data_dir,
        max_train_samples=stage.max_train_samples,
        max_eval_samples=data_args.max_eval_samples,
        split_seed=data_args.split_seed,
    )
    return stage_args, load_data(stage_args, texts=2, wanted=["train"], intermediate=True)


def load_teacher(
    distillation: DistillationArguments, data_args: SourceArguments, data: Data, args: RunArguments, trust: bool
) -> DistillationData:
    """Load the teacher, and gather the labelled and unlabelled pairs that it will answer."""
    if "train" not in data.splits:
        raise UsageError("--teacher needs training data. Give --train_file or --task_name.")
    rows = with_unlabelled(data, data_args, distillation.unlabelled_file, distillation.altered_copies)
    dtype = "half" if args.bf16 and args.use_cpu and bf16_is_faster() else "auto"  # on a GPU, auto is half
    teacher = Predictor(distillation.teacher or (), str(args.device), trust, args.fast_path, dtype=dtype)
    return DistillationData(distillation, teacher, rows, Targets(data.label_names, data.positive_label), trust)


@dataclass(kw_only=True)
class PairJob(SupervisedJob):
    """The job of run_glue_pairs.py.

    Attributes:
        stage_data: The data flags and the data of each intermediate task.
        reset_output: True once an earlier task has trained the output layer for other labels.
    """

    model_args: PairModelArguments
    preset: presets.PresetArguments = field(default_factory=presets.PresetArguments)
    chain: ChainArguments = field(default_factory=ChainArguments)
    smart: SmartArguments = field(default_factory=SmartArguments)
    distillation: DistillationArguments = field(default_factory=DistillationArguments)
    stage_data: list[tuple[DataArguments, Data]] = field(default_factory=list)
    reset_output: bool = False

    @classmethod
    def load(cls, flags: Flags) -> Self:
        data_args, like = data_arguments(flags, texts=2)
        data = load_data(data_args, texts=2, wanted=asked_splits(flags), like=like)
        train_rows = data.splits.get("train", [])
        chained = bool(flags.values.intermediate_tasks)
        if chained and not train_rows:
            raise UsageError("--intermediate_tasks needs training data for the final task too. Give --train_file.")

        method = resolve_method(METHODS, flags.values, train=bool(train_rows))
        flags.set_defaults(method.defaults)
        preset = flags.build(presets.PresetArguments)
        encoders = (CROSS_ENCODER, BI_ENCODER)
        if preset.preset == "cpu" and train_rows:
            encoders = presets.PAIR_ENCODERS[common_language([row["texts"][0] for row in train_rows])]
            flags.set_defaults(presets.pair_settings(len(train_rows), chained, flags.given))
        args = run_arguments(flags)
        model_args = flags.build(PairModelArguments)
        if preset.preset == "paper" and train_rows and not model_args.model_name_or_path:
            presets.point_to_cpu_preset(args)

        chain = flags.build(ChainArguments)
        job = cls(
            method=method,
            args=args,
            data=data,
            data_args=data_args,
            preset=preset,
            chain=chain,
            smart=flags.build(SmartArguments),
            distillation=flags.build(DistillationArguments),
            stage_data=[load_stage(stage, data_args) for stage in chain.stages(args)],
            class_weights=class_weights(model_args.class_weights, data.label_names, train_rows),
            model_args=choose_encoders(method, model_args, encoders, stored_arguments(args.output_dir)),
        )
        job.smart.check(args)
        job.choose_metric(default="accuracy")
        if job.class_weights and job.distillation.teacher:
            raise UsageError(
                "A student follows its teacher's answers. Give --class_weights to the teacher's run instead."
            )
        if train_rows and job.model_args.symmetric is None:
            job.model_args.symmetric = is_symmetric(data, data.label_column)
        follow_data(job)
        return job

    @cached_property
    def teacher(self) -> DistillationData | None:
        """The teacher and its rows, or None without distillation."""
        if not self.distillation.teacher:
            return None
        return load_teacher(self.distillation, self.data_args, self.data, self.args, self.model_args.trust_remote_code)

    def flag_groups(self) -> tuple[Any, ...]:
        return self.preset, self.model_args, self.data_args, self.chain, self.smart, self.distillation

    def describe_data(self) -> dict[str, Any]:
        described = self.data.describe()
        if self.teacher:
            described["distillation"] = self.teacher.describe()
        for number, (stage_args, data) in enumerate(self.stage_data, 1):
            described[f"stage {number} ({stage_args.task_name}) train"] = data.describe()["train"]
        return described

    def idle_flags(self) -> dict[str, str]:
        idle = super().idle_flags()
        if self.method.name != "crobi" and not self.stage_data and not continues(self.method, METHODS, self.model_args):
            idle["reuse_head"] = f"{self.model_args.model_name_or_path} has no trained head"
        return idle

    def _bi_encoder_check(self) -> TokenCheck:
        """Make the token check for CROBI's bi-encoder: a pretrained one, or that of the trained model."""
        flags = self.model_args
        if flags.bi_model_name_or_path:
            check = self.token_check(flags.bi_model_name_or_path, SENTENCE_LENGTH)
            length = SENTENCE_LENGTH
        else:
            name = str(flags.model_name_or_path)
            with checkpoint_errors(name, "tokenizer"):
                options = {"trust_remote_code": flags.trust_remote_code, **hub_source(name)}
                processor = CrobiProcessor.from_pretrained(loadable(name), **options)
            limit = longest_input(load_config(name, flags.trust_remote_code).bi_encoder_config)
            length = processor.bi_max_length
            check = TokenCheck(f"the bi-encoder of {name}", processor.bi_tokenizer, length, limit=limit)
        return replace(check, max_length=min(flags.bi_max_seq_length or length, check.limit), flag="bi_max_seq_length")

    def token_checks(self) -> list[TokenCheck]:
        (check,) = super().token_checks()
        length = self.model_args.bi_max_seq_length
        if self.method.joins_pairs and "bi_max_seq_length" in self.method.flags:
            return [check, self._bi_encoder_check()]
        if length and not self.method.joins_pairs:
            return [replace(check, max_length=min(length, check.limit), flag="bi_max_seq_length")]
        return [check]

    def _stage_flags(self, data: Data) -> PairModelArguments:
        """Return the model's flags for an intermediate task, without those that follow the final task's data."""
        changes: dict[str, Any] = {"class_weights": None}
        for name in ("max_seq_length", "bi_max_seq_length"):
            if self.args.given_flags is not None and name not in self.args.given_flags:
                changes[name] = None
        if self.model_args.symmetric:
            changes["symmetric"] = is_symmetric(data)
        return replace(self.model_args, **changes)

    def train_intermediate_tasks(self, run: Run) -> None:
        """Train on each intermediate task in a run of its own. The job then starts from the last of them."""
        for stage, (data_args, data) in zip(self.chain.stages(self.args), self.stage_data, strict=True):
            logger.info(f"Intermediate task: {stage.task}")
            job = StageJob(
                method=self.method,
                model_args=self._stage_flags(data),
                args=stage.training,
                data=data,
                data_args=data_args,
                callbacks=self.callbacks,
                preset=self.preset,
                smart=self.smart,
                reset_output=self.reset_output,
            )
            job.choose_metric(default="accuracy")
            folder = str(job.execute().folder)
            run.record["stages"].append(parent_run(folder))
            self.model_args = replace(self.model_args, model_name_or_path=folder, bi_model_name_or_path=None)
            self.reset_output = True

    def build_model(self) -> ModelAndProcessor:
        """Build a new model and its processor, or load trained ones."""
        set_seed(self.args.seed)
        probe = None
        if self.model_args.reuse_head and self.train_rows:
            probe = Probe(self.train_rows, self.targets, self.class_weights, self.args.device)
        return build_pair_model(self.model_args, self.targets, bool(self.train_rows), self.reset_output, probe)

    def train(self, model: Any, processor: Any) -> Trained:
        """Train, if there are training rows. A symmetric task is learnt in both orders, and then read in one."""
        rows: Any = self.train_rows
        options = self.validation_options()
        swaps = bool(rows and self.model_args.symmetric)
        collator_class = SwappingCollator if swaps else LabelCollator
        options["data_collator"] = collator_class(processor, self.targets.encode)
        options["class_weights"] = self.targets.in_label_order(self.class_weights)
        if self.teacher:
            rows = self.teacher.answered(self.targets)
            options["data_collator"] = TeacherCollator(options["data_collator"], self.targets)
            options["teacher_loss"] = self.teacher.args.loss
        if self.smart.smart and rows:
            options |= {"trainer_class": SmartTrainer, "smart": self.smart}
        if swaps:
            sort_pairs(processor, False)
        trained = self.run_trainer(model, processor, rows, **options)
        sort_pairs(processor, self.model_args.symmetric)
        return trained

    def complete(self, run: Run) -> None:
        self.train_intermediate_tasks(run)
        trained = self.train(*self.build_model())
        self.save(run, trained, self.evaluate(trained))


class StageJob(PairJob):
    """An intermediate task. It records nothing of the final task, so that runs can share it."""

    def flag_groups(self) -> tuple[Any, ...]:
        return self.preset, self.model_args, self.data_args, self.smart
