"""Train every method that takes a backbone on each tiny backbone, and reload the runs in one new process.

`python -m tests.scripts.backbone_matrix` writes the outcome into docs/backbones.md.
"""

import re
import shutil
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from transformers import Trainer

import pairlab
from pairlab.runs.files import read_predictions, write_json
from tests.helpers import ROOT, python, read_json, run, write_csv
from tests.modeling.tiny_backbones import BACKBONES, save_backbone

PAGE = ROOT / "docs/backbones.md"
TABLE = re.compile(r"^\| backbone \|.*\n(?:\|.*\n)+", re.M)
TOO_LONG = "The shop opens at nine. " * 8
TEXTS = [TOO_LONG, "Prices rose.", "It rains.", "We left.", "Good food!", "No, thanks.", "Who came?", "Late again."]
TEST_TEXTS = [TOO_LONG, "", "It opens.", "Prices fell in May."]
QUICK = {"eval_strategy": "no", "save_strategy": "no", "max_seq_length": 64, "trust_remote_code": True}
# The script, the data, and the flags. `cross` learns scores, since the heads of some stock classifiers have no bias.
METHODS = {
    "crobi": ("glue_pairs", "pairs", {"model": "crobi", "bi_model_name_or_path": ..., "bi_max_seq_length": 64}),
    "cross": ("glue_pairs", "scores", {"model": "cross", "problem_type": "regression"}),
    "bi": ("glue_pairs", "pairs", {"model": "bi"}),
    "encoder": ("classification", "texts", {"model": "encoder"}),
    "lfcn": ("classification", "texts", {"model": "lfcn"}),
    "fewshot": ("classification", "texts", {"model": "fewshot"}),
    "regressor": ("str", "scores", {"model": "regressor"}),
    "metric_mlp": ("str", "scores", {"model": "metric_mlp"}),
    "stack": ("str", "scores", {"model": "stack", "bi_model_name_or_path": ...}),
    "weighted": ("contrastive_pretrain", "texts", {"guide_model_name_or_path": ..., "augmentations": "none"}),
    "simcse": ("contrastive_pretrain", "texts", {"objective": "simcse"}),
    "tsdae": ("contrastive_pretrain", "texts", {"objective": "tsdae"}),
}


@dataclass
class Cell:
    """What became of one backbone under one method. `reloaded` has the new process's answers by batch size."""

    refusal: str | None = None
    crash: str | None = None
    expected: list | None = None
    reloaded: dict | None = None

    def check(self):
        assert self.crash is None, self.crash
        if self.refusal is not None:
            return
        assert isinstance(self.reloaded, dict), self.reloaded
        assert np.isfinite(self.expected).all() and np.ptp(self.expected, axis=0).max() > 0
        for answers in self.reloaded.values():
            np.testing.assert_allclose(answers, self.expected, atol=2e-5, rtol=1e-5)


def _write_data(folder):
    files = {}
    for split, texts in (("train", TEXTS), ("test", TEST_TEXTS)):
        tables = {
            "texts": [("text", "label")],
            "pairs": [("sentence1", "sentence2", "label")],
            "scores": [("sentence1", "sentence2", "score")],
        }
        for number, text in enumerate(texts):
            label, other = ("yes", "no")[number % 2], texts[number // 2 * 3 % len(texts)] if text else ""
            tables["texts"].append((text, label))
            tables["pairs"].append((text, other, label))
            tables["scores"].append((text, other, 4.1 + number / 4))
        for kind, rows in tables.items():
            files[kind, split] = write_csv(folder / f"{kind}_{split}.csv", rows)
    return files


def _train(method, backbone, files, folder):
    """Train one cell. Returns it, and the inputs for which it expects answers."""
    script, data, own = METHODS[method]
    flags = QUICK | {"model_name_or_path": backbone, "train_file": files[data, "train"]}
    flags |= {name: backbone if value is ... else value for name, value in own.items()}
    if method == "weighted":
        flags["guide_cache_dir"] = folder.parent / "guides"
    if method == "fewshot":
        flags["vector_cache_dir"] = folder.parent / "vectors"
    if script != "contrastive_pretrain":
        flags |= {"test_file": files[data, "test"], "validation_file": files[data, "train"]}
    with mock.patch.object(Trainer, "train", autospec=True, side_effect=Trainer.train) as training:
        try:
            run(script, folder, **flags)
        except Exception as error:
            if getattr(error, "pairlab_status", None) == 2 and not training.called:
                return Cell(refusal=str(error)), None
            return Cell(crash=traceback.format_exc()), None
    if script == "contrastive_pretrain":
        model = pairlab.load(folder, "cpu", trust_remote_code=True, fast_path=False)
        return Cell(expected=model.embed(TEST_TEXTS).tolist()), TEST_TEXTS
    records = read_predictions(folder, "test")
    expected = [list(record.get("probabilities", {}).values()) or [record["prediction"]] for record in records]
    return Cell(expected=expected), [record["texts"] for record in records]


def run_matrix(folder):
    """Return the `Cell` of each backbone and method. The runs are reloaded offline, moved, without their backbones."""
    files = _write_data(folder)
    cells, inputs = {}, {}
    for name in BACKBONES:
        backbone = save_backbone(name, folder / "backbones" / name)
        for method in METHODS:
            cells[name, method], texts = _train(method, backbone, files, folder / "runs" / name / method)
            if texts:
                inputs[f"moved/{name}/{method}"] = texts
    shutil.rmtree(folder / "backbones")
    (folder / "runs").rename(folder / "moved")

    write_json(folder / "inputs.json", inputs)
    environment = {"PYTHONPATH": ROOT, "HF_HUB_OFFLINE": 1, "HF_MODULES_CACHE": folder / "modules"}
    python(ROOT / "tests/scripts/reload.py", "inputs.json", "answers.json", cwd=folder, **environment)
    for path, answers in read_json(folder / "answers.json").items():
        _, name, method = path.split("/")
        cells[name, method].reloaded = answers
    return cells


def markdown(cells):
    lines = [
        "| backbone | " + " | ".join(f"`{method}`" for method in METHODS) + " |",
        "|---" * (len(METHODS) + 1) + "|",
    ]
    for name in BACKBONES:
        outcomes = ["refused" if cells[name, method].refusal else "yes" for method in METHODS]
        lines.append(f"| {name} | " + " | ".join(outcomes) + " |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        matrix = run_matrix(Path(scratch))
    for cell in matrix.values():
        cell.check()
    PAGE.write_text(TABLE.sub(markdown(matrix), PAGE.read_text("utf-8")), "utf-8")
