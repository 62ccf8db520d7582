"""Write a whole model as ONNX, with all that is needed to run it, and check it against PyTorch."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import data_utils
from data_utils.atomic import write_text
from data_utils.inputs import InputArguments
from data_utils.rows import has_all_texts
from modeling.activations import build_activation
from modeling.encoders import embed
from modeling.unpadded import UnpaddedDebertaLayers, use_unpadded_layers
from pairlab.inference.arguments import ExportArguments
from pairlab.inference.checkpoint import Checkpoint
from pairlab.inference.errors import InferenceError, missing_extra
from pairlab.inference.exported import EXPORT_FILE, GRAPH_FILE
from pairlab.inference.predictor import Predictor
from pairlab.inference.stored_models import ModelInput, model_input
from pairlab.markdown import markdown_table
from pairlab.runs.files import FORMAT_VERSION, read_json, read_predictions, write_json
from pairlab.runs.local_paths import is_config, without_origins

logger = logging.getLogger(__name__)
Records = Sequence[Mapping[str, Any]]

TOLERANCE = 1e-4  # the largest difference from PyTorch that a float32 graph may have
INT8_LOSS = 0.005  # a greater loss of accuracy is worth a warning
QUICK_CHECK_ROWS = 64  # for the float32 graph, when it is only a step towards int8
TYPICAL_ROWS = 32  # on which quantization finds the channels with outliers
LARGEST_FILE = 2e8  # bytes. Larger weights get a file of their own, which onnxruntime maps and need not read whole.
FURTHER_TOKENIZERS = ("bi_", "second_")  # what their inputs and their names in a processor begin with
# No two dimensions of the traced batch are equal, so that the exporter takes none for another.
TRACED = (("a b c d e f g h", "a b c"), ("a", "a b"), ("a b", "a"))
CARD = """# {method} as ONNX

