"""Writing a whole model as ONNX, with all that is needed to run it, and checking it against PyTorch."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.encoders import embed
from modeling.unpadded import use_unpadded_layers
from pairlab.evaluation.records import FORMAT_VERSION, write_json, write_text
from pairlab.inference.errors import InferenceError, missing_extra
from pairlab.inference.exported import EXPORT_FILE, GRAPH_FILE
from pairlab.inference.members import Checkpoint
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)
Records = Sequence[Mapping[str, Any]]

TOLERANCE, INT8_LOSS = 1e-4, 0.005
TYPICAL_ROWS = 32  # from which int8 learns which channels stand out
LARGEST_FILE = 1.8e9  # protobuf holds 2 GB; larger weights go beside the graph
# No two dimensions of these batches are equal, so that the exporter takes none for another.
TRACED = (("a b c d e f g h", "a b c"), ("a", "a b"), ("a b", "a"))
CARD = """# {method} as ONNX

`model.onnx` is the whole model in {precision}. `export.json` has its inputs, classes, decision rule and parity check.
`pairlab.load` and `pairlab predict` take this folder. To run it with only onnxruntime and tokenizers, see pairlab's
docs/export.md.
"""


class Graph(nn.Module):
    """A model with plain tensors for inputs and outputs. Probabilities have the temperature applied."""

    def __init__(self, member: Checkpoint, inputs: Sequence[str]) -> None:
        super().__init__()
        self.model, self.member, self.inputs = member.model, member, inputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        batch = dict(zip(self.inputs, tensors, strict=True))
        if self.member.encoder_only:
            return (embed(self.model, batch["input_ids"], batch["attention_mask"], self.member.pooling),)
        logits = self.model(**batch).logits
        return (logits, F.softmax(logits / self.member.rule.temperature, -1)) if self.member.classes else (logits,)


def _write_graph(member: Checkpoint, texts: int, path: Path) -> dict[str, list[str]]:
    batch = dict(member.processor(*list(zip(*TRACED, strict=True))[: 1 if member.encoder_only else texts]))
    if member.encoder_only or member.model.config.model_type in ("pairlab-encoder", "pairlab-lfcn", "pairlab-crnn"):
        batch.pop("token_type_ids", None)
    outputs = ["embeddings"] if member.encoder_only else ["logits", "probabilities"][: 1 + bool(member.classes)]
    shapes = [
        {0: "batch", 1 if name.startswith("term_") else tensor.dim() - 1: f"{prefix}length"}
        for name, tensor in batch.items()
        for prefix in [next((one for one in ("bi_", "term_") if name.startswith(one)), "")]
    ]
    large = sum(tensor.nbytes for tensor in member.model.state_dict().values()) > LARGEST_FILE
    graph, tensors = Graph(member, list(batch)).eval(), tuple(batch.values())
    options: Any = {"input_names": list(batch), "output_names": outputs, "verbose": False}
    logging.disable(logging.WARNING)  # the exporter talks of packages and operators that are not used here
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            if member.model.config.model_type == "pairlab-crnn":  # only the older exporter knows packed sequences
                axes = dict(zip(batch, shapes, strict=True)) | {name: {0: "batch"} for name in outputs}
                torch.onnx.export(graph, tensors, path, dynamo=False, dynamic_axes=axes, **options)
            else:
                torch.onnx.export(graph, tensors, path, dynamic_shapes=(tuple(shapes),), external_data=large, **options)
    except torch.onnx.errors.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InferenceError(f"PyTorch cannot export the architecture of {member.name}: {cause}") from error
    finally:
        logging.disable(logging.NOTSET)
    return {"outputs": outputs}


def parity(original: Predictor, exported: Predictor, records: Records) -> dict[str, float]:
    """The largest difference in a probability or score; for classes also how often they agree, and their accuracies.

    Accuracy is that of the likeliest class, as in a run's results. Scores above 1 are compared relatively.
    """
    examples, found = [record["texts"] for record in records], {"rows": float(len(records))}
    both = [predictor.predict(examples) for predictor in (original, exported)]
    ours, theirs = (
        np.array([list(one.get("probabilities", {0: one["score"]}).values()) for one in side]) for side in both
    )
    found["largest_difference"] = float(np.abs(ours - theirs).max() / max(1.0, np.abs(ours).max()))
    if classes := original.classes:
        found["agreement"] = float(np.mean([a["prediction"] == b["prediction"] for a, b in zip(*both, strict=True)]))
        if labelled := [place for place, record in enumerate(records) if record["label"] in classes]:
            labels = [classes.index(records[place]["label"]) for place in labelled]
            for name, values in (("pytorch", ours), ("onnx", theirs)):
                found[f"{name}_accuracy"] = float(np.mean(values[labelled].argmax(1) == labels))
    return found


def _save_beside(member: Checkpoint, folder: Path) -> None:
    """Each tokenizer.json truncates and pads by itself, for those who have only the tokenizers library."""
    member.model.config.save_pretrained(folder)
    member.processor.save_pretrained(folder)
    for prefix, place in (("", folder), ("bi_", folder / "bi_tokenizer")):
        if (tokenizer := getattr(member.processor, f"{prefix}tokenizer", None)) and tokenizer.is_fast:
            backend = tokenizer.backend_tokenizer
            backend.enable_truncation(getattr(member.processor, f"{prefix}max_length"))
            backend.enable_padding(pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token)
            backend.save(str(place / "tokenizer.json"))


def export(original: Predictor, folder: Path, int8: bool, records: Records) -> dict[str, Any]:
    """Write `folder`, which appears only if the check on `records` passes. Returns the content of its export.json."""
    first, *others = original.members
    if others or not isinstance(first, Checkpoint):
        raise InferenceError(
            "Export takes one PyTorch model. For an ensemble, export each member and predict with all."
        )
    if not hasattr(first.processor, "tokenizer"):
        raise InferenceError(f"{first.name} counts words and has no network to export. It is fast as it is.")
    try:
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise missing_extra("Exporting", "onnx") from error
    member, texts = Checkpoint(first.name, "cpu", first.trust_remote_code, stock=True), len(records[0]["texts"])
    use_unpadded_layers(member.model)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name[:60]}.", dir=folder.parent) as scratch:
        (draft := Path(scratch, "export")).mkdir()
        logger.info("Exporting.")
        about: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "processor": type(member.processor).__name__,
            "texts_per_example": 1 if member.encoder_only else texts,
            **_write_graph(member, texts, draft / GRAPH_FILE),
            "classes": member.classes,
            "positive_label": member.positive,
            "decision_rule": asdict(member.rule),
            "int8": int8,
        }
        _save_beside(member, draft)
        write_json(draft / EXPORT_FILE, about)
        # With int8, this check is only of the graph, and need not take long.
        checked = parity(
            original, exported := Predictor(draft, "cpu", first.trust_remote_code), records[: 64 if int8 else None]
        )
        if not checked["largest_difference"] <= TOLERANCE:
            raise InferenceError(
                f"The ONNX graph of {first.name} differs from PyTorch by {checked['largest_difference']:.2g}, "
                f"more than {TOLERANCE}, so nothing was written. Use the run folder itself."
            )
        about |= {"inputs": {one.name: one.shape for one in exported.model.get_inputs()}, "parity": {"fp32": checked}}
        if int8:
            from pairlab.inference.quantization import quantize

            del exported
            typical = (original.validation() or records)[:TYPICAL_ROWS]
            batches = (member.processor(*zip(one["texts"][: about["texts_per_example"]])) for one in typical)
            quantize(draft / GRAPH_FILE, batches)
            checked = about["parity"]["int8"] = parity(
                original, Predictor(draft, "cpu", first.trust_remote_code), records
            )
            if (loss := checked.get("pytorch_accuracy", 0) - checked.get("onnx_accuracy", 0)) > INT8_LOSS:
                logger.warning(
                    f"int8 costs this model {100 * loss:.1f} points of accuracy. Consider leaving out --int8."
                )
        write_json(draft / EXPORT_FILE, about)
        card = CARD.format(method=member.model.config.model_type, precision="int8" if int8 else "float32")
        write_text(draft / "README.md", [card])
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    return about
