"""Fitting the output layer of a trained model to other labels."""

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from modeling import load_checkpoint
from pairlab.training.heads import Targets, fit_head, output_layer
from tests.helpers import run, write_csv
from tests.modeling.tiny_backbones import save_backbone
from tests.scripts.test_every_model import assert_reloads

CLASSES = {"id2label": {0: "Yes", 1: "no"}, "label2id": {"Yes": 0, "no": 1}}
INPUTS = {"input_ids": torch.tensor([[5, 6, 7], [8, 9, 10]])}


@pytest.mark.parametrize("backbone", ["BERT", "XLM-R", "GPT-2"])
@pytest.mark.parametrize("reset", [False, True])
def test_old_classes_keep_their_weights_by_name(tmp_path, backbone, reset):
    name = save_backbone(backbone, tmp_path, pad_token_id=1)
    model = AutoModelForSequenceClassification.from_pretrained(name, **CLASSES)
    before = model(**INPUTS).logits
    after = fit_head(model, Targets(["maybe", "no", "yes"]), train=True, reset=reset).eval()(**INPUTS).logits
    assert torch.allclose(after[:, [2, 1]], before, atol=1e-6) != reset


def test_a_run_keeps_the_classes_that_remain(trained):
    model, _ = load_checkpoint(str(trained("encoder")))
    _, old = output_layer(model)
    kept = model.config.id2label[1]
    _, new = output_layer(fit_head(model, Targets([kept, "other", "third"]), train=True))
    assert torch.equal(new.weight[0], old.weight[1]) and new.bias[0] == old.bias[1]


def test_a_scorer_without_a_bias_can_be_trained_further(tmp_path):
    rows = [(f"text {number}", "other " * number, 4.1 + number / 4) for number in range(8)]
    file = write_csv(tmp_path / "scores.csv", [("sentence1", "sentence2", "score"), *rows])
    flags = {"model": "cross", "train_file": file, "test_file": file, "validation_file": file}
    first = run("glue_pairs", tmp_path / "first", model_name_or_path=save_backbone("GPT-2", tmp_path / "gpt"), **flags)
    assert_reloads(run("glue_pairs", tmp_path / "second", model_name_or_path=first, **flags))
