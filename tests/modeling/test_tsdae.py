import pytest
import torch
from transformers import AutoConfig, BertLMHeadModel, DistilBertConfig

from modeling import CheckpointError, TextProcessor, TsdaeConfig, TsdaeModel
from modeling.backbones import load_tokenizer


def test_the_loss_and_the_tied_gradient_equal_those_of_a_stock_decoder(tiny):
    torch.manual_seed(0)
    model, processor = TsdaeModel.from_backbone(tiny.bert).eval(), TextProcessor(load_tokenizer(tiny.bert))
    for weight in model.decoder.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    stock = BertLMHeadModel(AutoConfig.from_pretrained(tiny.bert, is_decoder=True, add_cross_attention=True)).eval()
    stock.bert.load_state_dict(model.encoder.state_dict(), strict=False)
    for layer, ours in zip(stock.bert.encoder.layer, model.decoder.cross_attention, strict=True):
        block = layer.crossattention
        block.self.value, block.output.dense, block.output.LayerNorm = ours.value, ours.dense, ours.norm
    head = stock.cls.predictions
    head.transform, head.decoder.bias = model.decoder.transform, model.decoder.bias

    damaged, whole = ["shop nine", "late"], ["The shop opens at nine.", "The train from the coast is late again today."]
    targets = processor(whole)
    loss = model(**processor(damaged), target_ids=targets["input_ids"], target_mask=targets["attention_mask"]).loss
    expected = 0
    for short, full in zip(damaged, whole, strict=True):
        sentence, ids = model.encoder(**processor(short)).last_hidden_state[:, :1], processor(full)["input_ids"]
        expected += stock(input_ids=ids, encoder_hidden_states=sentence, labels=ids).loss / 2
    torch.testing.assert_close(loss, expected)

    used = [owner.encoder.layer[0].intermediate.dense.weight for owner in (model.encoder, stock.bert)]
    torch.testing.assert_close(torch.autograd.grad(loss, used[0])[0], sum(torch.autograd.grad(expected, used)))


def test_an_encoder_that_cannot_decode_is_refused():
    with pytest.raises(CheckpointError, match="distilbert.*bert, roberta"):
        TsdaeModel(TsdaeConfig(encoder_config=DistilBertConfig()))
