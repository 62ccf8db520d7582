"""Run a folder that `pairlab export` wrote, with onnxruntime, and for most models without importing torch."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import joblib
import numpy as np

from pairlab.inference.batching import Examples, Item, batches_by_tokens, count_cut
from pairlab.inference.errors import InferenceError, checkpoint_error, missing_extra
from pairlab.inference.exported_tokenizers import LAYOUTS, ExportedTokenizers
from pairlab.inference.members import BATCH_SIZE, Member, Output
from pairlab.runs.files import FORMAT_VERSION, read_json

EXPORT_FILE = "export.json"
GRAPH_FILE = "model.onnx"
CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"


def _providers(device: str | None, available: Sequence[str]) -> list[Any]:
    """Choose onnxruntime's execution providers. Without a device, CUDA is used if it is there."""
    kind, _, index = str(device).partition(":")
    if CUDA_PROVIDER in available and (device is None or kind == "cuda"):
        return [(CUDA_PROVIDER, {"device_id": int(index or os.environ.get("LOCAL_RANK", "0"))}), CPU_PROVIDER]
    if device is None or kind == "cpu":
        return [CPU_PROVIDER]
    raise InferenceError(f"The installed onnxruntime cannot use the device {device!r}. Leave out --device.")


def _thread_count() -> int:
    """Take as many threads as torch has, or would have. onnxruntime's own count ignores a container's limits."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else joblib.cpu_count(only_physical_cores=True)


def _open_session(path: Path, device: str | None) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise missing_extra("An ONNX model", "onnx") from error
    providers = _providers(device, onnxruntime.get_available_providers())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _thread_count()
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # onnxruntime's errors share no base class
        raise checkpoint_error(f"Cannot load {path}: {error} Export or copy it again.") from error


def is_exported(name: str) -> bool:
    return (Path(name) / EXPORT_FILE).is_file()


def _read_file(name: str, file: str) -> Any:
    try:
        return read_json(Path(name) / file)
    except (OSError, ValueError) as error:
        raise checkpoint_error(f"Cannot read the {file} in {name}: {error}. Export or copy it again.") from error


def read_config(name: str) -> SimpleNamespace:
    """Read the entries of an ONNX folder's config.json. It leaves out the classes if they have the default names."""
    stored = _read_file(name, "config.json")
    labels = {int(index): label for index, label in stored.get("id2label", {}).items()}
    labels = labels or {0: "LABEL_0", 1: "LABEL_1"}
    return SimpleNamespace(**stored | {"id2label": labels, "num_labels": len(labels)})


def is_exported_encoder(name: str) -> bool:
    return _read_file(name, EXPORT_FILE)["outputs"] == ["embeddings"]


class Exported(Member):
    """An ONNX graph with its processor. `model` is the onnxruntime session."""

    def __init__(self, name: str, device: str | None, trust_remote_code: bool) -> None:
        about = _read_file(name, EXPORT_FILE)
        if about["format_version"] > FORMAT_VERSION:
            raise checkpoint_error(f"{name} has format_version {about['format_version']}. Upgrade pairlab.")
        super().__init__(name, read_config(name), is_exported_encoder(name))
        self.activation = about.get("activation", self.activation)
        self.trust_remote_code = trust_remote_code
        self._processor_name = about["processor"]
        self._tokenizers = self._open_tokenizers()
        if self._tokenizers is None:
            self.processor  # noqa: B018  (loads it now, so that a damaged file shows now)
        self.model = _open_session(Path(name) / GRAPH_FILE, device)

    def _open_tokenizers(self) -> ExportedTokenizers | None:
        """Open the tokenizers without transformers. Returns None if it takes the processor to read the texts."""
        if self._processor_name not in LAYOUTS:
            return None
        try:
            return ExportedTokenizers(Path(self.name), LAYOUTS[self._processor_name])
        except Exception:  # tokenizers raises no narrower class. The processor loads, or says what is wrong.
            return None

    @cached_property
    def processor(self) -> Any:
        """The stored processor. It imports torch, so it is loaded only if it is needed."""
        from modeling.base import MODELS
        from modeling.stored_files import checkpoint_errors

        classes = {model.processor_class.__name__: model.processor_class for model in MODELS.values()}
        with checkpoint_errors(self.name, EXPORT_FILE):
            return classes[self._processor_name].from_pretrained(self.name, trust_remote_code=self.trust_remote_code)

    @property
    def reader(self) -> Any:
        return self.processor if self.encoder_only else None

    @property
    def gives_vectors(self) -> bool:
        return self.encoder_only

    def model_inputs(self, examples: Examples) -> Any:
        if self._tokenizers is None or "processor" in vars(self):  # once it is loaded, a caller may have changed it
            return super().model_inputs(examples)
        return self._tokenizers(examples)

    def count_cut(self, examples: Examples, output: Output = "values") -> int:
        if self._tokenizers is None or "processor" in vars(self):
            return super().count_cut(examples, output)
        return count_cut(examples, self._tokenizers, self._tokenizers.tokenizers[""].max_length)

    def batches(self, output: Output, items: Sequence[Item], size: int | None) -> list[Sequence[Item]]:
        on_cpu = CUDA_PROVIDER not in self.model.get_providers()
        return batches_by_tokens(items, size or BATCH_SIZE, on_cpu, self.model_inputs)

    def run(self, outputs: list[str], batch: Any) -> np.ndarray:
        """Compute the graph's outputs of these names, side by side, for a batch from the processor."""
        inputs = {node.name: np.asarray(batch[node.name]) for node in self.model.get_inputs()}
        return np.hstack(self.model.run(outputs, inputs))

    def logits(self, batch: Any, cached: bool = False) -> np.ndarray:
        return self.run(["logits", "familiarity"] if self.marks_unfamiliar else ["logits"], batch)

    def vectors(self, texts: Sequence[str], cached: bool = False) -> np.ndarray:
        return self.run(["embeddings"], self.model_inputs([(text,) for text in texts]))
