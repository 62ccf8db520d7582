"""Fit the few-shot classifier. It needs no Trainer: its encoders are frozen, and its head is linear."""

import hashlib
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from modeling import FewShotForSequenceClassification, FewShotProcessor, load_checkpoint
from pairlab.evaluation.decision import DecisionRule, apply_tag_thresholds, fit_rule
from pairlab.evaluation.records import prediction_records
from pairlab.labelling.estimates import can_estimate, estimated_features
from pairlab.labelling.features import Features, count_terms, dense_features, fit_scaling, make_features
from pairlab.labelling.linear import Examples, Head
from pairlab.labelling.selection import Fit, fit_head
from pairlab.labelling.vectors import FrozenEncoder, freeze_encoders, load_encoders
from pairlab.runs.files import write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.summary import PREFIXES
from pairlab.runtime import peak_memory
from pairlab.tasks.classification.arguments import TextModelArguments
from pairlab.tasks.classification.methods import METHODS
from pairlab.tasks.classification.models import bucket_count, new_fewshot_model
from pairlab.tasks.classification.setup import TextSetup
from pairlab.tasks.classification.steps import finish
from pairlab.tasks.methods import ModelAndProcessor, trained_method
from pairlab.tasks.self_check import CHECKED_ROWS, check_saved_predictions
from pairlab.tasks.setup import remember_columns
from pairlab.training import steps, supervised
from pairlab.training.arguments import RunArguments
from pairlab.training.heads import Targets
from pairlab.training.heads import fit_head as match_classes
from pairlab.training.supervised import Evaluation, Rows

logger = logging.getLogger(__name__)

MOST_UNLABELLED = 5000  # texts to learn from


@dataclass
class FittedModel:
    """A few-shot model that is ready to predict.

    Attributes:
        setup: The flags and the data that it was fitted with.
        targets: Its classes or tags.
        model: The model.
        processor: Its processor.
        encoders: Its encoders, with their caches.
        name_texts: The text that stands for each class: its name, or a description.
        fit: How its head was fitted, if there were training rows.
        sample: The unlabelled texts that it has learnt from.
        fitting_vectors: The dense features of those, of the labelled texts, and of the `name_texts`.
        held_out: For each training row, the record of a prediction that was made without its label.
        results: What fitting took.
    """

    setup: TextSetup
    targets: Targets
    model: FewShotForSequenceClassification
    processor: FewShotProcessor
    encoders: list[FrozenEncoder]
    name_texts: dict[str, str]
    fit: Fit | None = None
    sample: list[str] = field(default_factory=list)
    fitting_vectors: dict[str, np.ndarray] = field(default_factory=dict)
    held_out: list[dict[str, Any]] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def rule(self) -> DecisionRule:
        return DecisionRule(**(getattr(self.model.config, "decision_rule", None) or {}))

    @property
    def head(self) -> Head:
        layer = self.model.classifier
        return Head(layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy())

    @property
    def shows_progress(self) -> bool:
        return not self.setup.training_args.disable_tqdm

    @property
    def tested(self) -> list[dict[str, Any]]:
        """The `held_out` records that test the model: not those whose text is just their class's name."""
        return [record for record in self.held_out if record["texts"][0] != self.name_texts.get(str(record["label"]))]


def _build_model(setup: TextSetup, targets: Targets) -> ModelAndProcessor:
    """Load the encoders. From a trained model, only they are kept if there are labels to fit a new head to."""
    method, flags = setup.method, setup.model_args
    if trained_method(METHODS, flags) is not method:
        return method.build(method, flags, targets.settings)
    model, processor = load_checkpoint(str(flags.model_name_or_path), flags.trust_remote_code)
    if not setup.train_rows:
        return match_classes(model, targets, train=False), processor
    processor.buckets = bucket_count(targets.settings)
    return new_fewshot_model(model.encoders, model.config.poolings, targets.settings), processor


def _vectors(fitted: FittedModel, texts: Sequence[str]) -> np.ndarray:
    """Embed the texts with each of the model's encoders, side by side."""
    return np.hstack([encoder.vectors(texts, fitted.shows_progress) for encoder in fitted.encoders])


