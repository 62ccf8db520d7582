"""The jobs in sentence-transformers, with its defaults but for the batch size and the length limit."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from recipes.speed.job import (
    BACKENDS,
    PAIR_LENGTH,
    PAIRS_PER_STEP,
    PRETRAINING_EPOCHS,
    TEXTS_PER_STEP,
    Job,
    Round,
    seconds,
)

CALIBRATION_TEXTS = 32  # as many as pairlab takes; the library's 300, each padded to 384 tokens, take minutes


def _by_length(job: Job, tokenizer: Any) -> Any:
    """Its Trainer ignores `group_by_length`, so it is given batches that are sorted outright."""
    from sentence_transformers.base.sampler import DefaultBatchSampler

    lengths = [len(tokenizer(*pair)["input_ids"]) for pair in job.pairs]
    order = sorted(range(len(lengths)), key=lengths.__getitem__)

    class Sorted(DefaultBatchSampler):
        def __iter__(self) -> Iterator[list[int]]:
            return (order[start : start + PAIRS_PER_STEP] for start in range(0, len(order), PAIRS_PER_STEP))

    return Sorted


def cross(job: Job, grouped: bool = False) -> Round:
    from datasets import Dataset
    from sentence_transformers.cross_encoder import CrossEncoderTrainer, CrossEncoderTrainingArguments

    def once() -> float:
        model = CrossEncoder(
            job.model, num_labels=2, max_length=PAIR_LENGTH, model_kwargs={"ignore_mismatched_sizes": True}
        )
        sampler = {"batch_sampler": _by_length(job, model.tokenizer)} if grouped else {}
        args = CrossEncoderTrainingArguments(job.scratch, **job.settings(PAIRS_PER_STEP, 1), **sampler)
        first, second = zip(*job.pairs, strict=True)
        data = Dataset.from_dict({"first": first, "second": second, "label": job.labels})
        return seconds(CrossEncoderTrainer(model, args, data).train)

    return once


def gist(job: Job) -> Round:
    """Without its anchor-anchor and positive-positive terms, it has as many negatives as pairlab."""
    from datasets import Dataset
    from sentence_transformers import SentenceTransformerTrainer, SentenceTransformerTrainingArguments
    from sentence_transformers.sentence_transformer.losses import GISTEmbedLoss

    def once() -> float:
        model, guide = (SentenceTransformer(name) for name in (job.model, job.second_model))
        model.max_seq_length = guide.max_seq_length = PAIR_LENGTH
        loss = GISTEmbedLoss(model, guide, contrast_anchors=False, contrast_positives=False)
        args = SentenceTransformerTrainingArguments(job.scratch, **job.settings(TEXTS_PER_STEP, PRETRAINING_EPOCHS))
        data = Dataset.from_list(
            [dict(zip(("anchor", "positive", "negative"), one, strict=True)) for one in job.triples]
        )
        return seconds(SentenceTransformerTrainer(model, args, data, loss=loss).train)

    return once


def _stock_copy(job: Job) -> str:
    """The run without pairlab's processor, so that `CrossEncoder` uses the tokenizer as it does by default."""
    folder = Path(tempfile.mkdtemp(dir=job.scratch))
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        shutil.copy(Path(job.model, name), folder)
    settings = json.loads(Path(job.model, "tokenizer_config.json").read_text("utf-8"))
    del settings["auto_map"], settings["processor_class"]
    settings.pop("extra_special_tokens", None)  # a list, where the backends' transformers 4 expects a dict
    if json.loads((folder / "config.json").read_text("utf-8")).get("type_vocab_size") == 0:
        # DeBERTa's graph has no input for token types, and OpenVINO's calibration stops if it is given them.
        settings["model_input_names"] = ["input_ids", "attention_mask"]
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)


def _quantize(model: Any, backend: str, job: Job, folder: Path) -> None:
    """Make the backend's int8 model by the library's own call. OpenVINO's calibrates on the job's texts."""
    from sentence_transformers import export_dynamic_quantized_onnx_model, export_static_quantized_openvino_model

    if backend == "onnx":
        processor = "avx512_vnni" if torch.backends.cpu.get_cpu_capability() == "AVX512" else "avx2"
        export_dynamic_quantized_onnx_model(model, processor, str(folder), file_suffix="int8")
        return
    from optimum.intel import OVQuantizationConfig

    data = Path(tempfile.mkdtemp(dir=job.scratch))
    (data / "train.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in job.texts))
    settings = OVQuantizationConfig(num_samples=CALIBRATION_TEXTS)
    export_static_quantized_openvino_model(
        model, settings, str(folder), str(data), "default", "train", "text", file_suffix="int8"
    )


def _load(kind: Any, name: str, backend: str, job: Job) -> Any:
    """Load a `CrossEncoder` or a `SentenceTransformer` in torch, or converted once for one of the `BACKENDS`."""
    if backend == "torch":
        return kind(name)
    if backend == "float16":
        return kind(name, model_kwargs={"dtype": torch.float16})
    runtime, _, int8 = backend.partition(" ")
    folder = Path(job.backend_dir or job.scratch, f"{Path(job.model).name}-{runtime}")
    file = folder / runtime / BACKENDS[backend]
    if not folder.is_dir():
        kind(name, backend=runtime).save_pretrained(str(folder))
    if int8 and not file.is_file():
        _quantize(kind(str(folder), backend=runtime), runtime, job, folder)
    options: dict[str, Any] = {"file_name": f"{runtime}/{file.name}"}
    if runtime == "openvino":
        options["ov_config"] = {"INFERENCE_NUM_THREADS": str(torch.get_num_threads())}
    return kind(str(folder), backend=runtime, model_kwargs=options)


def predict(job: Job, backend: str = "torch") -> Round:
    model = _load(CrossEncoder, _stock_copy(job), backend, job)
    model.predict(job.pairs[:32])
    return partial(job.answering, partial(model.predict, job.pairs, apply_softmax=True))


def embed(job: Job, backend: str = "torch") -> Round:
    model = _load(SentenceTransformer, job.model, backend, job)
    model.encode(job.texts[:32])
    return partial(job.answering, partial(model.encode, job.texts))


CONTENDERS = {
    "CrossEncoderTrainer": cross,
    "CrossEncoderTrainer, grouped": partial(cross, grouped=True),
    "GISTEmbedLoss": gist,
    "CrossEncoder.predict": predict,
    **{f"CrossEncoder.predict, {name}": partial(predict, backend=name) for name in ("float16", *BACKENDS)},
    "SentenceTransformer.encode": embed,
    **{f"SentenceTransformer.encode, {name}": partial(embed, backend=name) for name in ("float16", *BACKENDS)},
}
