"""Fit a scorer of relatedness, cross-validate it if asked, and score it beside character TF-IDF."""

import logging
import shutil
from dataclasses import dataclass, field
from typing import Any, Self

from transformers import set_seed

from data_utils.folds import make_folds
from data_utils.formats.tables import file_fingerprint
from data_utils.loading import Data
from data_utils.relatedness import load_pairs
from data_utils.semrel import SCORED_ON_DEV
from data_utils.submissions import semeval_submissions
from modeling import load_checkpoint
from pairlab.parsing import Flags
from pairlab.runs.files import read_predictions, stored_arguments, write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.sub_runs import FOLDS_FOLDER, sub_run_arguments
from pairlab.tasks.job import Job, asked_splits, data_arguments, run_arguments
from pairlab.tasks.methods import refuse_flag
from pairlab.tasks.reading import follow_data
from pairlab.tasks.relatedness.arguments import (
    MASKED_MODEL,
    METHODS,
    SENTENCE_LENGTH,
    ScorerArguments,
    ScorerMethod,
    TrackArguments,
)
from pairlab.tasks.relatedness.encoding import FrozenStates
from pairlab.tasks.relatedness.models import choose_encoders, tuned_part
from pairlab.tasks.relatedness.preset import cpu_settings, needs_validation
from pairlab.tasks.relatedness.results import scored_records, write_and_score
from pairlab.tasks.relatedness.scoring import Rows, Scorer
from pairlab.tasks.resolver import continues, resolve_method
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.training import presets, steps, supervised
from pairlab.training.supervised import Evaluation
from pairlab.training.tokens import TokenCheck
from pairlab.training.vocabulary import add_unknown_words

logger = logging.getLogger(__name__)
Records = list[dict[str, Any]]


