"""The jobs in pairlab, through its scripts; and CROBI as the paper pads it, on the stock Trainer."""

import json
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from transformers import Trainer, TrainingArguments

import pairlab
import run_contrastive_pretrain
import run_glue_pairs
from data_utils.collators import LabelCollator
from pairlab.inference.batching import MANY_TEXTS
from pairlab.runtime import tune_process
from pairlab.tasks.pairs.arguments import PairModelArguments
from pairlab.tasks.pairs.methods import CROBI
from pairlab.tasks.pretraining import steps
from pairlab.training import trainer
from pairlab.training.heads import Targets
from recipes.speed.job import PAIRS_PER_STEP, PRETRAINING_EPOCHS, TEXTS_PER_STEP, Job, Round, seconds

TIMED = (
    (trainer.PairlabTrainer, "train"),
    (trainer, "token_counts"),
    (steps, "token_counts"),
    (run_contrastive_pretrain, "load_guide"),
)


def _script_seconds(script: ModuleType, job: Job, rows: list[dict[str, Any]], flags: dict[str, Any]) -> float:
    """Training, measuring the rows' lengths, and loading and running the guide. Its cache starts empty."""
    spans = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            results = []
            spans.append(seconds(lambda: results.append(function(*args, **kwargs))))
            return results[0]

        return call

    with tempfile.TemporaryDirectory(dir=job.scratch) as folder, ExitStack() as patches:
        for module, name in TIMED:
            patches.enter_context(patch.object(module, name, timed(getattr(module, name))))
        (file := Path(folder, "train.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
        flags = flags | {"model_name_or_path": job.model, "train_file": file, "output_dir": Path(folder, "run")}
        flags |= {"guide_cache_dir": folder} if "guide_model_name_or_path" in flags else {}
        script.main([word for name, value in flags.items() for word in (f"--{name}", str(value))])
    return sum(spans)


def train_pairs(job: Job, method: str) -> Round:
    tune_process()
    rows = [{"text1": a, "text2": b, "label": label} for (a, b), label in zip(job.pairs, job.labels, strict=True)]
    flags = job.settings(PAIRS_PER_STEP, 1) | {"model": method, "validation_fraction": 0}
    flags |= {"bi_model_name_or_path": job.second_model} if method == "crobi" else {}
    return partial(_script_seconds, run_glue_pairs, job, rows, flags)


def pretrain(job: Job) -> Round:
    tune_process()
    flags = job.settings(TEXTS_PER_STEP, PRETRAINING_EPOCHS)
    flags |= {"guide_model_name_or_path": job.second_model, "hard_negatives": 0, "corpus_negatives": 1}
    return partial(_script_seconds, run_contrastive_pretrain, job, [{"text": one[0]} for one in job.triples], flags)


def fixed_padding(job: Job) -> Round:
    def once() -> float:
        model_args = PairModelArguments(model_name_or_path=job.model, bi_model_name_or_path=job.second_model)
        model, processor = CROBI.build(CROBI, model_args, Targets(["0", "1"]).settings)
        args = TrainingArguments(job.scratch, remove_unused_columns=False, **job.settings(PAIRS_PER_STEP, 1))
        rows: Any = [{"texts": pair, "label": label} for pair, label in zip(job.pairs, job.labels, strict=True)]
        return seconds(Trainer(model, args, LabelCollator(partial(processor, padding="max_length"), int), rows).train)

    return once


def predict(job: Job, folder: str = "{model}", dtype: str = "auto") -> Round:
    tune_process()
    model = pairlab.load(folder.format(model=job.model, second_model=job.second_model), dtype=dtype)

    def probabilities() -> list[list[float]]:
        return [list(answer["probabilities"].values()) for answer in model.predict(job.pairs, plain=True)]

    def once() -> float:
        for cache in (cache for member in model.members for cache in getattr(member, "caches", ())):
            cache.known, cache.size = type(cache.known)(), 0
        return job.answering(probabilities)

    model.predict(job.pairs[:32])
    return once


def embed(job: Job, dtype: str = "auto") -> Round:
    tune_process()
    model = pairlab.load(job.model, dtype=dtype)
    model.embed(job.texts[:MANY_TEXTS])
    return partial(job.answering, partial(model.embed, job.texts))


CONTENDERS = {
    "pairlab cross": partial(train_pairs, method="cross"),
    "pairlab crobi": partial(train_pairs, method="crobi"),
    "fixed padding": fixed_padding,
    "pairlab weighted": pretrain,
    "pairlab": predict,
    "pairlab, ONNX": partial(predict, folder="{model}-onnx"),
    "pairlab, int8": partial(predict, folder="{model}-int8"),
    "pairlab --dtype float32": partial(predict, dtype="float32"),
    "pairlab --dtype half": partial(predict, dtype="half"),
    "pairlab --dtype int8": partial(predict, dtype="int8"),
    "pairlab embed": embed,
    "pairlab embed --dtype float32": partial(embed, dtype="float32"),
    "teacher": partial(predict, folder="{second_model}"),
}
