"""One model behind a predictor: a classifier, a scorer or a sentence encoder. It computes one batch at a time.

Nothing here imports torch, which an ONNX folder does not need.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from pairlab.evaluation.decision import DecisionRule
from pairlab.evaluation.records import label_names
from pairlab.inference.batching import Examples, Item, count_cut, count_tokens
from pairlab.inference.errors import InferenceError

Output = Literal["values", "vectors"]  # the two methods of a member that compute

SOFTMAX = "Softmax"
BATCH_SIZE = 32


class Source(NamedTuple):
    """All that it takes to load a member, in this process or another. The fields are `Predictor`'s arguments."""

    name: str
    device: str | None
    trust_remote_code: bool
    fast_path: bool
    prompt: str | None
    dtype: str


def _activate(name: str, logits: np.ndarray) -> np.ndarray:
    if name == "Identity":
        return logits
    if name == SOFTMAX:
        return softmax(logits, axis=-1)
    if name == "Sigmoid":
        return expit(logits)
    import torch

    from modeling.activations import build_activation

    return build_activation(name)(torch.from_numpy(logits)).numpy()


class Member:
    """What a predictor needs from a model, whether PyTorch or onnxruntime runs it.

    Attributes:
        name: The model's folder or Hub name.
        source: What a predictor has loaded it from.
        encoder_only: True for a plain sentence encoder, which scores a pair by the cosine of its embeddings.
        classes: The names of the classes, or None if the model gives a score.
        positive: The positive class of a binary classifier.
        texts: The number of texts in one example, or None if the model does not say.
        score_range: The lowest and the highest score that the model may give, or None.
        rule: The stored decision rule.
        marks_unfamiliar: True if its logits and values have one more column, which is below 0 for an unfamiliar text.
        activation: The name of the function that turns logits into probabilities or a score.
        prompt: The prompt that was given in place of the model's own, or None.
        reader: Tokenizes the inputs of `vectors`. None if the model gives no sentence embeddings.
    """

    model: Any
    processor: Any
    source: Source
    reader: Any = None

    def __init__(self, name: str, config: Any, encoder_only: bool) -> None:
        self.name = name
        self.encoder_only = encoder_only
        self.texts: int | None = 2
        self.classes: list[str] | None = None
        self.positive: str | None = None
        self.rule = DecisionRule()
        self.score_range: tuple[float, float] | None = None
        self.marks_unfamiliar = bool(getattr(config, "num_prototypes", 0))
        self.activation = "Identity"
        self.prompt: str | None = None
        if not encoder_only:
            self.texts = getattr(config, "texts_per_example", None)
            self.classes = label_names(config)
            self.score_range = getattr(config, "score_range", None)
        if self.classes:
            self.activation = SOFTMAX
            self.positive = getattr(config, "positive_label", None)
            self.rule = DecisionRule(**(getattr(config, "decision_rule", None) or {}))

    @property
    def gives_tags(self) -> bool:
        """True if a row can have any number of the classes."""
        return bool(self.classes) and self.activation != SOFTMAX

    def use_prompt(self, prompt: str | None) -> None:
        """Put `prompt` before each text that a sentence encoder reads. None keeps the model's own."""
        if prompt is None:
            return
        if not self.encoder_only:
            raise InferenceError(f"{self.name} keeps the prompt that it was trained with. Leave out --prompt.")
        from modeling.tokenization import set_prompt

        set_prompt(self.processor.tokenizer, prompt)
        self.prompt = prompt

    @property
    def present_source(self) -> Source:
        """What another process needs to load this member as it is now."""
        return self.source._replace(prompt=self.prompt)

    @property
    def gives_vectors(self) -> bool:
        return self.reader is not None

    def model_inputs(self, examples: Examples) -> Any:
        """Make the batch that `logits` takes."""
        return self.processor(*zip(*examples, strict=True))

    def inputs_for(self, output: Output, examples: Examples) -> Any:
        """Tokenize examples as computing `output` does. For vectors, each has one text."""
        return self.model_inputs(examples)

    def count_tokens(self, output: Output, examples: Examples) -> list[int]:
        """Count the tokens that the model reads of each example."""
        return count_tokens(examples, partial(self.inputs_for, output))

    def count_cut(self, examples: Examples, output: Output = "values") -> int:
        """Count the examples that are longer than the model reads."""
        processor = self.reader if output == "vectors" else self.processor
        chunks = getattr(processor, "chunks", 1)
        return count_cut(examples, partial(self.inputs_for, output), processor.max_length, chunks)

    def logits(self, batch: Any, cached: bool = False) -> np.ndarray:
        """Run the model on a batch from its processor. If `cached`, it may look up sentences that it has seen."""
        raise NotImplementedError

    def vectors(self, texts: Sequence[str], cached: bool = False) -> np.ndarray:
        """Compute a sentence embedding for each text."""
        raise NotImplementedError

    def values(self, examples: Examples, cached: bool = True) -> np.ndarray:
        """Compute probabilities of shape (examples, classes), or scores of shape (examples, 1)."""
        if self.encoder_only:
            vectors = unit(self.vectors([text for example in examples for text in example], cached))
            return (vectors[::2] * vectors[1::2]).sum(1, keepdims=True, dtype=float)
        logits = self.logits(self.model_inputs(examples), cached).astype(float)
        if self.marks_unfamiliar:
            return np.hstack([_activate(self.activation, logits[:, :-1]), logits[:, -1:]])
        if self.score_range:  # a stock model does not clip by itself
            logits = logits.clip(*self.score_range)
        return _activate(self.activation, logits)

    def batches(self, output: Output, items: Sequence[Item], size: int | None) -> list[Sequence[Item]]:
        """Cut items, longest first, into batches. Without a `size`, the model chooses one."""
        raise NotImplementedError

    def compute(
        self, output: Output, sample: Sequence[Item], batches: Sequence[Sequence[Item]], rows: int
    ) -> Iterator[np.ndarray]:
        """Yield the `values` or `vectors` of some batches of a job's `rows`. Fewer bits are checked on the `sample`."""
        return map(getattr(self, output), batches)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
