"""A folder that run_export.py wrote, run by onnxruntime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from modeling import CheckpointError
from modeling.auto import PROCESSORS
from modeling.backbones import checkpoint_errors, load_config
from pairlab.evaluation.records import FORMAT_VERSION, read_json
from pairlab.inference.errors import InferenceError, missing_extra
from pairlab.inference.members import Member

EXPORT_FILE, GRAPH_FILE = "export.json", "model.onnx"


class Exported(Member):
    def __init__(self, name: str, device: str | None, trust_remote_code: bool) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise missing_extra("An ONNX model", "onnx") from error
        folder, kinds = Path(name), {kind.__name__: kind for kind in PROCESSORS.values()}
        with checkpoint_errors(name, EXPORT_FILE):
            about = read_json(folder / EXPORT_FILE)
            if about["format_version"] > FORMAT_VERSION:
                raise CheckpointError(f"{name} has format_version {about['format_version']}. Upgrade pairlab.")
            self.processor = kinds[about["processor"]].from_pretrained(name, trust_remote_code=trust_remote_code)
        super().__init__(name, load_config(name, trust_remote_code), about["outputs"] == ["embeddings"])
        self.reader = self.processor if self.encoder_only else None

        gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers() and device != "cpu"
        if device not in (None, "cpu") and not (gpu and str(device).startswith("cuda")):
            raise InferenceError(f"The installed onnxruntime cannot use the device {device!r}. Leave out --device.")
        cuda = ("CUDAExecutionProvider", {"device_id": int(str(device).partition(":")[2] or 0)})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()  # its own count ignores a container's limits
        try:
            self.model = onnxruntime.InferenceSession(
                folder / GRAPH_FILE, options, [cuda] * gpu + ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no base class
            raise CheckpointError(f"Cannot load {folder / GRAPH_FILE}: {error} Export or copy it again.") from error

    def run(self, output: str, batch: Any) -> np.ndarray:
        return self.model.run([output], {one.name: batch[one.name].numpy() for one in self.model.get_inputs()})[0]

    def logits(self, batch: Any) -> np.ndarray:
        return self.run("logits", batch)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        return self.run("embeddings", self.processor(texts))
