"""What every contender of a race is given. Peers may run in another environment, so this imports nothing of pairlab."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

PAIR_LENGTH, SENTENCE_LENGTH, PAIRS_PER_STEP = 128, 35, 16
TEXTS_PER_STEP, PRETRAINING_EPOCHS = 64, 3
# The further backends of sentence-transformers, with the file that each runs.
BACKENDS = {
    "onnx": "model.onnx",
    "onnx int8": "model_int8.onnx",
    "openvino": "openvino_model.xml",
    "openvino int8": "openvino_model_int8.xml",
}
Round = Callable[[], float]  # does the job once, and returns its seconds without those of loading the model


@dataclass
class Job:
    """`second_model` is CROBI's bi-encoder, or the guide. `triples` are anchors, positives and negatives.

    `backend_dir` keeps the peer's converted models. A round that predicts or embeds leaves its `outputs` here.
    """

    model: str
    second_model: str
    pairs: list[list[str]]
    labels: list[int]
    triples: list[list[str]]
    bf16: bool
    scratch: str
    backend_dir: str = ""
    outputs: Any = None

    @property
    def texts(self) -> list[str]:
        """The distinct texts of the pairs, to embed."""
        return list(dict.fromkeys(text for pair in self.pairs for text in pair))

    def answering(self, answer: Callable[[], Any]) -> float:
        """Time a call that gives an array of probabilities or vectors, and keep that."""
        return seconds(lambda: setattr(self, "outputs", answer()))

    def settings(self, batch_size: int, epochs: int) -> dict[str, Any]:
        """The `TrainingArguments` that all contenders share. Nobody validates or saves."""
        return {
            "per_device_train_batch_size": batch_size,
            "num_train_epochs": epochs,
            "learning_rate": 2e-5,
            "bf16": self.bf16,
            "use_cpu": not torch.cuda.is_available(),
            **dict.fromkeys(("eval_strategy", "save_strategy", "logging_strategy"), "no"),
            "disable_tqdm": True,
        }


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start
