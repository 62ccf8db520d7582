"""Get predictions and sentence embeddings from one model of any kind, or from several as an ensemble."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from data_utils.rows import has_all_texts
from pairlab.errors import RunError, UsageError
from pairlab.evaluation.decision import DecisionRule, fit_rule
from pairlab.evaluation.records import choose_tags
from pairlab.evaluation.runs import Records, load_run
from pairlab.inference import tables
from pairlab.inference.batching import longest_first, sample_of
from pairlab.inference.errors import InferenceError, checkpoint_error
from pairlab.inference.exported import Exported, is_exported
from pairlab.inference.members import Member, Output, Source, unit
from pairlab.inference.processes import compute_batches
from pairlab.inference.stored_models import ModelInput, model_input, model_names
from pairlab.runs.checksums import verify_model
from pairlab.runs.files import RUN_FILE, read_json
from pairlab.runtime import HeapWatch, tune_command_process

logger = logging.getLogger(__name__)
Advance = Callable[[float], None]
Example = tuple[str, ...]

WINDOW = 4096  # examples that are sorted by length together
_watch_heap = HeapWatch()


def load_member(source: Source) -> Member:
    """Load one model, for onnxruntime or for PyTorch."""
    try:
        verify_model(Path(source.name))
    except UsageError as error:  # callers catch this class for any model that cannot be loaded
        raise checkpoint_error(str(error)) from error
    member: Member
    if is_exported(source.name):
        if source.dtype != "auto":
            logger.warning(f"--dtype has no effect on {source.name}: an ONNX folder runs as it was exported.")
        member = Exported(source.name, source.device, source.trust_remote_code)
    else:
        from pairlab.inference.checkpoint import Checkpoint

        if source.fast_path:
            tune_command_process()
        member = Checkpoint(source.name, source.device, source.trust_remote_code, not source.fast_path, source.dtype)
    member.use_prompt(source.prompt)
    member.source = source
    return member


def _describe_output(member: Member) -> str:
    return f"{', '.join(member.classes or ['a score'])} for {member.texts or 'any'} text(s)"


def _row_counter(progress: Callable[[int], object] | None, rows: int, passes: int) -> Advance:
    """Make a function that takes fractions of one pass over `rows`, and reports whole rows to `progress`."""
    done = 0.0

    def advance(fraction: float) -> None:
        nonlocal done
        before = done
        done += fraction * rows / passes
        if progress:
            progress(round(done) - round(before))

    return advance


def _in_batches(member: Member, output: Output, items: Sequence[Any], size: int | None, advance: Advance) -> np.ndarray:
    """Compute a row for each item, in batches of similar length. Equal items are computed once."""
    distinct = longest_first(items)
    batches = member.batches(output, distinct, size)
    index_of = {item: index for index, item in enumerate(chain.from_iterable(batches))}
    rows = np.empty(0)
    start = 0
    for computed in compute_batches(member, output, sample_of(distinct), batches):
        if start == 0:
            rows = np.empty((len(distinct), computed.shape[1]), computed.dtype)
        rows[start : start + len(computed)] = computed
        start += len(computed)
        advance(len(computed) / len(distinct))
        _watch_heap()
    return rows[[index_of[item] for item in items]]


def _without_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON can hold and tokenizers refuse."""
    if text.isascii():
        return text
    return text.encode("utf-8", "replace").decode()


