"""Train a classifier of single texts, beside its baselines and its control."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

from transformers import set_seed

from data_utils.arguments import DataArguments
from data_utils.collators import AedaCollator, LabelCollator
from data_utils.languages import common_language
from data_utils.loading import Data, load_data
from data_utils.unlabelled import read_unlabelled_texts
from modeling.backbones import load_tokenizer
from pairlab.errors import UsageError
from pairlab.evaluation.baselines import fit_tfidf
from pairlab.parsing import Flags
from pairlab.runs.files import stored_arguments
from pairlab.runs.folder import Run
from pairlab.tasks.classification.arguments import METHODS, TEXT_LENGTH, TextModelArguments
from pairlab.tasks.classification.control import compare_with_control, plan_control
from pairlab.tasks.classification.models import build_text_model, choose_encoder
from pairlab.tasks.job import asked_splits, data_arguments, run_arguments
from pairlab.tasks.models import ModelAndProcessor
from pairlab.tasks.reading import choose_case_folding, follow_data
from pairlab.tasks.resolver import resolve_method, trained_method
from pairlab.tasks.supervised import SupervisedJob
from pairlab.training import presets, supervised
from pairlab.training.class_weights import class_weights
from pairlab.training.steps import Trained
from pairlab.training.supervised import Evaluation
from pairlab.training.tokens import TokenCheck
from pairlab.training.vocabulary import build_tokenizer

logger = logging.getLogger(__name__)

LONGEST_TEXT = 8192  # tokens that a model without an encoder reads unasked


def _load_data(flags: Flags, preset: str) -> tuple[DataArguments, Data]:
    """Read the data as the method needs it. The CPU preset chooses fewshot here, if the data suits it."""
    values = flags.values
    trained = trained_method(METHODS, values.model_name_or_path, values.trust_remote_code)
    named = values.model or (trained and trained.name)
    data_args, like = data_arguments(flags, texts=1)
    if named == "fewshot" or (not named and preset == "cpu"):
        fewshot_args = data_args
        if "validation_fraction" not in flags.given:  # it cross-validates, and then fits on all labels
            fewshot_args = replace(data_args, validation_fraction=0)
        data = load_data(fewshot_args, texts=1, wanted=asked_splits(flags), keep_unlabelled=True, like=like)
        if named and data.label_names is None:
            raise UsageError("fewshot learns classes or tags, not scores. Pass --problem_type classification.")
        if named or (data.label_names and len(data.splits.get("train", [])) < presets.MANY_LABELS):
            values.model = "fewshot"
            if values.unlabelled_file:
                data.unlabelled += read_unlabelled_texts(values.unlabelled_file, data_args, data.header())
            return fewshot_args, data
    return data_args, load_data(data_args, texts=1, wanted=asked_splits(flags), like=like)


@dataclass(kw_only=True)
class ClassificationJob(SupervisedJob):
    """The job of run_classification.py.

    Attributes:
        compares: True if the model is set beside the TF-IDF baseline and, after pre-training, the control.
        has_control: True once the control has been trained.
    """

    model_args: TextModelArguments
    preset: presets.PresetArguments = field(default_factory=presets.PresetArguments)
    compares: bool = False
    has_control: bool = False

    @classmethod
    def load(cls, flags: Flags) -> Any:
        """Read the data and resolve the method. For fewshot, the job is a `FewShotJob`."""
        from pairlab.tasks.classification.fewshot import FewShotJob  # which derives from this class

        preset = flags.build(presets.PresetArguments)
        data_args, data = _load_data(flags, preset.preset)
        train_rows = data.splits.get("train", [])
        method = resolve_method(METHODS, flags.values, train=bool(train_rows))
        is_fewshot = method.name == "fewshot"
        flags.set_defaults(method.defaults)
        if preset.preset == "cpu" and method.has_encoder and not is_fewshot:
            flags.set_defaults(presets.CLASSIFIER_SETTINGS)
        args = run_arguments(flags)
        model_args = flags.build(TextModelArguments)

        language = "other"
        if not model_args.model_name_or_path and is_fewshot:
            language = common_language([row["texts"][0] for row in (*train_rows, *data.unlabelled)])
        elif not model_args.model_name_or_path:
            language = common_language([row["texts"][0] for row in train_rows])
            if preset.preset == "paper" and method.has_encoder:
                presets.point_to_cpu_preset(args)

        job_class = FewShotJob if is_fewshot and not issubclass(cls, FewShotJob) else cls
        job = job_class(
            method=method,
            args=args,
            data=data,
            data_args=data_args,
            preset=preset,
            compares=bool(train_rows and data.label_names),
            class_weights=class_weights(model_args.class_weights, data.label_names, train_rows),
            model_args=choose_encoder(method, model_args, language, stored_arguments(args.output_dir), preset.preset),
        )
        job.choose_metric(default="macro_f1")
        if is_fewshot:
            choose_case_folding(job)
        else:
            follow_data(job)
        return job

    def flag_groups(self) -> tuple[Any, ...]:
        return self.preset, self.model_args, self.data_args

    def token_checks(self) -> list[TokenCheck]:
        if self.method.has_encoder:
            return super().token_checks()
        name = self.model_args.model_name_or_path
        length = TEXT_LENGTH
        if name:
            tokenizer = load_tokenizer(name, self.model_args.trust_remote_code)
            length = tokenizer.model_max_length
        else:
            tokenizer = build_tokenizer(row["texts"][0] for row in self.train_rows)
        length = self.model_args.max_seq_length or length
        return [TokenCheck(self.method.name, tokenizer, length, limit=max(length, LONGEST_TEXT))]

    def train_control(self) -> None:
        """If the encoder comes from a pre-training run, first fine-tune the one that it began from, in a sub-run."""
        plan = plan_control(self.model_args, self.args) if self.compares else None
        if plan is None:
            return
        logger.info("First the control: the same fine-tuning without pre-training (--control false skips it).")
        model_args, args = plan
        replace(self, model_args=model_args, args=args, compares=False, data_check=None).execute()
        self.has_control = True

    def build_model(self) -> ModelAndProcessor:
        """Build a new model and its processor, or load trained ones."""
        set_seed(self.args.seed)
        return build_text_model(self.model_args, self.targets, self.train_rows, self.class_weights)

    def train(self, model: Any, processor: Any) -> Trained:
        """Train, if there are training rows."""
        collator_class = AedaCollator if self.model_args.aeda else LabelCollator
        collator = collator_class(processor, self.targets.encode)
        return self.run_trainer(model, processor, self.train_rows, data_collator=collator, **self.validation_options())

    def save(self, run: Run, trained: Trained, evaluation: Evaluation) -> None:
        """Write the model and the predictions, add the comparisons to the results, and finish the run."""
        self.save_checked_model(run, trained, evaluation)
        results = evaluation.results
        if self.compares and self.args.should_save:
            if self.model_args.tfidf_baseline:
                baseline = fit_tfidf(self.train_rows, self.class_weights)
                results |= supervised.baseline_scores("tfidf", self.data.splits, self.targets, baseline)
            if self.has_control:
                results |= compare_with_control(run.folder)
        run.finish(results)

    def complete(self, run: Run) -> None:
        self.train_control()
        trained = self.train(*self.build_model())
        self.save(run, trained, self.evaluate(trained))
