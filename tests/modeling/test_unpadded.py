import copy

import pytest
import torch
from transformers import AutoModelForSequenceClassification

from modeling import (
    CrobiForSequenceClassification,
    CrobiProcessor,
    LfcnForSequenceClassification,
    TextProcessor,
)
from modeling.backbones import load_tokenizer
from modeling.unpadded import UnpaddedLayers, use_unpadded_layers
from tests.helpers import gradients, sample_rows


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("kind", ["crobi", "stock", "lfcn"])
def test_the_fast_path_gives_the_same_logits_and_gradients(tiny, kind, training, rows):
    processor = TextProcessor(load_tokenizer(tiny.roberta))
    if kind == "crobi":
        plain = CrobiForSequenceClassification.from_backbones(tiny.roberta, tiny.bert)
        processor = CrobiProcessor(processor.tokenizer, load_tokenizer(tiny.bert))
    elif kind == "stock":
        plain = AutoModelForSequenceClassification.from_pretrained(tiny.roberta)
    else:
        plain = LfcnForSequenceClassification.from_backbone(tiny.roberta, pooling="cls")
    for module in plain.train(training).modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    fast = copy.deepcopy(plain)
    use_unpadded_layers(fast)
    assert any(isinstance(module, UnpaddedLayers) for module in fast.modules())
    assert fast.state_dict().keys() == plain.state_dict().keys()
    pairs = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")[:rows]]
    batch = {**processor(*zip(*pairs, strict=True)), "labels": torch.tensor([0, 1] * 3)[:rows]}
    torch.testing.assert_close(fast(**batch).logits, plain(**batch).logits)
    torch.testing.assert_close(gradients(fast, batch), gradients(plain, batch))
