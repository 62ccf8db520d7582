"""Run a frozen model in fewer bits, once a sample of the user's own rows has shown that its answers hold."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, get_args

import numpy as np
import torch
from transformers import PreTrainedModel

from pairlab.inference import int8
from pairlab.inference.arguments import Dtype
from pairlab.inference.batching import MANY_TEXTS, SAMPLE_ROWS
from pairlab.inference.errors import InferenceError
from pairlab.inference.threads import in_threads
from pairlab.runtime import bf16_is_faster, has_amx

logger = logging.getLogger(__name__)
Compute = Callable[[Sequence[Any]], np.ndarray]

CHECKED_AT_ONCE = 8  # rows; the sample has texts of all lengths, and larger batches would be mostly padding
MOST_PROBABILITY_DRIFT = 0.02  # the mean, over rows, of the largest change in a probability
MOST_RELATIVE_DRIFT = 0.15  # of vectors or scores: the size of the change, over that of their differences
UNASKED_SHARE = 2 / 3  # of that drift is allowed on a CPU where the user has named no format
NARROWEST_MODEL = 256  # below this width, rounding takes longer than the products save


def _usable_dtype(asked: str, device: torch.device) -> str:
    """Resolve `auto`, and fall back to float32 where the device would gain nothing."""
    if asked not in get_args(Dtype):
        raise InferenceError(f"--dtype must be one of {', '.join(get_args(Dtype))}, not {asked!r}.")
    if asked == "auto":
        return "half" if device.type == "cuda" else "float32"
    if asked == "int8" and device.type != "cpu":
        logger.warning("int8 is for CPUs, so this runs in half precision.")
        return "half"
    if asked == "int8" and not int8.is_available():
        logger.warning("int8 needs an x86 processor with AVX2, so this runs in float32. An ONNX export has int8 too.")
        return "float32"
    if asked == "half" and device.type == "cpu" and not bf16_is_faster():
        logger.warning("This processor is no faster in bfloat16, so this runs in float32. Try --dtype int8.")
        return "float32"
    return asked


def _fastest_dtype(model: PreTrainedModel) -> str:
    """Choose the format in which a CPU embeds many texts. It follows the processor and no timing, so runs repeat."""
    if max((layer.in_features for layer in int8.stacked_linear_layers(model)), default=0) <= NARROWEST_MODEL:
        return "float32"
    if has_amx():
        return "half"
    return "int8" if int8.is_available() else "float32"


def drift(exact: np.ndarray, reduced: np.ndarray, probabilities: bool) -> float:
    """Measure how far the `reduced` outputs are from the `exact` ones, as a fraction of what is allowed."""
    if probabilities:
        return float(np.abs(reduced - exact).max(1).mean() / MOST_PROBABILITY_DRIFT)
    spread = max(float(np.linalg.norm(exact - exact.mean(0))), 1e-12)
    return float(np.linalg.norm(reduced - exact) / spread / MOST_RELATIVE_DRIFT)


class Precision:
    """The number format in which a model runs. It is float32 until `SAMPLE_ROWS` rows have been seen.

        precision = Precision(model, "int8", "my-encoder")
        vectors = np.vstack(list(precision.run_all(embed_batch, texts[:32], batches)))

    Attributes:
        wanted: The format that was asked for, as far as the device has it. For `auto` on a CPU it is the fastest, but
            serves only to embed many texts.
        in_use: That format once it has passed its check, and else float32.
    """

    def __init__(self, model: PreTrainedModel, dtype: str, name: str) -> None:
        self.model = model
        self.name = name
        self._is_unasked = dtype == "auto" and model.device.type == "cpu"
        self.wanted = _fastest_dtype(model) if self._is_unasked else _usable_dtype(dtype, model.device)
        self.in_use = "float32"
        self._sample: list[Any] = []
        self._lock = threading.Lock()

    def wanted_for(self, embedded: int) -> str:
        """Return the format for a job that embeds so many distinct texts. One that predicts embeds none."""
        return "float32" if self._is_unasked and embedded < MANY_TEXTS else self.wanted

    def _reduced(self) -> AbstractContextManager[Any]:
        if self.wanted == "int8":
            return int8.switched_on()
        kind = self.model.device.type
        return torch.autocast(kind, torch.bfloat16 if kind == "cpu" else torch.float16)

    def _check(self, compute: Compute, rows: Sequence[Any], probabilities: bool) -> None:
        """Add `rows` to the sample. When it is full, switch to the wanted format unless the outputs drift in it."""
        with self._lock:
            if len(self._sample) == SAMPLE_ROWS:
                return
            if self._sample and rows and type(rows[0]) is not type(self._sample[0]):  # texts after pairs, or so
                self._sample = []
            self._sample = [*rows, *self._sample][:SAMPLE_ROWS]
            if len(self._sample) == SAMPLE_ROWS:
                self._decide(compute, probabilities)

    def _decide(self, compute: Compute, probabilities: bool) -> None:
        outputs = []

        def run_sample() -> None:
            starts = range(0, SAMPLE_ROWS, CHECKED_AT_ONCE)
            outputs.append(np.vstack([compute(self._sample[start : start + CHECKED_AT_ONCE]) for start in starts]))

        if self.wanted != "int8":
            run_sample()
        elif not int8.prepare(self.model, run_sample):
            logger.warning(f"{self.name} has no layers that int8 can run, so it runs in float32.")
            return
        try:
            with self._reduced():
                run_sample()
        except RuntimeError:  # as DeBERTa-v1 raises, where a constant overflows
            logger.info(f"{self.name} cannot compute in {self.wanted}, so it runs in float32.")
            return
        exact, reduced = outputs
        if drift(exact, reduced, probabilities) <= (UNASKED_SHARE if self._is_unasked else 1):
            self.in_use = self.wanted
            logger.info(f"Running {self.name} in {self.wanted}, which agrees with float32 on {SAMPLE_ROWS} rows.")
        elif self._is_unasked:
            logger.info(f"Running {self.name} in float32, since fewer bits are not exact enough for these rows.")
        else:
            logger.warning(f"The answers of {self.name} drift in {self.wanted} on these rows, so it runs in float32.")

    def _run(self, compute: Compute, rows: Sequence[Any]) -> np.ndarray:
        """Compute a batch in the format that is in use. One that overflows is computed again in float32."""
        if self.in_use != "float32":
            with suppress(RuntimeError), self._reduced():  # any error but an overflow comes again below
                outputs = compute(rows)
                if np.isfinite(outputs).all():
                    return outputs
        return compute(rows)

    def run_all(
        self,
        compute: Compute,
        sample: Sequence[Any],
        batches: Sequence[Sequence[Any]],
        embedded: int = 0,
        probabilities: bool = False,
        cached: Compute | None = None,
    ) -> Iterator[np.ndarray]:
        """Check the format on a sample, and then yield the outputs of each batch.

        Args:
            compute: Runs the model on some rows, without any cache. It may be called from several threads.
            sample: Typical rows.
            batches: The rows to compute.
            embedded: The number of distinct texts that the whole job embeds.
            probabilities: True if `compute` gives probabilities, and not vectors or scores.
            cached: A form of `compute` that reuses the work of earlier batches, which then run one after another.
        """
        run = cached or compute
        if self.wanted_for(embedded) != "float32":
            self._check(compute, sample, probabilities)
            run = partial(self._run, run)
        if self.model.device.type == "cpu" and not cached:
            return in_threads(run, batches)
        return map(run, batches)