`model.onnx` is the whole model in {precision}; a large one keeps its weights beside it, in `model.onnx.data`.
`export.json` has its inputs, classes, decision rule and parity check.
`pairlab.load` and `pairlab predict` take this folder. To run it with only onnxruntime and tokenizers, see pairlab's
docs/export.md.
"""


def rows_to_check(args: ExportArguments, source: InputArguments) -> list[dict[str, Any]]:
    """Read the rows for the parity check: from the input file, else from the run, else from the shipped samples."""
    name = str(args.model_name_or_path)
    reads = model_input([name], args.trust_remote_code)
    if not source.input_file:
        folder = Path(name).expanduser()
        for split in ("test", "validation"):
            if (folder / f"predictions_{split}.jsonl").is_file():
                logger.info(f"Checking on the run's {split} rows.")
                records = [record for record in read_predictions(folder, split) if has_all_texts(record["texts"])]
                return records[: args.max_checked_rows]
        logger.warning("Checking on the shipped samples. For a check on your own texts, give --input_file.")
        sample = "reviews_en.csv" if reads.texts == 1 else "pairs_test.csv"
        source = replace(source, input_file=str(files(data_utils) / "samples" / sample), text_columns=None)
        reads = ModelInput(reads.texts)

    examples = filter(has_all_texts, (texts for _, texts in reads.open(source)[1]))
    records = [{"texts": texts, "label": None} for texts in islice(examples, args.max_checked_rows)]
    if not records:
        raise InferenceError(f"{source.input_file} has no rows to check on.")
    return records


class Graph(nn.Module):
    """Wraps a model so that it takes and returns plain tensors. Probabilities have the temperature applied."""

    def __init__(self, member: Checkpoint, inputs: Sequence[str]) -> None:
        super().__init__()
        self.model = member.model
        self.member = member
        self.inputs = inputs
        self.activation = build_activation(member.activation)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        batch = dict(zip(self.inputs, tensors, strict=True))
        if self.member.encoder_only:
            return (embed(self.model, batch["input_ids"], batch["attention_mask"], self.member.pooling),)
        output = self.model(**batch)
        logits = output.logits
        if self.member.score_range:  # a stock model does not clip by itself
            logits = logits.clamp(*self.member.score_range)
        if self.member.activation == "Identity":
            return (logits,)
        values = self.activation(logits / self.member.rule.temperature)
        return (logits, values, output.familiarity) if self.member.marks_unfamiliar else (logits, values)


def _output_names(member: Checkpoint) -> list[str]:
    if member.encoder_only:
        return ["embeddings"]
    if member.marks_unfamiliar:
        return ["logits", "probabilities", "familiarity"]
    if member.classes:
        return ["logits", "probabilities"]
    if member.activation != "Identity":
        return ["logits", "scores"]
    return ["logits"]


def _dynamic_axes(name: str, tensor: Tensor, in_chunks: bool) -> dict[int, str]:
    """Name the axes of an input whose size varies. Inputs from different tokenizers have different lengths."""
    if name.startswith("term_"):
        return {0: "batch", 1: "term_length"}
    prefix = next((prefix for prefix in FURTHER_TOKENIZERS if name.startswith(prefix)), "")
    axes = {0: "batch", tensor.dim() - 1: f"{prefix}length"}
    return axes | {1: f"{prefix}chunks"} if in_chunks else axes


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide the exporter's messages, which are about packages and operators that are not used here."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


@torch.no_grad()
def _project_positions(graph: Graph, inputs: Sequence[Tensor]) -> None:
    """Let DeBERTa project its relative positions now and keep them, so that they are exported as constants."""
    for module in graph.modules():
        if isinstance(module, UnpaddedDebertaLayers):
            module.kept_positions = {}
    graph(*inputs)


def _write_graph(member: Checkpoint, texts: int, path: Path) -> None:
    columns: list[tuple[str, ...]] = list(zip(*TRACED, strict=True))
    in_chunks = getattr(member.processor, "chunks", 1) > 1
    if in_chunks:  # an axis of size 1 would be taken as fixed
        columns = [(*columns[0], "a " * member.processor.max_length)]
    batch = dict(member.processor(*columns[:texts]))
    if member.encoder_only or not getattr(member.model, "reads_token_types", True):
        batch.pop("token_type_ids", None)
    axes = {name: _dynamic_axes(name, tensor, in_chunks) for name, tensor in batch.items()}
    outputs = _output_names(member)

    options: dict[str, Any] = {"input_names": list(batch), "output_names": outputs, "verbose": False}
    if getattr(member.model, "packs_sequences", False):  # only the TorchScript exporter supports that
        options["dynamo"] = False
        options["dynamic_axes"] = axes | {name: {0: "batch"} for name in outputs}
    else:
        options["dynamo"] = True
        options["dynamic_shapes"] = (tuple(axes.values()),)
        options["external_data"] = sum(tensor.nbytes for tensor in member.model.state_dict().values()) > LARGEST_FILE
    graph = Graph(member, list(batch)).eval()
    _project_positions(graph, tuple(batch.values()))
    try:
        with torch.no_grad(), _quiet_exporter():
            torch.onnx.export(graph, tuple(batch.values()), path, **options)
    except torch.onnx.errors.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InferenceError(f"PyTorch cannot export the architecture of {member.name}: {cause}") from error
    _drop_debugging_notes(path)


def _drop_debugging_notes(path: Path) -> None:
    """Remove what the exporter notes on each node, since its stack traces hold paths of this machine."""
    import onnx_ir
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    model = onnx_ir.load(path)  # weights in a file of their own stay there
    ClearMetadataAndDocStringPass()(model)
    onnx_ir.save(model, path)


def _as_array(answers: Records) -> np.ndarray:
    if "probabilities" in answers[0]:
        return np.array([list(answer["probabilities"].values()) for answer in answers])
    return np.array([answer["score"] for answer in answers])


def parity(original: Predictor, exported: Predictor, records: Records) -> dict[str, float]:
    """Compare an exported model with the original on some records.

    Returns:
        The number of `rows`, and the `largest_difference` in a probability or score, which is relative for scores above
        1. For classes also the `agreement` of the predictions and, with labels, the accuracy of each side's likeliest
        class, as in a run's results.
    """
    examples = [record["texts"] for record in records]
    expected = original.predict(examples)
    actual = exported.predict(examples)
    expected_values = _as_array(expected)
    actual_values = _as_array(actual)
    difference = np.abs(expected_values - actual_values).max() / max(1.0, np.abs(expected_values).max())
    results = {"rows": float(len(records)), "largest_difference": float(difference)}
    classes = original.classes
    if not classes:
        return results

    agrees = [ours["prediction"] == theirs["prediction"] for ours, theirs in zip(expected, actual, strict=True)]
    results["agreement"] = float(np.mean(agrees))
    labelled = [row for row, record in enumerate(records) if record["label"] in classes]
    if labelled and not original.tags:
        labels = [classes.index(records[row]["label"]) for row in labelled]
        results["pytorch_accuracy"] = float(np.mean(expected_values[labelled].argmax(1) == labels))
        results["onnx_accuracy"] = float(np.mean(actual_values[labelled].argmax(1) == labels))
    return results


def _save_config_and_processor(member: Checkpoint, folder: Path) -> None:
    """Save them so that each tokenizer.json truncates and pads by itself, for users without transformers."""
    member.model.config.save_pretrained(folder)
    member.processor.save_pretrained(folder)
    for prefix in ("", *FURTHER_TOKENIZERS):
        tokenizer_folder = folder / f"{prefix}tokenizer" if prefix else folder
        tokenizer = getattr(member.processor, f"{prefix}tokenizer", None)
        if tokenizer and tokenizer.is_fast:
            backend = tokenizer.backend_tokenizer
            backend.enable_truncation(getattr(member.processor, f"{prefix}max_length"))
            backend.enable_padding(pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token)
            backend.save(str(tokenizer_folder / "tokenizer.json"))
    for path in filter(is_config, list(folder.rglob("*.json"))):
        write_json(path, without_origins(read_json(path)))


def _exportable_copy(original: Predictor) -> Checkpoint:
    """Load the model again, on the CPU and without the sentence cache, or refuse it."""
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
    member = Checkpoint(first.name, "cpu", first.trust_remote_code, stock=True)
    member.use_prompt(first.prompt)
    use_unpadded_layers(member.model)
    return member


def _write_float32(original: Predictor, member: Checkpoint, folder: Path, records: Records) -> dict[str, Any]:
    """Write the graph and its files, and check it. Returns the content for export.json."""
    texts = 1 if member.encoder_only else len(records[0]["texts"])
    _write_graph(member, texts, folder / GRAPH_FILE)
    _save_config_and_processor(member, folder)
    about: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "processor": type(member.processor).__name__,
        "texts_per_example": texts,
        "outputs": _output_names(member),
        "activation": member.activation,
        "classes": member.classes,
        "positive_label": member.positive,
        "decision_rule": member.rule.as_json(),
        "int8": False,
    }
    write_json(folder / EXPORT_FILE, about)  # loading needs it

    exported = Predictor(folder, "cpu", member.trust_remote_code)
    results = parity(original, exported, records)
    if not results["largest_difference"] <= TOLERANCE:  # also for NaN
        raise InferenceError(
            f"The ONNX graph of {member.name} differs from PyTorch by {results['largest_difference']:.2g}, "
            f"more than {TOLERANCE}, so nothing was written. Use the run folder itself."
        )
    about["inputs"] = {node.name: node.shape for node in exported.model.get_inputs()}
    about["parity"] = {"fp32": results}
    return about


def _convert_to_int8(
    original: Predictor, member: Checkpoint, folder: Path, records: Records, texts: int
) -> dict[str, float]:
    """Quantize the graph in `folder`, and return its parity check."""
    from pairlab.inference.quantization import quantize

    batches = []
    for record in (original.validation() or records)[:TYPICAL_ROWS]:
        columns = [[text] for text in record["texts"][:texts]]
        batches.append(member.processor(*columns))
    quantize(folder / GRAPH_FILE, batches)

    results = parity(original, Predictor(folder, "cpu", member.trust_remote_code), records)
    loss = results.get("pytorch_accuracy", 0) - results.get("onnx_accuracy", 0)
    if loss > INT8_LOSS:
        logger.warning(f"int8 costs this model {100 * loss:.1f} points of accuracy. Consider leaving out --int8.")
    return results


def check_output_folder(folder: Path) -> None:
    """Refuse a folder that is not new or empty."""
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InferenceError(f"{folder} exists, and is never overwritten. Delete it, or name a new --output_dir.")


def export(original: Predictor, folder: Path, int8: bool, records: Records) -> dict[str, Any]:
    """Write a model as an ONNX folder, which appears only if the graph agrees with PyTorch.

        records = [{"texts": ["The shop opens at nine.", "It opens at 9 am."], "label": None}]
        export(pairlab.load("out/mrpc", "cpu"), Path("out/mrpc-onnx"), int8=False, records=records)

    Args:
        original: One PyTorch model.
        folder: A new or empty folder.
        int8: Store the weights in 8 bits.
        records: The rows to compare the two on, each with `texts` and a `label`, which may be None.

    Returns:
        The content of the folder's export.json.
    """
    member = _exportable_copy(original)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name[:60]}.", dir=folder.parent) as scratch:
        draft = Path(scratch, "export")
        draft.mkdir()
        logger.info("Exporting.")
        if int8:
            about = _write_float32(original, member, draft, records[:QUICK_CHECK_ROWS])
            about["parity"]["int8"] = _convert_to_int8(original, member, draft, records, about["texts_per_example"])
            about["int8"] = True
        else:
            about = _write_float32(original, member, draft, records)
        write_json(draft / EXPORT_FILE, about)
        card = CARD.format(method=member.model.config.model_type, precision="int8" if int8 else "float32")
        write_text(draft / "README.md", [card])
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    return about


def parity_table(about: Mapping[str, Any]) -> str:
    """Format the parity checks of an export.json as a Markdown table."""
    names = list(about["parity"]["fp32"])
    for results in about["parity"].values():
        names += [name for name in results if name not in names]
    rows = [["against PyTorch", *(name.replace("_", " ") for name in names)]]
    for precision, results in about["parity"].items():
        rows.append([precision, *(f"{results.get(name, np.nan):.4g}" for name in names)])
    return markdown_table(rows)


def graph_megabytes(folder: Path) -> float:
    """Return the size of an exported graph with its weights."""
    return sum(path.stat().st_size for path in folder.glob(f"{GRAPH_FILE}*")) / 1e6
