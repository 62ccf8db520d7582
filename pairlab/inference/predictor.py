"""Get predictions and sentence embeddings from one model of any kind, or from several as an ensemble."""

import copy
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm.auto import tqdm

from data_utils.rows import has_all_texts
from pairlab.evaluation.decision import DecisionRule
from pairlab.evaluation.records import Records
from pairlab.inference import averaging, tables
from pairlab.inference.answers import (
    Answer,
    Tally,
    answer_columns,
    answered_rows,
    doubted,
    make_answer,
    needs_review,
    no_answer,
)
from pairlab.inference.errors import InferenceError
from pairlab.inference.members import Member, Source, unit
from pairlab.inference.stored_models import ModelInput, load_member, model_input, model_names

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)
PathName = str | os.PathLike[str]

WINDOW = 4096  # examples that are sorted by length together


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
        dtype: `float32`, `half` or `int8`. `auto` is half on CUDA; on a CPU it is float32, but embeds many texts in
            fewer bits. See docs/speed.md.

    Attributes:
        model: The first model.
        classes: The names of the classes, or None if the model gives a score.
        tags: True if a prediction is a list of any number of the classes.
        positive: The positive class of a binary classifier.
        marks_unfamiliar: True if each answer says whether its text is like none of the labelled ones.
        texts: The number of texts in one example, or None if the model does not say.
        rule: The temperature and threshold that turn probabilities into a prediction.
        device: The device that was asked for, or None.
    """

    def __init__(
        self,
        path: PathName | Sequence[PathName],
        device: str | None = None,
        trust_remote_code: bool = False,
        fast_path: bool = True,
        prompt: str | None = None,
        dtype: str = "auto",
    ) -> None:
        given = [path] if isinstance(path, str | os.PathLike) else path
        paths = [os.fspath(one) for one in given]
        if not paths:
            raise InferenceError("Name at least one model.")
        self.device = device
        self.members: list[Member] = []
        for one in paths:
            for name in model_names(one):
                self.members.append(load_member(Source(name, device, trust_remote_code, fast_path, prompt, dtype)))

        first = self.members[0]
        self.model = first.model
        self.classes = first.classes
        self.tags = first.gives_tags
        self.positive = first.positive
        self.marks_unfamiliar = all(member.marks_unfamiliar for member in self.members)
        self.texts = next((member.texts for member in self.members if member.texts), None)
        self.rule = first.rule
        if len(self.members) > 1:
            averaging.check_members_agree(self.members, self.texts)
            self.rule = averaging.ensemble_rule(self.members, paths)

    @cached_property
    def processor(self) -> Any:
        """The first model's processor."""
        return self.members[0].processor

    @cached_property
    def input(self) -> ModelInput:
        """What the model reads from a table."""
        source = self.members[0].source
        return model_input([source.name], source.trust_remote_code)._replace(texts=self.texts)

    def validation(self) -> Records:
        """Average the members' stored validation predictions. The result is empty unless all have the same rows."""
        return averaging.mean_validation(self.members)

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

    def _answers(self, values: np.ndarray, rule: DecisionRule, plain: bool) -> Iterator[Answer]:
        """Turn the members' mean values into an answer for each row."""
        familiarity = values[:, -1]
        if self.marks_unfamiliar:
            values = values[:, :-1]
        if self.classes and not self.tags:
            values = rule.calibrated(values)
        for row, is_unfamiliar in zip(values, (familiarity < 0).tolist(), strict=True):
            answer = make_answer(row, self.members[0], rule)
            if self.marks_unfamiliar:
                answer = (doubted(answer) if is_unfamiliar and not plain else answer) | {"unfamiliar": is_unfamiliar}
            yield answer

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
    ) -> Iterator[Answer]:
        """Yield the answers of `predict` lazily. An iterator of inputs is read in constant memory."""
        if batch_size is not None and batch_size < 1:
            raise InferenceError("--batch_size must be at least 1.")
        if review_below is not None and (self.classes is None or not 0 <= review_below <= 1):
            raise InferenceError("--review_below takes a probability, for a model that gives classes.")
        rule = self.with_threshold(threshold)
        if plain:
            rule = DecisionRule(threshold=threshold, tag_thresholds=None if threshold is None else rule.tag_thresholds)
        average = averaging.mean_over_orders if both_orders else averaging.mean_values
        first = self.members[0]

        examples = tables.checked_examples(tables.texts_of(inputs, self.input, text_columns), self.texts)
        cut = 0
        while window := list(islice(examples, WINDOW)):
            complete = list(filter(has_all_texts, window))
            if progress and len(complete) < len(window):
                progress(len(window) - len(complete))
            answers: Iterator[Answer] = iter(())
            if complete:
                advance = averaging.row_counter(progress, len(complete), len(self.members))
                answers = self._answers(average(self.members, complete, batch_size, advance), rule, plain)
            cut += first.count_cut(complete)
            empty = no_answer(first) | ({"unfamiliar": None} if self.marks_unfamiliar else {})
            for example in window:
                answer = next(answers) if has_all_texts(example) else copy.deepcopy(empty)
                if review_below is not None:
                    answer["review"] = needs_review(answer, review_below)
                yield answer
        if cut:
            logger.warning(f"Rows that are longer than the model reads are answered from their beginning: {cut:,}.")

    def predict(self, inputs: Any, batch_size: int | None = None, **options: Any) -> list[Answer]:
        """Predict a class or a score for each text, pair or row.

            model.predict([("The shop opens at nine.", "It opens at 9 am.")])
            # [{"prediction": "paraphrase", "score": 0.97, "probabilities": {...}}]
            model.predict(frame, text_columns=["question", "answer"])

        Args:
            inputs: Texts or pairs of texts; or a table: a DataFrame, a Series, a `datasets.Dataset`, a dict of columns,
                a list of dicts, or the `Path` of a file. In a table, a missing text counts as an empty one.
            batch_size: The most examples in a batch. By default 32, or 256 for a model that only counts words.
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
            A model from `label` adds `unfamiliar`; where that is true, its confidence is lowered, unless `plain`.
        """
        return list(self.stream(inputs, batch_size, **options))

    def predict_table(self, table: Any, batch_size: int | None = None, **options: Any) -> "pd.DataFrame":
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
        read, rows = tables.open_table(table, self.input, options.pop("text_columns", None))
        added = answer_columns(self.members[0], self.marks_unfamiliar, review=options.get("review_below") is not None)
        answered = answered_rows(rows, partial(self.stream, batch_size=batch_size, **options), Tally())
        return tables.as_frame(table, read, added, list(answered))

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
            batch_size: The most texts in a batch. A GPU fills its batches by tokens: 256 for each of these texts.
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
        cleaned = list(map(tables.without_surrogates, items)) or [""]  # even no texts need a batch, to find the width

        with tqdm(total=len(items), disable=not progress, delay=1, unit=" rows") as bar:
            advance = averaging.row_counter(bar.update, len(items), len(self.members))
            vectors = averaging.joined_vectors(self.members, cleaned, batch_size, advance)
        if normalize:
            vectors = unit(vectors)
        return vectors[: len(items)]
