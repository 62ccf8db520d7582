import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel, BertConfig, RobertaConfig

from modeling import CrobiConfig, CrobiForSequenceClassification, CrobiProcessor
from modeling.backbones import load_tokenizer
from tests.helpers import gradients

FIRST = ["The shop opens at nine.", "Rain.", "He said that the train from the coast would be late again today."]
SECOND = ["It opens at nine.", "It has been raining all day and all night.", "The train is late."]


@pytest.fixture
def processor(tiny):
    return CrobiProcessor(load_tokenizer(tiny.roberta), load_tokenizer(tiny.bert))


def fresh(tiny, **settings):
    torch.manual_seed(0)
    return CrobiForSequenceClassification.from_backbones(tiny.roberta, tiny.bert, **settings).eval()


@pytest.mark.parametrize(("pooling", "reduce"), [("mean", np.mean), ("max", np.max)])
@torch.no_grad()
def test_a_fresh_model_on_a_padded_batch_equals_the_equations_pair_by_pair(tiny, processor, pooling, reduce):
    model = fresh(tiny, pooling=pooling, num_labels=3)
    head = {name: weight.normal_(0, 0.2).numpy() for name, weight in model.head.named_parameters()}

    def states(name, *texts):
        return AutoModel.from_pretrained(name)(**load_tokenizer(name)(*texts, return_tensors="pt"))[0][0].numpy()

    expected = []
    for first, second in zip(FIRST, SECOND, strict=True):
        u, v = (reduce(states(tiny.bert, text), axis=0) for text in (first, second))
        features = np.concatenate([states(tiny.roberta, first, second)[0], u, v, [np.linalg.norm(u - v)]])
        hidden = np.tanh(head["dense.weight"] @ features + head["dense.bias"])
        expected.append(head["out_proj.weight"] @ hidden + head["out_proj.bias"])
    output = model(**processor(FIRST, SECOND), labels=torch.tensor([2, 0, 1]))
    np.testing.assert_allclose(output.logits, expected, atol=1e-5)
    chances = np.exp(expected) / np.exp(expected).sum(1, keepdims=True)
    assert output.loss.item() == pytest.approx(-np.log(chances[[0, 1, 2], [2, 0, 1]]).mean(), abs=1e-5)


def test_identical_sentences_have_a_finite_gradient(tiny, processor):
    model = fresh(tiny)
    _, found = gradients(model, {**processor(FIRST, FIRST), "labels": torch.tensor([1, 0, 1])})
    assert found.keys() == dict(model.named_parameters()).keys()
    assert all(gradient.isfinite().all() for gradient in found.values())


def test_both_sentences_pass_the_bi_encoder_together_with_no_more_padding_than_needed(tiny, processor):
    model, shapes = fresh(tiny), []
    model.bi_encoder.embeddings.register_forward_hook(lambda module, inputs, output: shapes.append(output.shape[:2]))
    model(**processor(FIRST, SECOND))
    assert shapes == [(6, max(len(processor.bi_tokenizer(text)["input_ids"]) for text in FIRST + SECOND))]


def test_the_head_has_the_papers_size():
    with torch.device("meta"):
        config = CrobiConfig(
            cross_encoder_config=RobertaConfig(hidden_size=1024, num_attention_heads=16, num_hidden_layers=1),
            bi_encoder_config=BertConfig(num_hidden_layers=1),
        )
        head = CrobiForSequenceClassification(config).head
    assert (head.dense.in_features, head.dense.out_features, head.out_proj.out_features) == (2561, 1793, 2)


@pytest.mark.parametrize("kind", ["albert", "distilbert", "electra", "deberta-v2", "mpnet", "modernbert"])
@torch.no_grad()
def test_any_stock_encoder_works_on_both_sides(tiny, tmp_path, kind):
    tokenizer = load_tokenizer(tiny.bert)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.2, **sizes)
    AutoModel.from_config(config).save_pretrained(tmp_path / "stock")
    if kind in ("distilbert", "mpnet", "modernbert"):
        tokenizer.model_input_names = ["input_ids", "attention_mask"]
    processor = CrobiProcessor(tokenizer, tokenizer)
    model = CrobiForSequenceClassification.from_backbones(*[str(tmp_path / "stock")] * 2).eval()
    padded = model(**processor(FIRST, SECOND)).logits
    model.save_pretrained(tmp_path / "crobi")
    for one in (model, CrobiForSequenceClassification.from_pretrained(tmp_path / "crobi")):
        alone = torch.cat([one(**processor(*pair)).logits for pair in zip(FIRST, SECOND, strict=True)])
        torch.testing.assert_close(alone, padded, atol=1e-6, rtol=1e-4)


def test_a_misspelt_setting_is_refused(tiny):
    with pytest.raises(TypeError, match="no setting 'head_hiden_size'"):
        CrobiForSequenceClassification.from_backbones(tiny.bert, tiny.bert, head_hiden_size=8)
