"""The files of a run folder that reports read: run.json, results and predictions."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

RUN_FILE = "run.json"
STARTED_FILE = "run_started.json"
RESULTS_FILE = "all_results.json"
LOG_FILE = "training_log.json"
FORMAT_VERSION = 1  # of a run folder; a checkpoint's config has its own
# Flags that cannot change the result, by prefix. Data is compared by its fingerprint, not by its path.
FREE_FLAGS = (
    *("output_dir", "resume_from", "keep_checkpoints", "checkpoint_minutes", "save_s", "save_total", "save_on_"),
    *("log", "disable_tqdm", "report_to", "run_name", "project", "trackio", "push_to_hub", "hub_", "skip_memory"),
    *("per_device_eval", "eval_accumulation", "dataloader_num", "dataloader_p", "local_rank", "ddp_timeout"),
    *("activation_checkpointing", "gradient_checkpointing", "torch_empty_cache", "trust_remote_code", "guide_cache"),
    *("data_dir", "train_file", "validation_file", "test_file", "corpus_files", "intermediate_dir", "do_"),
    *("encoding", "sheet", "column_names", "check_data", "teacher_cache"),
)


def label_names(config: Any) -> list[str] | None:
    """A model's classes in the order of its outputs; None if it gives a score."""
    return None if config.num_labels == 1 else [config.id2label[index] for index in range(config.num_labels)]


def decode(logits: np.ndarray, names: Sequence[str] | None) -> list[dict[str, Any]]:
    if names is None:
        return [{"prediction": float(score)} for score in logits[:, 0]]
    return [
        {"prediction": names[row.argmax()], "probabilities": dict(zip(names, row.tolist(), strict=True))}
        for row in softmax(logits.astype(np.float64), axis=-1)
    ]


def prediction_records(
    rows: Sequence[Mapping[str, Any]], logits: np.ndarray, names: Sequence[str] | None
) -> list[dict[str, Any]]:
    return [
        {"id": row["id"], "texts": list(row["texts"]), "label": row["label"], **answer}
        for row, answer in zip(rows, decode(logits, names), strict=True)
    ]


def write_text(path: Path, parts: Iterable[str]) -> None:
    """Write a file so that it appears whole or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, content: Any) -> None:
    write_text(path, [json.dumps(_without_nan(content), indent=2, ensure_ascii=False), "\n"])


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_predictions(folder: Path, split: str, records: Iterable[Mapping[str, Any]]) -> None:
    # Some readers also split lines at these three characters.
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    lines = (json.dumps(record, ensure_ascii=False).translate(breaks) + "\n" for record in records)
    write_text(folder / f"predictions_{split}.jsonl", lines)


def read_predictions(folder: Path, split: str) -> list[dict[str, Any]]:
    with (folder / f"predictions_{split}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
