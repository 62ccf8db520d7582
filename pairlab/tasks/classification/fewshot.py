"""Fit the few-shot classifier. It needs no Trainer: its encoders are frozen, and its head is linear."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from data_utils.rows import sample
from data_utils.tags import MULTI_LABEL
from modeling import FewShotConfig, FewShotForSequenceClassification, FewShotProcessor, TextProcessor, load_checkpoint
from modeling.backbones import load_tokenizer
from modeling.sentence_encoder import load_sentence_encoder, stored_pooling
from modeling.tokenization import FOLD_CASE, set_case_folding, set_prompt
from modeling.unpadded import use_unpadded_layers
from pairlab.errors import UsageError
from pairlab.evaluation.decision import DecisionRule, apply_tag_thresholds, fit_rule
from pairlab.evaluation.records import prediction_records
from pairlab.inference.caches import cache_folder, model_version
from pairlab.inference.precision import Precision
from pairlab.labelling.features import Features, count_terms, fit_scaling, make_features
from pairlab.labelling.linear import Examples, Head
from pairlab.labelling.selection import fit_head
from pairlab.labelling.vectors import FrozenEncoder
from pairlab.runs.files import write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.summary import PREFIXES
from pairlab.runtime import peak_memory
from pairlab.tasks.classification.arguments import METHODS, TextModelArguments
from pairlab.tasks.classification.job import ClassificationJob
from pairlab.tasks.methods import Method
from pairlab.tasks.models import ModelAndProcessor
from pairlab.tasks.resolver import continues
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.training import steps, supervised
from pairlab.training.heads import fit_head as match_classes
from pairlab.training.supervised import Evaluation, Rows
from pairlab.training.tokens import TokenCheck, input_length

logger = logging.getLogger(__name__)

VECTOR_WEIGHTS = {1: [1.0], 2: [0.6, 0.4]}  # by the number of encoders
TAG_TERM_WEIGHT = 1.5  # a tag often hangs on a few words, which a whole text's vector blurs
MOST_BUCKETS = 2**17
MOST_TERM_WEIGHTS = 2**22  # buckets times classes
MOST_CHUNKS = 8  # of one text. Each is as long as the encoder takes: shorter ones drown a telling sentence.
MOST_UNLABELLED = 5000  # texts to learn from


def _bucket_count(settings: Mapping[str, Any]) -> int:
    return min(MOST_BUCKETS, MOST_TERM_WEIGHTS // len(settings["id2label"]))


def _new_model(
    encoders: Sequence[Any], poolings: Sequence[str], settings: Mapping[str, Any]
) -> FewShotForSequenceClassification:
    config = FewShotConfig(
        encoder_config=encoders[0].config,
        second_encoder_config=encoders[-1].config,
        poolings=list(poolings),
        vector_weights=VECTOR_WEIGHTS[len(encoders)],
        buckets=_bucket_count(settings),
        **settings,
    )
    if config.problem_type == MULTI_LABEL:
        config.term_weight = TAG_TERM_WEIGHT
    return FewShotForSequenceClassification(config, encoders)


def build_fewshot(method: Method, args: TextModelArguments, settings: Mapping[str, Any], *_: Any) -> ModelAndProcessor:
    """Put one or two pretrained encoders under a head that is yet to be fitted."""
    names = [name for name in (args.model_name_or_path, args.second_model_name_or_path) if name]
    encoders, poolings, tokenizers, lengths = [], [], [], []
    for name in names:
        poolings.append(args.pooling or stored_pooling(name) or method.pooling)
        encoders.append(load_sentence_encoder(name, poolings[-1], **args.loading))
        tokenizers.append(load_tokenizer(name, args.trust_remote_code))
        set_case_folding(tokenizers[-1], args.fold_case)
        lengths.append(input_length(args.max_seq_length or method.max_length or 0, name, args.trust_remote_code))
    set_prompt(tokenizers[0], args.prompt)
    second_length = lengths[1] if len(names) > 1 else 0
    in_chunks = not args.max_seq_length and all(tokenizer.is_fast for tokenizer in tokenizers)
    chunks = MOST_CHUNKS if in_chunks else 1
    buckets = _bucket_count(settings)
    processor = FewShotProcessor(tokenizers[0], tokenizers[-1], lengths[0], second_length, buckets, chunks)
    return _new_model(encoders, poolings, settings), processor


@dataclass
class FittedModel:
    """A few-shot model that is ready to predict.

    Attributes:
        model: The model.
        processor: Its processor.
        encoders: Its encoders, with their caches.
        held_out: For each training row, the record of a prediction that was made without its label.
        results: What fitting took.
    """

    model: Any
    processor: Any
    encoders: list[FrozenEncoder]
    held_out: list[dict[str, Any]]
    results: dict[str, Any]

    @property
    def rule(self) -> DecisionRule:
        return DecisionRule(**(getattr(self.model.config, "decision_rule", None) or {}))


class FewShotJob(ClassificationJob):
    """The job of `run_classification.py --model fewshot`, and of `run_label.py`."""

    @property
    def trains_network(self) -> bool:
        return False

    def choose_metric(self, default: str) -> None:
        """Check `--target_precision`. There is no epoch to choose."""
        if self.args.target_precision is not None and self.data.positive_label is None:
            raise UsageError("--target_precision needs two classes, of which one is --positive_label.")

    def token_checks(self) -> list[TokenCheck]:
        checks = super().token_checks()
        if self.train_rows and not self.model_args.max_seq_length:
            for check in checks:
                check.max_length = check.limit = MOST_CHUNKS * check.max_length
        return checks

    def train_control(self) -> None:
        """Do nothing: the control compares two fine-tunings."""

    def build_model(self) -> ModelAndProcessor:
        """Load the encoders. From a trained model, only they are kept if there are labels to fit a new head to."""
        flags = self.model_args
        if not continues(self.method, METHODS, flags):
            return self.method.build(self.method, flags, self.targets.settings)
        model, processor = load_checkpoint(str(flags.model_name_or_path), flags.trust_remote_code)
        if not self.train_rows:
            return match_classes(model, self.targets, train=False), processor
        processor.buckets = _bucket_count(self.targets.settings)
        return _new_model(model.encoders, model.config.poolings, self.targets.settings), processor

    def _freeze_encoders(self, model: Any, processor: Any) -> list[FrozenEncoder]:
        """Give each of the model's encoders its cache of vectors, and its number format."""
        flags = self.model_args
        readers = [
            TextProcessor(processor.tokenizer, processor.max_length),
            TextProcessor(processor.second_tokenizer, processor.second_max_length),
        ]
        first_version = [model_version(str(flags.model_name_or_path), flags.trust_remote_code), flags.prompt]
        versions: list[Any] = [first_version, [first_version, "its second encoder"]]
        if flags.second_model_name_or_path:
            versions[1] = [model_version(flags.second_model_name_or_path, flags.trust_remote_code), None]
        names = [flags.model_name_or_path, flags.second_model_name_or_path or "the second encoder"]
        encoders = []
        for index, encoder in enumerate(model.encoders):
            frozen = FrozenEncoder(
                encoder,
                readers[index],
                processor.chunks,
                model.config.poolings[index],
                [versions[index], flags.num_layers, readers[index].tokenizer.init_kwargs.get(FOLD_CASE)],
                cache_folder(flags.vector_cache_dir),
                Precision(encoder, flags.dtype or "auto", str(names[index])),
            )
            encoders.append(frozen)
        return encoders

    def _vectors(self, fitted: FittedModel, texts: Sequence[str]) -> np.ndarray:
        """Embed the texts with each of the model's encoders, side by side."""
        return np.hstack([encoder.vectors(texts, progress=not self.args.disable_tqdm) for encoder in fitted.encoders])

    def features(self, fitted: FittedModel, texts: Sequence[str]) -> Features:
        """Compute what the head of a fitted model reads."""
        vectors = self._vectors(fitted, texts)
        return make_features(
            fitted.model, vectors, count_terms(texts, fitted.processor.buckets, fitted.processor.chunks)
        )

    def _examples(self, row_of_text: Mapping[str, int]) -> Examples:
        names = self.targets.names or []
        column_of = {name: column for column, name in enumerate(names)}
        targets = np.zeros((len(self.train_rows), len(names)), np.float32)
        weights = np.ones(len(self.train_rows), np.float32)
        for number, row in enumerate(self.train_rows):
            own = row["label"] if self.data.tags else [row["label"]]
            targets[number, [column_of[name] for name in own]] = 1
            if self.class_weights:
                weights[number] = self.class_weights[row["label"]]
        rows = np.array([row_of_text[row["texts"][0]] for row in self.train_rows])
        return Examples(rows, targets, weights, self.data.tags)

    def _fit_head(self, fitted: FittedModel) -> list[dict[str, Any]]:
        """Fit the scaling and the head. Returns the held-out predictions of the training rows."""
        model, processor = fitted.model, fitted.processor
        labelled = [row["texts"][0] for row in self.train_rows]
        unlabelled = sorted({row["texts"][0] for row in self.data.unlabelled} - set(labelled))
        unlabelled = sample(unlabelled, MOST_UNLABELLED, seed=0)
        names = [name.replace("_", " ") for name in self.targets.names or ()]
        texts = list(dict.fromkeys([*labelled, *unlabelled, *names]))
        logger.info(f"Learning from {len(labelled):,} labelled and {len(unlabelled):,} unlabelled texts.")

        vectors = self._vectors(fitted, texts)
        counts = count_terms(texts, processor.buckets, processor.chunks)
        fit_scaling(model, vectors, counts)
        row_of_text = {text: row for row, text in enumerate(texts)}
        fit = fit_head(
            make_features(model, vectors, counts),
            self._examples(row_of_text),
            [row_of_text[name] for name in names],
            self.args.seed,
            progress=not self.args.disable_tqdm,
        )
        with torch.no_grad():
            model.classifier.weight.copy_(torch.from_numpy(fit.head.weights.T).float())
            model.classifier.bias.copy_(torch.from_numpy(fit.head.bias).float())
        return prediction_records(self.train_rows, fit.held_out_logits, self.targets.names, self.data.tags)

    def _fit_rule(self, fitted: FittedModel) -> None:
        """Fit thresholds where they are needed: for tags, or for a precision. The head is calibrated as it is."""
        precision = self.args.target_precision
        if not self.data.tags and precision is None:
            return
        records = fitted.held_out + self.predict(fitted, self.data.splits.get("validation", []))
        if rule := fit_rule(records, self.targets.positive, precision):
            fitted.model.config.decision_rule = rule.as_json()
            logger.info(rule.describe())
        if self.data.tags:
            apply_tag_thresholds(fitted.held_out, fitted.rule.tag_thresholds)

    def train(self, model: Any, processor: Any) -> Any:
        """Fit the head, if there are training rows. Returns a `FittedModel`."""
        started = time.monotonic()
        model.to(self.args.device).eval()
        fitted = FittedModel(model, processor, self._freeze_encoders(model, processor), [], {})
        if self.args.uses_fast_path:
            use_unpadded_layers(model)
        if self.train_rows:
            fitted.held_out = self._fit_head(fitted)
            fitted.results["train_runtime"] = time.monotonic() - started
            fitted.results["train_peak_memory_gb"] = peak_memory(self.args.device) / 1e9
        self._fit_rule(fitted)
        return fitted

    def predict(self, fitted: FittedModel, rows: Rows) -> list[dict[str, Any]]:
        """Predict a record for each row, from cached vectors where there are any."""
        if not rows:
            return []
        layer = fitted.model.classifier
        head = Head(layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy())
        logits = head.logits(self.features(fitted, [row["texts"][0] for row in rows]))
        records = prediction_records(rows, logits, self.targets.names, self.data.tags)
        if self.data.tags:
            apply_tag_thresholds(records, fitted.rule.tag_thresholds)
        return records

    def evaluate(self, trained: Any) -> Evaluation:
        """Score the cross-validation, and the validation and test splits."""
        predictions = {"folds": trained.held_out} if trained.held_out else {}
        for split in PREFIXES:
            if split in self.data.splits:
                predictions[split] = self.predict(trained, self.data.splits[split])
        return supervised.score_predictions(predictions, self.data.splits, self.targets, trained.results, trained.rule)

    def save_checked_model(self, run: Run, trained: Any, evaluation: Evaluation) -> None:
        rows = self.data.splits.get("validation") or self.data.splits.get("test") or self.train_rows
        checked = self.predict(trained, rows[:CHECKED_ROWS])
        if self.args.should_save:
            for split, records in evaluation.predictions.items():
                write_predictions(run.folder, split, records)
        trained.model.config.texts_per_example = 1
        self.remember_columns(trained.model)
        trained.processor("")  # a tokenizer saves the settings of its last call, and cached vectors need none
        steps.save_model(run, trained.model, trained.processor, log=[])
        trained.model.to("meta")  # frees its weights, so that the check does not double the memory
        reduced = any(encoder.precision.wanted != "float32" for encoder in trained.encoders)
        check_saved_predictions(run, checked, reduced)
