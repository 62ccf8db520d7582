"""The README.md of a run folder."""

from collections.abc import Mapping
from typing import Any

from pairlab.evaluation.summary import markdown_table, results_tables

SHOWN_FLAGS = (
    *("model_name_or_path", "bi_model_name_or_path", "guide_model_name_or_path", "num_layers", "intermediate_tasks"),
    *("learning_rate", "per_device_train_batch_size", "num_train_epochs", "use_peft", "teacher", "seed"),
)
PIPELINE_USAGE = """from transformers import pipeline

classify = pipeline("text-classification", model="path/to/this/folder", trust_remote_code=True)
classify({example})"""
ENCODER_USAGE = """from sentence_transformers import SentenceTransformer

SentenceTransformer("path/to/this/folder/encoder").encode(["a text"])"""


def model_card(record: Mapping[str, Any], results: Mapping[str, Any]) -> str:
    arguments = record["arguments"]
    if "objective" in arguments:
        tag, usage = "feature-extraction", ENCODER_USAGE
    else:
        pair = '{"text": "one text", "text_pair": "another"}'
        tag = "text-classification"
        usage = PIPELINE_USAGE.format(example=pair if "bi_model_name_or_path" in arguments else '"a text"')
    facts = [[name, str(arguments[name])] for name in SHOWN_FLAGS if arguments.get(name) not in (None, False)]
    for split, about in record["data"].items():
        official = about.get("official_size", True) and not about.get("sampled")
        facts.append([f"{split} rows", f"{about['rows']}{'' if official else ' (a sample or stand-in)'}"])
    return f"""---
library_name: transformers
pipeline_tag: {tag}
tags: [pairlab, {record["method"]}]
---

# {record["method"]} on {record["task"] or "custom data"}

Made with pairlab {record["versions"]["pairlab"]} on {record["hardware"]}. `run.json` has every setting.

```python
{usage}
```

## Training

{markdown_table([["setting", "value"], *facts])}

## Results

{results_tables(results) or "No labelled rows were evaluated."}
"""
