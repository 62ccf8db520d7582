"""A stock encoder folder with the files from which sentence-transformers learns its pooling."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, PreTrainedModel
from transformers.utils import cached_file

from .backbones import backbone_path, checkpoint_errors

POOLING_FILE = "1_Pooling/config.json"
POOLING_KEYS = {"cls": "pooling_mode_cls_token", "mean": "pooling_mode_mean_tokens", "max": "pooling_mode_max_tokens"}


def _stored(name: str, file: str) -> dict[str, Any]:
    with checkpoint_errors(name, file):
        quietly = {f"_raise_exceptions_for_{cause}": False for cause in ("missing_entries", "connection_errors")}
        path = cached_file(backbone_path(name), file, **quietly)
        return json.loads(Path(path).read_text("utf-8")) if path else {}


def stored_length(name: str) -> int | None:
    """The most tokens that the encoder `name` was meant to read, if it says."""
    return _stored(name, "sentence_bert_config.json").get("max_seq_length")


def stored_pooling(name: str) -> str | None:
    """The pooling that the encoder `name` was trained with, if it says."""
    stored = _stored(name, POOLING_FILE)
    return next(
        (mode for mode, key in POOLING_KEYS.items() if stored.get(key) or stored.get("pooling_mode") == mode), None
    )


def save_sentence_encoder(encoder: PreTrainedModel, processor: Any, pooling: str, folder: Path) -> None:
    stock = AutoModel.from_config(encoder.config)
    stock.load_state_dict(encoder.state_dict(), strict=False)
    # Pre-training has no pooler. The identity keeps `AutoModel` from drawing a random one at each load.
    for module in stock.pooler.modules() if getattr(stock, "pooler", None) else ():
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.eye_(module.weight)
    stock.save_pretrained(folder, save_original_format=False)
    processor.tokenizer.save_pretrained(folder)
    files = {
        "modules.json": [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for index, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
        ],
        "sentence_bert_config.json": {"max_seq_length": processor.max_length, "do_lower_case": False},
        POOLING_FILE: {
            "word_embedding_dimension": encoder.config.hidden_size,
            **{key: mode == pooling for mode, key in POOLING_KEYS.items()},
        },
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content, indent=2), "utf-8")
