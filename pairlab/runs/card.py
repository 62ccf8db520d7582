"""Write the model card of a run folder."""

import math
from collections.abc import Mapping
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from pairlab.markdown import markdown_table
from pairlab.runs.files import is_hub_name, read_record
from pairlab.runs.local_paths import hide_paths
from pairlab.runs.stand_ins import stand_in_splits
from pairlab.runs.summary import METRICS, PREFIXES, results_tables

Record = Mapping[str, Any]

SHOWN_FLAGS = (
    "model_name_or_path",
    "bi_model_name_or_path",
    "second_model_name_or_path",
    "guide_model_name_or_path",
    "num_layers",
    "intermediate_tasks",
    "teacher",
    "seed",
)
TRAINING_FLAGS = ("learning_rate", "per_device_train_batch_size", "use_peft")
TEMPLATE = """---
{{ card_data }}
---

# {{ title }}

Made with pairlab {{ version }} on {{ hardware }}. `run.json` has every setting.

```python
{{ usage }}
```

## Training

{{ settings }}

## Results

{{ results or "No labelled rows were evaluated." }}

"""
PIPELINE_USAGE = """from transformers import pipeline

classify = pipeline("text-classification", model="path/to/this/folder", trust_remote_code=True)
classify({example})"""
ENCODER_USAGE = """from sentence_transformers import SentenceTransformer

SentenceTransformer("path/to/this/folder/encoder").encode(["a text"])"""


def _base_models(record: Record, visited: tuple[str, ...] = ()) -> list[str]:
    """List the Hub models that a run's weights come from, also by way of earlier runs. The Hub refuses local paths."""
    found = []
    for flag in ("model_name_or_path", "bi_model_name_or_path", "second_model_name_or_path"):
        name = record["arguments"].get(flag)
        if not name or name in visited:
            continue
        parent = read_record(name)
        if parent:
            found += _base_models(parent, (*visited, name))
        elif is_hub_name(name):
            found.append(name)
    return list(dict.fromkeys(found))


def _eval_results(record: Record, results: Mapping[str, Any], task_type: str) -> list[EvalResult]:
    found = []
    for split, prefix in PREFIXES.items():
        for metric in METRICS:
            value = results.get(f"{prefix}_{metric}")
            if value is None or math.isnan(value):
                continue
            result = EvalResult(
                task_type=task_type,
                dataset_type=record["task"] or "custom",
                dataset_name=record["task"] or "custom data",
                dataset_split=split,
                metric_type=metric,
                metric_value=float(value),
            )
            found.append(result)
    return found


def _pipeline_and_usage(arguments: Record) -> tuple[str, str]:
    if "objective" in arguments:
        return "feature-extraction", ENCODER_USAGE
    example = '"a text"'
    if "bi_model_name_or_path" in arguments:
        example = '{"text": "one text", "text_pair": "another"}'
    return "text-classification", PIPELINE_USAGE.format(example=example)


def _training_length(arguments: Record, results: Mapping[str, Any]) -> list[list[str]]:
    """List how long the run trained. The flags alone do not tell: a limit on steps or on patience overrides epochs."""
    rows = []
    if arguments.get("max_steps", -1) <= 0 and not arguments.get("early_stopping_patience"):
        rows.append(["num_train_epochs", str(arguments["num_train_epochs"])])
    rows.append(["steps taken", str(results["train_steps"])])
    if results.get("kept_step", results["train_steps"]) != results["train_steps"]:
        rows.append(["weights from step", str(results["kept_step"])])
    return rows


def _settings_table(record: Record, results: Mapping[str, Any], stand_ins: list[str]) -> str:
    took_steps = bool(results.get("train_steps"))
    rows = [["setting", "value"]]
    for name in SHOWN_FLAGS + TRAINING_FLAGS if took_steps else SHOWN_FLAGS:
        value = record["arguments"].get(name)
        if value is not None and value is not False:
            rows.append([name, " ".join(value) if isinstance(value, list) else str(value)])
    if took_steps:
        rows += _training_length(record["arguments"], results)
    for split, about in record["data"].items():
        size = str(about["rows"])
        if split in stand_ins:
            size += " (a sample or stand-in)"
        rows.append([f"{split} rows", size])
    return markdown_table(rows)


def model_card(record: Record, results: Mapping[str, Any]) -> str:
    """Return the text of a run's README.md, with its base models and metrics in the metadata that the Hub reads.

    Args:
        record: The content of run.json.
        results: The content of all_results.json.
    """
    base_models = _base_models(record)
    stand_ins = stand_in_splits(record)
    record, _ = hide_paths(dict(record))
    title = f"{record['method']} on {record['task'] or 'custom data'}"
    pipeline_tag, usage = _pipeline_and_usage(record["arguments"])
    eval_results = _eval_results(record, results, pipeline_tag)
    metadata = ModelCardData(
        model_name=title,
        library_name="transformers",
        pipeline_tag=pipeline_tag,
        tags=["pairlab", record["method"]],
        base_model=base_models or None,
        metrics=sorted({result.metric_type for result in eval_results}) or None,
        eval_results=eval_results or None,
    )
    card = ModelCard.from_template(
        metadata,
        template_str=TEMPLATE,
        title=title,
        version=record["versions"]["pairlab"],
        hardware=record["hardware"],
        usage=usage,
        settings=_settings_table(record, results, stand_ins),
        results=results_tables(results),
    )
    return str(card)
