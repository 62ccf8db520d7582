import copy

import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, DebertaV2Config, DebertaV2Model, MPNetConfig

from modeling import (
    CrobiForSequenceClassification,
    CrobiProcessor,
    LfcnForSequenceClassification,
    TextProcessor,
)
from modeling.backbones import load_tokenizer
from modeling.unpadded import UnpaddedLayers, use_unpadded_layers
from tests.helpers import gradients, sample_rows


def deberta_config(**changes):
    """As DeBERTa-v3, with so few position buckets that far tokens share one and the farthest are clamped."""
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    attention = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    positions = {"position_buckets": 8, "max_relative_positions": 16, "norm_rel_ebd": "layer_norm"}
    settings = sizes | attention | positions | changes
    return DebertaV2Config(vocab_size=1000, pooler_hidden_size=16, initializer_range=0.2, **settings)


@pytest.mark.parametrize("changes", [{}, {"position_buckets": 256}, {"share_att_key": False}, {"conv_kernel_size": 3}])
def test_deberta_gives_the_stock_states_of_every_layer(changes):
    plain = DebertaV2Model(deberta_config(**changes | {"max_relative_positions": 512})).eval()
    fast = copy.deepcopy(plain)
    use_unpadded_layers(fast)
    assert isinstance(fast.encoder, UnpaddedLayers) == (changes.keys() <= {"position_buckets"})
    mask = torch.arange(20) < torch.tensor([[20], [7]])
    batch = {"input_ids": torch.randint(1000, (2, 20)), "attention_mask": mask.long(), "output_hidden_states": True}
    for ours, stock in zip(fast(**batch).hidden_states, plain(**batch).hidden_states, strict=True):
        torch.testing.assert_close(ours[mask], stock[mask])


def test_deberta_s_kept_positions_serve_batches_of_any_length():
    plain = DebertaV2Model(deberta_config()).eval()
    fast = copy.deepcopy(plain)
    use_unpadded_layers(fast)
    fast.encoder.kept_positions = {}
    for length in (3, 20, 7):
        ids = torch.randint(1000, (2, length))
        torch.testing.assert_close(fast(ids).last_hidden_state, plain(ids).last_hidden_state)
    assert len(fast.encoder.kept_positions) == 4


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("kind", ["crobi", "stock", "deberta", "mpnet", "lfcn"])
def test_the_fast_path_gives_the_same_logits_and_gradients(tiny, kind, training, rows):
    processor = TextProcessor(load_tokenizer(tiny.roberta))
    if kind == "crobi":
        plain = CrobiForSequenceClassification.from_backbones(tiny.roberta, tiny.bert)
        processor = CrobiProcessor(processor.tokenizer, load_tokenizer(tiny.bert))
    elif kind == "stock":
        plain = AutoModelForSequenceClassification.from_pretrained(tiny.roberta)
    elif kind == "deberta":
        plain = AutoModelForSequenceClassification.from_config(deberta_config())
    elif kind == "mpnet":
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        plain = AutoModelForSequenceClassification.from_config(
            MPNetConfig(vocab_size=1000, initializer_range=0.2, **sizes)
        )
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


def test_an_encoder_without_layers_gives_its_embeddings(tiny):
    model = AutoModel.from_pretrained(tiny.bert, num_hidden_layers=0)
    use_unpadded_layers(model)
    ids = torch.tensor([[2, 7, 3]])
    torch.testing.assert_close(model(ids).last_hidden_state, model.embeddings(ids))
