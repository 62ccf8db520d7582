"""Damaged checkpoints are refused, and the package stays fit to be copied into a checkpoint."""

import ast
import json
import shutil

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModel

import pairlab
from modeling import CheckpointError, LeadProcessor
from modeling.backbones import load_encoder, load_tokenizer
from tests.helpers import ROOT, read_json, weights


@pytest.mark.parametrize("method", ["crobi", "cross", "crnn"])
def test_a_missing_weight_is_never_random(trained, tmp_path, method):
    folder = shutil.copytree(trained(method), tmp_path / "run")
    kept = {name: one.clone() for name, one in weights(folder).items() if "out_proj" not in name and "lstm" not in name}
    save_file(kept, folder / "model.safetensors")
    (folder / "checksums.json").unlink()  # which would notice first
    with pytest.raises(CheckpointError, match="would be random"):
        pairlab.load(folder)


@pytest.mark.parametrize("lost", ["bi_tokenizer/*", "tokenizer.json"])
def test_a_missing_tokenizer_is_refused(trained, tmp_path, lost):
    folder = shutil.copytree(trained("crobi"), tmp_path / "run")
    for path in folder.glob(lost):
        path.unlink()
    with pytest.raises(CheckpointError, match="tokenizer"):
        pairlab.load(folder)


@pytest.mark.parametrize("method", ["crobi", "encoder"])
def test_a_newer_format_is_refused_by_name(trained, tmp_path, method):
    folder = shutil.copytree(trained(method), tmp_path / "run")
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | {"format_version": 99}))
    with pytest.raises(CheckpointError, match="format_version 99"):
        pairlab.load(folder)


def test_a_backbone_stored_in_fp16_loads_in_fp32(tiny, tmp_path):
    AutoModel.from_pretrained(tiny.bert).half().save_pretrained(tmp_path)
    assert load_encoder(str(tmp_path)).dtype == torch.float32


def test_a_long_text_keeps_the_lead_of_each_paragraph(tiny):
    processor = LeadProcessor(load_tokenizer(tiny.bert), max_length=16)
    assert processor.lead("好吃。很快。分量很大很大很大。\n\n不贵。服务也很好很好。") == "好吃。 很快。 不贵。"
    assert processor.lead("好吃。\n不贵。") == "好吃。\n不贵。"


def project_imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_modeling_imports_only_its_siblings_and_nothing_imports_a_script():
    siblings = {f".{path.stem}" for path in (ROOT / "modeling").glob("*.py")}
    for path in (ROOT / "modeling").rglob("*.py"):
        own = {name for name in project_imports(path) if name.startswith((".", "modeling", "data_utils", "pairlab"))}
        optional = {"pairlab.errors"} if path.name == "errors.py" else set()  # checkpoints are tested without it
        assert own - siblings == optional, path
    for pattern in ("run_*.py", "modeling/*.py", "data_utils/**/*.py", "pairlab/**/*.py"):
        for path in ROOT.glob(pattern):
            assert not [name for name in project_imports(path) if name.startswith("run_")], path
