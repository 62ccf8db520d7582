"""Run a folder that `pairlab export` wrote, with onnxruntime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from modeling import CheckpointError
from modeling.auto import PROCESSORS
from modeling.backbones import load_config
from modeling.stored_files import checkpoint_errors
from pairlab.inference.errors import InferenceError, missing_extra
from pairlab.inference.members import Member
from pairlab.runs.files import FORMAT_VERSION, read_json

EXPORT_FILE = "export.json"
GRAPH_FILE = "model.onnx"
CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"


def _providers(device: str | None, available: Sequence[str]) -> list[Any]:
    """Choose onnxruntime's execution providers. Without a device, CUDA is used if it is there."""
    kind, _, index = str(device).partition(":")
    if CUDA_PROVIDER in available and (device is None or kind == "cuda"):
        return [(CUDA_PROVIDER, {"device_id": int(index or 0)}), CPU_PROVIDER]
    if device is None or kind == "cpu":
        return [CPU_PROVIDER]
    raise InferenceError(f"The installed onnxruntime cannot use the device {device!r}. Leave out --device.")


def _open_session(path: Path, device: str | None) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise missing_extra("An ONNX model", "onnx") from error
    providers = _providers(device, onnxruntime.get_available_providers())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # its own count ignores a container's limits
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # onnxruntime's errors share no base class
        raise CheckpointError(f"Cannot load {path}: {error} Export or copy it again.") from error


class Exported(Member):
    """An ONNX graph with its processor. `model` is the onnxruntime session."""

    def __init__(self, name: str, device: str | None, trust_remote_code: bool) -> None:
        folder = Path(name)
        processor_classes = {cls.__name__: cls for cls in PROCESSORS.values()}
        with checkpoint_errors(name, EXPORT_FILE):
            about = read_json(folder / EXPORT_FILE)
            if about["format_version"] > FORMAT_VERSION:
                raise CheckpointError(f"{name} has format_version {about['format_version']}. Upgrade pairlab.")
            processor_class = processor_classes[about["processor"]]
            self.processor = processor_class.from_pretrained(name, trust_remote_code=trust_remote_code)
        super().__init__(name, load_config(name, trust_remote_code), encoder_only=about["outputs"] == ["embeddings"])
        self.activation = about.get("activation", self.activation)
        if self.encoder_only:
            self.reader = self.processor
        self.model = _open_session(folder / GRAPH_FILE, device)

    def run(self, output: str, batch: Any) -> np.ndarray:
        """Compute the graph's output of this name for a batch from the processor."""
        inputs = {node.name: batch[node.name].numpy() for node in self.model.get_inputs()}
        return self.model.run([output], inputs)[0]

    def logits(self, batch: Any) -> np.ndarray:
        return self.run("logits", batch)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        return self.run("embeddings", self.processor(texts))