def _sample_of(texts: Iterable[str]) -> list[str]:
    """Draw the texts to learn from, by their hashes: a later round draws nearly the same, which are cached."""
    shuffled = sorted(set(texts), key=lambda text: hashlib.sha256(text.encode(errors="replace")).digest())
    return sorted(shuffled[:MOST_UNLABELLED])


def features(fitted: FittedModel, texts: Sequence[str]) -> Features:
    """Compute what the head of a fitted model reads."""
    vectors = _vectors(fitted, texts)
    return make_features(fitted.model, vectors, count_terms(texts, fitted.processor.buckets, fitted.processor.chunks))


def is_familiar(fitted: FittedModel, vectors: np.ndarray) -> np.ndarray:
    """Mark the dense features that are like some labelled text's. For a model without prototypes, all are."""
    model = fitted.model
    if not model.config.num_prototypes:
        return np.ones(len(vectors), bool)
    return model.familiarity(torch.from_numpy(vectors).to(model.device)).cpu().numpy()[:, 0] >= 0


def _examples(fitted: FittedModel, row_of_text: Mapping[str, int]) -> Examples:
    names = fitted.targets.names or []
    column_of = {name: column for column, name in enumerate(names)}
    targets = np.zeros((len(fitted.setup.train_rows), len(names)), np.float32)
    weights = np.ones(len(fitted.setup.train_rows), np.float32)
    for number, row in enumerate(fitted.setup.train_rows):
        own = row["label"] if fitted.targets.tags else [row["label"]]
        targets[number, [column_of[name] for name in own]] = 1
        if fitted.setup.class_weights and fitted.setup.model_args.class_weights != ["balanced"]:  # as they are anyway
            weights[number] = fitted.setup.class_weights[row["label"]]
    rows = np.array([row_of_text[row["texts"][0]] for row in fitted.setup.train_rows])
    return Examples(rows, targets, weights, fitted.targets.tags)


def _fit_head(fitted: FittedModel, is_one_sheet: bool) -> Fit:
    """Fit the model's scaling and its head."""
    model, processor = fitted.model, fitted.processor
    labelled = [row["texts"][0] for row in fitted.setup.train_rows]
    fitted.sample = _sample_of({row["texts"][0] for row in fitted.setup.data.unlabelled} - set(labelled))
    names = list(fitted.name_texts.values())
    texts = list(dict.fromkeys([*labelled, *fitted.sample, *names]))
    logger.info(f"Learning from {len(labelled):,} labelled and {len(fitted.sample):,} unlabelled texts.")

    vectors = _vectors(fitted, texts)
    counts = count_terms(texts, processor.buckets, processor.chunks)
    fit_scaling(model, vectors, counts)
    row_of_text = {text: row for row, text in enumerate(texts)}
    fitting_features = make_features(model, vectors, counts)
    fitted.fitting_vectors = dict(zip(texts, fitting_features.dense, strict=True))
    found = fit_head(
        fitting_features,
        _examples(fitted, row_of_text),
        [row_of_text[name] for name in names],
        fitted.setup.training_args.seed,
        progress=fitted.shows_progress,
        shift_rare=is_one_sheet and not fitted.setup.class_weights,
    )
    with torch.no_grad():
        model.classifier.weight.copy_(torch.from_numpy(found.head.weights.T).float())
        model.classifier.bias.copy_(torch.from_numpy(found.head.bias).float())
    return found


def _fit_rule(fitted: FittedModel) -> None:
    """Fit thresholds where they are needed: for tags, or for a precision. The head is calibrated as it is."""
    precision = fitted.setup.training_args.target_precision
    if not fitted.targets.tags and precision is None:
        return
    records = fitted.held_out + predict(fitted, fitted.setup.data.splits.get("validation", []))
    if rule := fit_rule(records, fitted.targets.positive, precision):
        fitted.model.config.decision_rule = rule.as_json()
        logger.info(rule.describe())
    if fitted.targets.tags:
        apply_tag_thresholds(fitted.held_out, fitted.rule.tag_thresholds)