class Predictor:
    """A trained model, or an ensemble of them, ready to predict. `pairlab.load` makes one.

        model = Predictor("out/mrpc")
        model.predict([("The shop opens at nine.", "It opens at 9 am.")])
        model.predict_table(pandas.read_csv("pairs.csv"))

    Args:
        path: A run folder, an ONNX folder, an ensemble's folder or a Hub name. A list of them is an ensemble.
        device: Such as `cpu` or `cuda:1`. By default a GPU, where there is one.
        trust_remote_code: Allow a model to run the code that comes with it.
        fast_path: Skip padding on a CPU, and encode a repeated sentence once. If False, the model runs as saved.
        prompt: What a sentence encoder puts before each text, such as "query: " for E5, or a stored prompt's name.
        dtype: `float32`, `half` or `int8`; `auto` is half on CUDA and else float32. See docs/speed.md.

    Attributes:
        model: The first model.
        classes: The names of the classes, or None if the model gives a score.
        tags: True if a prediction is a list of any number of the classes.
        positive: The positive class of a binary classifier.
        texts: The number of texts in one example, or None if the model does not say.
        rule: The temperature and threshold that turn probabilities into a prediction.
        device: The device that was asked for, or None.
    """

    def __init__(
        self,
        path: Any,
        device: str | None = None,
        trust_remote_code: bool = False,
        fast_path: bool = True,
        prompt: str | None = None,
        dtype: str = "auto",
    ) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not paths:
            raise InferenceError("Name at least one model.")
        self.device = device
        self.members: list[Member] = []
        for given in paths:
            for name in model_names(os.fspath(given)):
                self.members.append(load_member(Source(name, device, trust_remote_code, fast_path, prompt, dtype)))

        first = self.members[0]
        self.model = first.model
        self.classes = first.classes
        self.tags = first.gives_tags
        self.positive = first.positive
        self.texts = next((member.texts for member in self.members if member.texts), None)
        self.rule = first.rule
        if len(self.members) > 1:
            self._check_members_agree()
            self.rule = self._ensemble_rule(paths)

    @cached_property
    def processor(self) -> Any:
        """The first model's processor."""
        return self.members[0].processor

    @cached_property
    def input(self) -> ModelInput:
        """What the model reads from a table."""
        source = self.members[0].source
        return model_input([source.name], source.trust_remote_code)._replace(texts=self.texts)

    def _check_members_agree(self) -> None:
        first, *others = self.members
        for other in others:
            same_outputs = set(other.classes or ()) == set(self.classes or ()) and other.gives_tags == self.tags
            if not same_outputs or other.texts not in (None, self.texts):
                raise InferenceError(
                    f"{first.name} and {other.name} cannot be an ensemble: "
                    f"they give {_describe_output(first)} and {_describe_output(other)}."
                )

    def _ensemble_rule(self, paths: Sequence[Any]) -> DecisionRule:
        """Read the rule that an ensemble's folder stores, or else fit one on the members' validation predictions."""
        if len(paths) == 1:
            stored = read_json(Path(paths[0]).expanduser() / RUN_FILE).get("decision_rule")
            if stored:
                return DecisionRule(**stored)
        if not self.classes:
            return DecisionRule()
        rule = fit_rule(self.validation(), self.positive, self.members[0].rule.target_precision)
        if rule is None:
            logger.warning(
                "These models share no validation data to fit a decision rule on: the likeliest class is taken."
            )
            return DecisionRule()
        return rule

    def validation(self) -> Records:
        """Average the members' stored validation predictions. The result is empty unless all have the same rows."""
        from pairlab.evaluation.ensembles import mean_predictions  # slow to import

        try:
            runs = [load_run(Path(member.name), lambda _: None) for member in self.members]
            return mean_predictions(runs, "validation")
        except RunError:
            return []

    def with_threshold(self, threshold: float | None) -> DecisionRule:
        """Return the model's decision rule with another threshold, or as it is for None."""
        if threshold is None:
            return self.rule
        if (self.positive is None and not self.tags) or not 0 <= threshold <= 1:
            raise InferenceError(
                "--threshold takes a probability, for a model with a positive and a negative class or with tags."
            )
        if self.tags:
            return replace(self.rule, tag_thresholds=dict.fromkeys(self.classes or (), threshold))
        return replace(self.rule, threshold=threshold)

    def _examples(self, inputs: Iterable[Any]) -> Iterator[Example]:
        """Check each input, and yield it as a tuple of texts."""
        if isinstance(inputs, str):
            raise InferenceError("predict takes a list: [text], or [(text, other text)].")
        count = self.texts
        for number, item in enumerate(inputs):
            texts = (item,)
            if isinstance(item, Iterable) and not isinstance(item, str | dict | set):
                texts = tuple(item)
            if not count:  # the model does not say, so the first input decides
                count = 2 if len(texts) > 1 else 1
            if len(texts) != count or not all(isinstance(text, str) for text in texts):
                expected = "a pair of strings" if count == 2 else "a string"
                raise InferenceError(f"Input {number} must be {expected}.")
            yield tuple(map(_without_surrogates, texts))

    def _mean_outputs(self, examples: list[Example], batch_size: int | None, advance: Advance) -> np.ndarray:
        """Average the members' uncalibrated probabilities, in the order of `classes`, or their scores."""
        outputs = []
        for member in self.members:
            values = _in_batches(member, "values", examples, batch_size, advance)
            columns = [0]
            if member.classes and self.classes:
                columns = [member.classes.index(name) for name in self.classes]
            outputs.append(values[:, columns])
        return np.mean(outputs, axis=0)

    def _mean_over_orders(self, pairs: list[Example], batch_size: int | None, advance: Advance) -> np.ndarray:
        if len(pairs[0]) != 2:
            raise InferenceError("Only pairs can be scored in both orders.")
        forwards = [tuple(sorted(pair)) for pair in pairs]  # sorted, so that swapping changes not even the rounding
        backwards = [pair[::-1] for pair in forwards]
        values = self._mean_outputs(forwards + backwards, batch_size, advance)
        return (values[: len(pairs)] + values[len(pairs) :]) / 2

    def _no_answer(self) -> dict[str, Any]:
        answer: dict[str, Any] = {"prediction": None, "score": None}
        if self.classes:
            answer["probabilities"] = dict.fromkeys(self.classes)
        return answer

    def _answer(self, values: np.ndarray, rule: DecisionRule) -> dict[str, Any]:
        if self.classes is None:
            return {"prediction": float(values[0]), "score": float(values[0])}
        probabilities = dict(zip(self.classes, values.tolist(), strict=True))
        if self.tags:
            tags = choose_tags(probabilities, rule.tag_thresholds)
            least_sure = min(value if name in tags else 1 - value for name, value in probabilities.items())
            return {"prediction": tags, "score": least_sure, "probabilities": probabilities}
        if self.positive is None or rule.threshold is None:
            prediction = self.classes[values.argmax()]
        elif probabilities[self.positive] >= rule.threshold:
            prediction = self.positive
        else:
            prediction = next(name for name in self.classes if name != self.positive)
        score = probabilities[self.positive or prediction]
        return {"prediction": prediction, "score": score, "probabilities": probabilities}

    def _confidence(self, answer: dict[str, Any]) -> float:
        if answer["prediction"] is None:
            return 0.0
        return answer["score"] if self.tags else answer["probabilities"][answer["prediction"]]

    def stream(
        self,
        inputs: Any,
        batch_size: int | None = None,
        *,
        both_orders: bool = False,
        plain: bool = False,
        threshold: float | None = None,
        review_below: float | None = None,
        progress: Callable[[int], object] | None = None,
        text_columns: str | Sequence[str] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Yield the answers of `predict` lazily. An iterator of inputs is read in constant memory."""
        if batch_size is not None and batch_size < 1:
            raise InferenceError("--batch_size must be at least 1.")
        if review_below is not None and (self.classes is None or not 0 <= review_below <= 1):
            raise InferenceError("--review_below takes a probability, for a model that gives classes.")
        rule = self.with_threshold(threshold)
        if plain:
            rule = DecisionRule(threshold=threshold, tag_thresholds=None if threshold is None else rule.tag_thresholds)
        compute = self._mean_over_orders if both_orders else self._mean_outputs

        examples = self._examples(tables.texts_of(inputs, self.input, text_columns))
        cut = 0
        while window := list(islice(examples, WINDOW)):
            complete = list(filter(has_all_texts, window))
            if progress and len(complete) < len(window):
                progress(len(window) - len(complete))
            values: Any = ()
            if complete:
                values = compute(complete, batch_size, _row_counter(progress, len(complete), len(self.members)))
                if self.classes and not self.tags:
                    values = rule.calibrated(values)
            cut += self.members[0].count_cut(complete)
            rows = iter(values)
            for example in window:
                answer = self._answer(next(rows), rule) if has_all_texts(example) else self._no_answer()
                if review_below is not None:
                    answer["review"] = self._confidence(answer) < review_below or answer["prediction"] is None
                yield answer
        if cut:
            logger.warning(f"{cut:,} rows are longer than the model reads, and are answered from their beginning.")

    def predict(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Records:
        """Predict a class or a score for each text, pair or row.

            model.predict([("The shop opens at nine.", "It opens at 9 am.")])
            # [{"prediction": "paraphrase", "score": 0.97, "probabilities": {...}}]
            model.predict(frame, text_columns=["question", "answer"])

        Args:
            inputs: Texts or pairs of texts; or a table: a DataFrame, a Series, a `datasets.Dataset`, a dict of columns,
                a list of dicts, or the `Path` of a file. In a table, a missing text counts as an empty one.
            batch_size: Examples in one batch. By default 32, or 256 for a model that only counts words.
                A GPU fills its batches by tokens: 256 for each of these examples.

        Keyword Args:
            text_columns: The columns of a table that hold the texts. By default those that the model was trained on.
            both_orders: Average over both orders of a pair, so that swapping its texts changes nothing.
            plain: Leave out the model's temperature and threshold.
            threshold: Predict the positive class from this probability on, instead of from the model's own threshold.
            review_below: Add `review`, which is true where the predicted class is less likely than this.
            progress: Called after each batch with the number of rows that it completed.

        Returns:
            One dict for each input, in order, with `prediction`, `score` and, for classes, `probabilities` by name.
            `score` is the probability of the positive class, or without one of the predicted class. A model
            without classes gives its score as both. For tags, `prediction` is a list, and `score` the probability
            that the least sure tag is rightly given or left out. Where a text is empty, all of these are None.
        """
        return list(self.stream(inputs, batch_size, **options))

    def predict_table(self, table: Any, batch_size: int | None = None, **options: Any) -> pd.DataFrame:
        """Return a table's rows with the columns that `pairlab predict` adds.

            answers = model.predict_table(frame, review_below=0.8)
            answers[answers["review"]]

        Args:
            table: A file's path, a DataFrame, a Series, a `datasets.Dataset`, a dict of columns or a list of rows.
            batch_size: As for `predict`.
            options: As for `predict`.

        Returns:
            A new DataFrame with every row and column of `table`, and then `prediction`, `score`, each
            `probability_<class>` and, with `review_below`, `review`. A name that is taken gets the prefix `pairlab_`.
            Rows with a missing text are kept, and a DataFrame keeps its index and types.
        """
        return tables.predict_table(self, table, batch_size=batch_size, **options)

    def embed(
        self,
        texts: Any,
        batch_size: int = 64,
        *,
        normalize: bool = False,
        progress: bool = False,
        text_columns: str | Sequence[str] | None = None,
    ) -> np.ndarray:
        """Compute a sentence embedding for each text or row.

            vectors = model.embed(["one text", "another"], normalize=True)
            cosine = vectors[0] @ vectors[1]

        Args:
            texts: Strings, or a table as for `predict`.
            batch_size: Texts in one batch. A GPU fills its batches by tokens: 256 for each of these texts.
            normalize: Scale each vector to length 1.
            progress: Show a progress bar.
            text_columns: The columns of a table that hold the text. By default all columns of prose.

        Returns:
            An array of shape (texts, width). An ensemble concatenates its members' vectors, each of length 1.
        """
        for member in self.members:
            if not member.gives_vectors:
                raise InferenceError(
                    f"{member.name} gives no sentence vectors. "
                    "That takes a bi-encoder (crobi, bi, stack), or an encoder."
                )
        items = list(tables.texts_of(texts, self.input if self.texts == 1 else ModelInput(1), text_columns))
        if isinstance(texts, str) or not all(isinstance(item, str) for item in items):
            raise InferenceError("embed takes a list of strings.")
        cleaned = list(map(_without_surrogates, items)) or [""]  # even no texts need a batch, to find the width

        with tqdm(total=len(items), disable=not progress, delay=1, unit=" rows") as bar:
            advance = _row_counter(bar.update, len(items), len(self.members))
            by_member = [_in_batches(member, "vectors", cleaned, batch_size, advance) for member in self.members]
        vectors = by_member[0]
        if len(by_member) > 1:
            vectors = np.hstack([unit(member_vectors) for member_vectors in by_member])
        if normalize:
            vectors = unit(vectors)
        return vectors[: len(items)]
