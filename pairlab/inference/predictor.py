"""Answers and sentence vectors from one model of any kind, or from several as an ensemble."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from modeling.backbones import checkpoint_errors, load_config
from pairlab.evaluation.decision import DecisionRule, fit_rule
from pairlab.evaluation.ensembles import mean_predictions
from pairlab.evaluation.errors import RunError
from pairlab.evaluation.records import FORMAT_VERSION, RUN_FILE, read_json
from pairlab.evaluation.runs import ENSEMBLE, Records, load_run
from pairlab.inference.errors import InferenceError
from pairlab.inference.exported import EXPORT_FILE, Exported
from pairlab.inference.members import Checkpoint, Member, is_encoder, unit
from pairlab.runtime import HeapWatch

logger = logging.getLogger(__name__)
Advance = Callable[[float], None]

WINDOW = 4096  # examples that are sorted by length together
_watch_heap = HeapWatch()


def _model_names(name: str, above: tuple[Path, ...] = ()) -> list[str]:
    """`name`, or the members of the ensemble that it holds."""
    folder = Path(name).expanduser()
    if not (folder / RUN_FILE).is_file():
        return [str(folder) if folder.is_dir() else name]
    with checkpoint_errors(name, RUN_FILE):
        record = read_json(folder / RUN_FILE)
    if record.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InferenceError(f"{name} has format_version {record['format_version']}. Upgrade pairlab.")
    if record.get("method") != ENSEMBLE:
        return [str(folder)]
    members = [(folder / member["path"]).resolve() for member in record["members"]]
    for member in (member for member in members if not member.is_dir() or member in above):
        raise InferenceError(
            f"The ensemble {name} needs its member {member}. Put it there, or name the runs themselves."
        )
    return [one for member in members for one in _model_names(str(member), (*above, folder.resolve()))]


def texts_per_example(names: Sequence[str], trust_remote_code: bool) -> int | None:
    """How many texts these models take, if they say. Only a config is read."""
    name = _model_names(names[0])[0]
    config = load_config(name, trust_remote_code)
    return 2 if is_encoder(name, config) else getattr(config, "texts_per_example", None)


def _share_counter(progress: Callable[[int], object] | None, rows: int, passes: int) -> Advance:
    """Takes shares of `passes` passes over `rows`, and tells `progress` of whole rows."""
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        before, done = done, done + share * rows / passes
        if progress:
            progress(round(done) - round(before))

    return advance


def _in_batches(compute: Callable[[Any], np.ndarray], items: Sequence[Any], size: int, advance: Advance) -> np.ndarray:
    """A row for each item, from batches of like length, the longest first. Equal items are computed once."""
    distinct = sorted(dict.fromkeys(items), key=lambda one: -len(one if isinstance(one, str) else "".join(one)))
    rows = np.empty(0)
    for start in range(0, len(distinct), size):
        part = compute(distinct[start : start + size])
        rows = rows if start else np.empty((len(distinct), part.shape[1]), part.dtype)
        rows[start : start + size] = part
        advance(len(part) / len(distinct))
        _watch_heap()
    places = {item: place for place, item in enumerate(distinct)}
    return rows[[places[item] for item in items]]


def _text(value: Any) -> str:
    """Tokenizers refuse lone surrogates, which JSON can hold."""
    return value if value.isascii() else value.encode("utf-8", "replace").decode()


class Predictor:
    """`model` and `processor` are those of the first model. `classes` is None if the answer is a score."""

    def __init__(self, path: Any, device: str | None = None, trust_remote_code: bool = False) -> None:
        given = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not given:
            raise InferenceError("Name at least one model.")
        self.members: list[Member] = [
            (Exported if (Path(name) / EXPORT_FILE).is_file() else Checkpoint)(name, device, trust_remote_code)
            for one in given
            for name in _model_names(os.fspath(one))
        ]
        first = self.members[0]
        self.model, self.processor, self.classes, self.positive = (
            first.model,
            first.processor,
            first.classes,
            first.positive,
        )
        self.texts = next((member.texts for member in self.members if member.texts), None)
        for other in self.members[1:]:
            if set(other.classes or ()) != set(self.classes or ()) or other.texts not in (None, self.texts):
                kinds = (
                    f"{', '.join(one.classes or ['a score'])} for {one.texts or 'any'} text(s)"
                    for one in (first, other)
                )
                raise InferenceError(
                    f"{first.name} and {other.name} cannot be an ensemble: they give {' and '.join(kinds)}."
                )
        self.rule = (
            first.rule if len(self.members) == 1 else self._ensemble_rule(Path(given[0]) if len(given) == 1 else None)
        )

    def validation(self) -> Records:
        """The mean predictions on the members' validation data; empty unless their folders hold the same."""
        try:
            runs = [load_run(Path(member.name), lambda _: None) for member in self.members]
            return mean_predictions(runs, "validation")
        except RunError:
            return []

    def _ensemble_rule(self, folder: Path | None) -> DecisionRule:
        if folder and (stored := read_json(folder.expanduser() / RUN_FILE).get("decision_rule")):
            return DecisionRule(**stored)
        if not self.classes:
            return DecisionRule()
        if (rule := fit_rule(self.validation(), self.positive, self.members[0].rule.target_precision)) is None:
            logger.warning(
                "These models share no validation data to fit a decision rule on: the likeliest class is taken."
            )
        return rule or DecisionRule()

    def with_threshold(self, threshold: float | None) -> DecisionRule:
        if threshold is None:
            return self.rule
        if self.positive is None or not 0 <= threshold <= 1:
            raise InferenceError("--threshold takes a probability, for a model with a positive and a negative class.")
        return replace(self.rule, threshold=threshold)

    def _examples(self, inputs: Iterable[Any]) -> Iterator[tuple[str, ...]]:
        if isinstance(inputs, str):
            raise ValueError("predict takes a list: [text], or [(text, other text)].")
        count = self.texts
        for number, one in enumerate(inputs):
            texts = tuple(one) if isinstance(one, Iterable) and not isinstance(one, str | dict | set) else (one,)
            count = count or min(max(len(texts), 1), 2)
            if len(texts) != count or not all(isinstance(text, str) for text in texts):
                raise ValueError(f"Input {number} must be {'a pair of strings' if count == 2 else 'a string'}.")
            yield tuple(map(_text, texts))

    def _values(
        self, examples: list[tuple[str, ...]], batch_size: int | None, both_orders: bool, advance: Advance
    ) -> np.ndarray:
        """Plain probabilities in the order of `classes`, or scores."""
        if both_orders:
            if len(examples[0]) != 2:
                raise InferenceError("Only pairs can be scored in both orders.")
            ordered = [tuple(sorted(pair)) for pair in examples]  # so that swapping changes not even the rounding
            values = self._values([*ordered, *(pair[::-1] for pair in ordered)], batch_size, False, advance)
            return (values[: len(ordered)] + values[len(ordered) :]) / 2
        parts = []
        for member in self.members:
            size = batch_size or (32 if hasattr(member.processor, "tokenizer") else 256)
            columns = [member.classes.index(name) for name in self.classes or ()] if member.classes else [0]
            parts.append(_in_batches(member.values, examples, size, advance)[:, columns])
        return np.mean(parts, 0)

    def _answer(self, values: np.ndarray, rule: DecisionRule) -> dict[str, Any]:
        if self.classes is None:
            return {"prediction": float(values[0]), "score": float(values[0])}
        probabilities = dict(zip(self.classes, values.tolist(), strict=True))
        choice = self.classes[values.argmax()]
        if self.positive is not None and rule.threshold is not None:
            negative = next(name for name in self.classes if name != self.positive)
            choice = self.positive if probabilities[self.positive] >= rule.threshold else negative
        return {"prediction": choice, "score": probabilities[self.positive or choice], "probabilities": probabilities}

    def stream(
        self,
        inputs: Iterable[str | Sequence[str]],
        batch_size: int | None = None,
        *,
        both_orders: bool = False,
        plain: bool = False,
        threshold: float | None = None,
        review_below: float | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """As `predict`, but lazily, in constant memory. After each batch, `progress` gets the number of rows done."""
        if batch_size is not None and batch_size < 1:
            raise InferenceError("--batch_size must be at least 1.")
        if review_below is not None and (self.classes is None or not 0 <= review_below <= 1):
            raise InferenceError("--review_below takes a probability, for a model that gives classes.")
        rule, examples = self.with_threshold(threshold), self._examples(inputs)
        rule = DecisionRule(threshold=threshold) if plain else rule
        while window := list(islice(examples, WINDOW)):
            advance = _share_counter(progress, len(window), len(self.members))
            values = self._values(window, batch_size, both_orders, advance)
            for row in rule.calibrated(values) if self.classes else values:
                answer = self._answer(row, rule)
                if review_below is not None:
                    answer["review"] = answer["probabilities"][answer["prediction"]] < review_below
                yield answer

    def predict(self, inputs: Iterable[str | Sequence[str]], batch_size: int | None = None, **options: Any) -> Records:
        """For each text or pair, in order: `prediction`, `score`, and for classes their `probabilities` by name.

        `score` is the probability of the positive class, or without one of the predicted class, or the model's score.
        Options: `both_orders` takes the mean over a pair's two orders; `plain` leaves out the decision rule;
        `threshold` replaces the rule's; `review_below` adds `review`, true for less likely predictions.
        """
        return list(self.stream(inputs, batch_size, **options))

    def embed(
        self, texts: Iterable[str], batch_size: int = 64, *, normalize: bool = False, progress: bool = False
    ) -> np.ndarray:
        """(texts, width). An ensemble's vectors are those of its members, each of length 1, side by side."""
        for member in (member for member in self.members if member.reader is None):
            raise InferenceError(
                f"{member.name} gives no sentence vectors. That takes a bi-encoder (crobi, bi, stack), or an encoder."
            )
        items = [] if isinstance(texts, str) else list(texts)
        if isinstance(texts, str) or not all(isinstance(text, str) for text in items):
            raise ValueError("embed takes a list of strings.")
        with tqdm(total=len(items), disable=not progress, delay=1, unit=" rows") as bar:
            advance, cleaned = _share_counter(bar.update, len(items), len(self.members)), list(map(_text, items))
            parts = [_in_batches(one.vectors, cleaned or [""], batch_size, advance) for one in self.members]
        vectors = parts[0] if len(parts) == 1 else np.hstack(list(map(unit, parts)))
        return (unit(vectors) if normalize else vectors)[: len(items)]