def fit(setup: TextSetup, descriptions: Mapping[str, str] | None = None, is_one_sheet: bool = False) -> FittedModel:
    """Load the encoders, and fit the head if there are training rows.

    Args:
        setup: The flags and the data.
        descriptions: Texts that stand in for some classes' names.
        is_one_sheet: True if the unlabelled rows are the ones to answer, so that their class shares count.
    """
    targets = Targets.of_data(setup.data)
    model, processor = _build_model(setup, targets)
    started = time.monotonic()
    args = setup.training_args
    encoders = freeze_encoders(setup.model_args, model, processor, args.device.type, args.uses_fast_path)
    name_texts = {name: name.replace("_", " ") for name in targets.names or ()} | dict(descriptions or {})
    fitted = FittedModel(setup, targets, model, processor, encoders, name_texts)
    if setup.train_rows:
        fitted.fit = _fit_head(fitted, is_one_sheet)
        fitted.held_out = prediction_records(setup.train_rows, fitted.fit.held_out_logits, targets.names, targets.tags)
        fitted.results["train_runtime"] = time.monotonic() - started
        fitted.results["train_peak_memory_gb"] = peak_memory(args.device) / 1e9
    _fit_rule(fitted)
    return fitted


def topic_vectors(flags: TextModelArguments, args: RunArguments, texts: Sequence[str], estimate: bool) -> np.ndarray:
    """Compute the dense features of some texts, centred on those texts. With `estimate`, many are only estimated."""
    model, processor = load_encoders(flags)
    encoders = freeze_encoders(flags, model, processor, args.device.type, args.uses_fast_path)
    if not (estimate and can_estimate(model, texts)):
        vectors = np.hstack([encoder.vectors(texts) for encoder in encoders])
        model.centre.copy_(torch.from_numpy(vectors).mean(0))
        return dense_features(model, vectors)

    number_of = {text: number for number, text in enumerate(sorted(set(texts)))}
    sample = _sample_of(texts)
    sampled = np.array([number_of[text] for text in sample])
    second_vectors = encoders[1].vectors(list(number_of))
    counts = count_terms(list(number_of), processor.buckets, processor.chunks)
    vectors = np.hstack([encoders[0].vectors(sample), second_vectors[sampled]])
    fit_scaling(model, vectors, counts[sampled])
    estimated = estimated_features(model, second_vectors, counts, sampled, dense_features(model, vectors))
    return normalize(estimated.dense)[[number_of[text] for text in texts]]


def as_records(fitted: FittedModel, rows: Rows, logits: np.ndarray) -> list[dict[str, Any]]:
    """Make each row's record from its logits."""
    records = prediction_records(rows, logits, fitted.targets.names, fitted.targets.tags)
    if fitted.targets.tags:
        apply_tag_thresholds(records, fitted.rule.tag_thresholds)
    return records


def predict(fitted: FittedModel, rows: Rows, known: Features | None = None) -> list[dict[str, Any]]:
    """Predict a record for each row, from its `known` features, or else from cached vectors where there are any."""
    if not rows:
        return []
    return as_records(fitted, rows, fitted.head.logits(known or features(fitted, [row["texts"][0] for row in rows])))


def evaluate(fitted: FittedModel) -> Evaluation:
    """Score the cross-validation, and the validation and test splits."""
    predictions = {"folds": fitted.tested} if fitted.tested else {}
    for split in PREFIXES:
        if split in fitted.setup.data.splits:
            predictions[split] = predict(fitted, fitted.setup.data.splits[split])
    return supervised.score_predictions(
        predictions, fitted.setup.data.splits, fitted.targets, fitted.results, fitted.rule
    )


def save(run: Run, fitted: FittedModel, evaluation: Evaluation) -> None:
    """Write the model and the predictions, check the one against the others, and mark the run as finished."""
    setup = fitted.setup
    rows = setup.data.splits.get("validation") or setup.data.splits.get("test") or setup.train_rows
    checked = predict(fitted, rows[:CHECKED_ROWS])
    if setup.training_args.should_save:
        for split, records in evaluation.predictions.items():
            write_predictions(run.folder, split, records)
    fitted.model.config.texts_per_example = 1
    remember_columns(fitted.model, setup.data)
    fitted.processor("")  # a tokenizer saves the settings of its last call, and cached vectors need none
    steps.save_model(run, fitted.model, fitted.processor, log=[])
    fitted.model.to("meta")  # frees its weights, so that the check does not double the memory
    reduced = any(encoder.precision.wanted_for(len(checked)) != "float32" for encoder in fitted.encoders)
    check_saved_predictions(run, checked, reduced)
    finish(run, setup, evaluation, fitted.targets)
