"""A subclass with another config or head is saved and loaded as itself, wherever that happens."""

import json
import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoProcessor

import pairlab
from modeling import CheckpointError, CrobiConfig, CrobiForSequenceClassification, CrobiProcessor, load_checkpoint
from modeling.backbones import load_tokenizer
from modeling.modeling_crobi import CrobiHead
from tests.helpers import ROOT, python, read_json

PAIR = ("The shop opens at nine.", "It opens at nine.")
# This file is copied into checkpoints too, and a line that began with a relative import would be followed.
NEW_FILE = """from .modeling_crobi import CrobiConfig, CrobiForSequenceClassification, CrobiHead

import torch


class GapConfig(CrobiConfig):
    model_type = "crobi-gap"

    pooling: str = "max"
    gap_scale: float = 1.0


class GapHead(CrobiHead):
    def feature_width(self, cross, bi):
        return super().feature_width(cross, bi) + bi

    def features(self, joint, u, v):
        return torch.cat([super().features(joint, u, v), self.config.gap_scale * (u - v).abs()], -1)


class GapModel(CrobiForSequenceClassification):
    config_class = GapConfig
    head_class = GapHead


class GapModelWithoutConfig(CrobiForSequenceClassification):
    class head_class(CrobiHead):
        def features(self, joint, u, v):
            return -super().features(joint, u, v)
"""
BUILD = f"""
import json, sys
import modeling
from transformers import AutoConfig, AutoTokenizer

assert AutoConfig.for_model("crobi-gap").pooling == "max"  # importing the package was enough
tokenizer, logits = AutoTokenizer.from_pretrained(sys.argv[1]), {{}}
for model_class in (modeling.modeling_gap.GapModel, modeling.modeling_gap.GapModelWithoutConfig):
    model = model_class.from_backbones(sys.argv[1], sys.argv[1], initializer_range=0.5).eval()
    model.config.gap_scale = 9.0
    processor = model_class.processor_class(tokenizer, tokenizer)
    model.save_pretrained(model_class.__name__)
    processor.save_pretrained(model_class.__name__)
    logits[model_class.__name__] = model(**processor(*{PAIR})).logits.tolist()
    assert type(modeling.load_checkpoint(model_class.__name__)[0]) is model_class
print(json.dumps(logits))
"""
LOAD_WITHOUT_PAIRLAB = f"""
import json, sys

sys.modules.update(dict.fromkeys(["modeling", "data_utils", "pairlab"]))
from transformers import AutoModel, AutoProcessor

logits = {{}}
for folder in sys.argv[1:]:
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
    logits[type(model).__name__] = model(**processor(*{PAIR})).logits.tolist()
print(json.dumps(logits))
"""


class ProductConfig(CrobiConfig):
    model_type = "crobi-product"

    pooling: str = "max"


class ProductHead(CrobiHead):
    def features(self, joint, u, v):
        return torch.cat([joint, u * v, u + v], -1)  # as wide as the original, so that its weights would load


class OtherHead(CrobiForSequenceClassification):
    head_class = ProductHead


class OtherConfigAndHead(OtherHead):
    config_class = ProductConfig


def saved(model_class, tiny, folder):
    model = model_class.from_backbones(tiny.roberta, tiny.bert, initializer_range=0.5).eval()
    processor = model_class.processor_class(load_tokenizer(tiny.roberta), load_tokenizer(tiny.bert))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize(
    ("model_class", "pooling"),
    [(CrobiForSequenceClassification, "mean"), (OtherHead, "mean"), (OtherConfigAndHead, "max")],
)
def test_each_way_of_loading_gives_the_class_that_was_saved(tiny, tmp_path, model_class, pooling):
    model, processor = saved(model_class, tiny, tmp_path)
    assert model.config.pooling == pooling
    assert type(AutoConfig.from_pretrained(tmp_path)) is model_class.config_class
    assert type(AutoProcessor.from_pretrained(tmp_path)) is CrobiProcessor
    loaded = [way.from_pretrained(tmp_path) for way in (model_class, AutoModel, AutoModelForSequenceClassification)]
    for again in (*loaded, load_checkpoint(str(tmp_path))[0]):
        assert type(again) is model_class
        torch.testing.assert_close(again(**processor(*PAIR)).logits, model(**processor(*PAIR)).logits)


def test_a_class_that_is_nowhere_is_not_replaced_by_its_parent(tiny, tmp_path):
    saved(CrobiForSequenceClassification, tiny, tmp_path)
    config = read_json(tmp_path / "config.json") | {"architectures": ["FromANotebook"]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(CheckpointError, match="holds a FromANotebook"):
        load_checkpoint(str(tmp_path))


def test_a_config_cannot_take_over_the_model_type_of_its_parent():
    class Unnamed(CrobiConfig):
        extra: int = 1

    with pytest.raises(TypeError, match="Unnamed a model_type of its own"):
        type("Model", (CrobiForSequenceClassification,), {"config_class": Unnamed})
    assert type(AutoConfig.for_model("crobi")) is CrobiConfig


@pytest.mark.slow
def test_one_new_file_is_enough_and_its_checkpoints_load_where_that_file_is_not(tiny, tmp_path):
    shutil.copytree(ROOT / "modeling", tmp_path / "modeling")
    (tmp_path / "modeling/modeling_gap.py").write_text(NEW_FILE)
    expected = json.loads(python("-c", BUILD, tiny.bert, cwd=tmp_path).stdout)
    found = python("-c", LOAD_WITHOUT_PAIRLAB, *expected, cwd=tmp_path, HF_MODULES_CACHE=tmp_path / "cache")
    torch.testing.assert_close(json.loads(found.stdout), expected, atol=1e-5, rtol=0)

    for name, logits in expected.items():  # this process has pairlab, but not the new file
        with pytest.raises(CheckpointError, match="trust_remote_code"):
            load_checkpoint(str(tmp_path / name))
        (answer,) = pairlab.load(tmp_path / name, "cpu", trust_remote_code=True).predict([PAIR])
        probabilities = torch.tensor([list(answer["probabilities"].values())])
        torch.testing.assert_close(probabilities, torch.tensor(logits).softmax(-1), atol=1e-5, rtol=0)
    assert type(AutoConfig.for_model("crobi")) is CrobiConfig