@dataclass(kw_only=True)
class RelatednessJob(Job):
    """The job of run_str.py.

    Attributes:
        folds: The data of each cross-validation fold.
        frozen_states: What the stack's frozen encoders have computed, which the folds share.
    """

    method: ScorerMethod
    model_args: ScorerArguments
    track_args: TrackArguments = field(default_factory=TrackArguments)
    folds: list[Data] = field(default_factory=list)
    preset: presets.PresetArguments = field(default_factory=presets.PresetArguments)
    frozen_states: FrozenStates = field(default_factory=dict)

    @classmethod
    def load(cls, flags: Flags) -> Self:
        track_args = flags.build(TrackArguments)
        preset = flags.build(presets.PresetArguments)
        values = flags.values
        if preset.preset == "cpu" and not needs_validation(values):
            flags.set_defaults({"validation_fraction": 0.0})
        data_args, like = data_arguments(flags, texts=2)
        data = load_pairs(data_args, track_args.track, track_args.language, asked_splits(flags), like)
        labelled = "train" in data.splits
        folds = []
        if track_args.folds is not None:
            folds = make_folds(data, track_args.folds, track_args.group_folds, data_args.split_seed)

        method = resolve_method(METHODS, flags.values, train=labelled)
        flags.set_defaults(method.defaults)
        if preset.preset == "cpu" and not continues(method, METHODS, values):
            flags.set_defaults(cpu_settings(method, values, data))
        args = run_arguments(flags)
        supervised.choose_metric(args, None, default="spearman")
        supervised.check_target_precision(args, None, data.splits)
        stored = stored_arguments(args.output_dir)
        model_args = choose_encoders(method, flags.build(ScorerArguments), track_args.track, labelled, stored)
        if preset.preset == "paper" and labelled and model_args.model_name_or_path == MASKED_MODEL:
            presets.point_to_cpu_preset(args)
        if labelled and model_args.extend_vocabulary and (args.use_peft or args.freeze_embeddings):
            reason = "adds word embeddings, which --use_peft and --freeze_embeddings would leave random"
            refuse_flag(model_args, "extend_vocabulary", reason, stored)
        job = cls(
            method=method,
            model_args=model_args,
            args=args,
            data=data,
            data_args=data_args,
            preset=preset,
            track_args=track_args,
            folds=folds,
        )
        if job.makes_new_model and model_args.symmetric is None:
            model_args.symmetric = True
        follow_data(job)
        return job

    @property
    def makes_new_model(self) -> bool:
        return bool(self.train_rows) or not continues(self.method, METHODS, self.model_args)

    @property
    def is_published_task(self) -> bool:
        return bool(self.track_args.track) or super().is_published_task

    @property
    def validation_rows(self) -> Rows:
        """The labelled validation rows that fitting may read: none without training rows."""
        if not self.train_rows:
            return []
        return supervised.validation_rows(self.data.splits) or []

    @property
    def trains_network(self) -> bool:
        flags = self.model_args
        return bool(self.train_rows and flags.model_name_or_path and not flags.frozen)

    @property
    def trains_encoder(self) -> bool:
        return self.method.name != "metric_mlp"

    def idle_flags(self) -> dict[str, str]:
        idle = super().idle_flags()
        if not self.train_rows:
            idle["cross_encoder"] = "there are no training scores"
        if not (self.trains_network and self.trains_encoder):
            idle["symmetric"] = "this scorer gives both orders one score by itself"
        if not self.makes_new_model:
            idle |= dict.fromkeys(("symmetric", "fold_case"), "a trained scorer is used as it is")
        return idle

    def task_name(self) -> str | None:
        if self.track_args.track:
            return f"semrel-{self.track_args.track}"
        return super().task_name()

    def starting_model(self) -> str | None:
        return self.model_args.model_name_or_path or self.model_args.bi_model_name_or_path

    def flag_groups(self) -> tuple[Any, ...]:
        return self.preset, self.model_args, self.track_args, self.data_args

    def describe_data(self) -> dict[str, Any]:
        described = self.data.describe()
        for number, file in enumerate(self.model_args.corpus_files or (), 1):
            described[f"corpus {number}"] = {"source": file, **file_fingerprint(file, self.data_args.encoding)}
        return described

    def token_checks(self) -> list[TokenCheck]:
        flags = self.model_args
        network = tuned_part(flags)
        checks = []
        if flags.model_name_or_path and network.max_length:
            checks.append(self.token_check(flags.model_name_or_path, network.max_length, network.joins_pairs))
            if flags.extend_vocabulary and not add_unknown_words(checks[0].tokenizer, self.train_rows):
                logger.warning("--extend_vocabulary has no effect: the tokenizer knows every training word.")
        for name in (flags.bi_model_name_or_path, flags.second_model_name_or_path):
            if name and name != flags.model_name_or_path:
                checks.append(self.token_check(name, SENTENCE_LENGTH))
        return checks

    def cross_validate(self, run: Run) -> Records:
        """Predict each training pair by a model that has not seen its score. Finished folds are reused."""
        records = []
        for number, data in enumerate(self.folds, 1):
            fold = FoldJob(
                method=self.method,
                model_args=self.model_args,
                args=sub_run_arguments(self.args, run.folder / FOLDS_FOLDER / str(number)),
                data=data,
                data_args=self.data_args,
                callbacks=self.callbacks,
                frozen_states=self.frozen_states,
                number=number,
            )
            logger.info(f"Fold {number} of {len(self.folds)}")
            records += read_predictions(fold.execute().folder, "test")
        return records

    def fit(self, run: Run) -> Scorer:
        """Build and fit the method's scorer. Without training scores, a trained one is loaded as it is."""
        flags = self.model_args
        set_seed(self.args.seed)
        if not self.makes_new_model:
            model, processor = load_checkpoint(str(flags.model_name_or_path), flags.trust_remote_code)
            return Scorer(model, processor, self.args)
        scorer: Scorer = self.method.build(self, run)
        if self.train_rows:
            scorer.keep_in_range(self.train_rows)
        if self.method.counts_texts:
            run.record["unlabelled_text_from"] = list(self.data.splits)
        return scorer

    def _reported_splits(self, scorer: Scorer) -> dict[str, Rows]:
        splits = self.data.splits
        validation = list(splits.get("dev", []))
        if self.track_args.track != "c":  # whose validation pairs are in other languages than its targets
            validation = splits.get("validation", []) + validation
        reported = {"validation": validation, "test": splits.get("test", [])}
        if not self.folds:  # a stack without validation pairs has cross-validated itself
            reported["folds"] = [row for row in self.train_rows if row["id"] in scorer.held_out.get("folds", ())]
        return {split: rows for split, rows in reported.items() if rows}

    def evaluate(self, run: Run, scorer: Scorer, fold_records: Records) -> Evaluation:
        """Predict the validation and test splits, and write and score these predictions and those of the folds."""
        records = scored_records(scorer, self._reported_splits(scorer), self.data.texts())
        if fold_records:
            by_id = {record["id"]: record for record in fold_records}
            records["folds"] = [by_id[row["id"]] for row in self.train_rows]
        scored_on_dev = SCORED_ON_DEV if self.track_args.track else None
        return Evaluation(scorer.results | write_and_score(run, records, self.train_rows, scored_on_dev), records)

    def save(self, run: Run, scorer: Scorer, evaluation: Evaluation) -> None:
        """Write the model, the results and any submissions, check the model, and mark the run as finished."""
        self.frozen_states.clear()
        scorer.model.config.texts_per_example = 2
        self.remember_columns(scorer.model)
        steps.save_model(run, scorer.model, scorer.processor, scorer.log)
        rows = (evaluation.predictions.get("validation") or next(iter(self.data.splits.values())))[:CHECKED_ROWS]
        records = [{**row, "prediction": score} for row, score in zip(rows, scorer.scores(rows), strict=True)]
        check_saved_predictions(run, records)
        submissions = {}
        if self.track_args.track:
            submissions = semeval_submissions(evaluation.predictions.get("test", []), self.track_args.track)
        run.finish(evaluation.results, files=submissions)
        if self.folds and self.args.should_save:
            shutil.rmtree(run.folder / FOLDS_FOLDER)

    def complete(self, run: Run) -> None:
        fold_records = self.cross_validate(run)
        scorer = self.fit(run)
        self.save(run, scorer, self.evaluate(run, scorer, fold_records))


@dataclass(kw_only=True)
class FoldJob(RelatednessJob):
    """One fold of cross-validation. It keeps only its predictions for the held-out pairs, which are its test split."""

    number: int

    def task_name(self) -> str:
        return f"fold {self.number}"

    def flag_groups(self) -> tuple[Any, ...]:
        return (self.model_args,)

    def describe_data(self) -> dict[str, Any]:
        return self.data.describe()

    def complete(self, run: Run) -> None:
        records = scored_records(self.fit(run), {"test": self.data.splits["test"]}, self.data.texts())
        if self.args.should_save:
            write_predictions(run.folder, "test", records["test"])
        run.finish({})
