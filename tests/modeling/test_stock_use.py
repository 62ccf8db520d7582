"""The models and processors behave with the stock Trainer, collator and PEFT as stock ones do."""

import shutil

import numpy as np
import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModel, AutoProcessor, AutoTokenizer, DataCollatorWithPadding, Trainer, TrainingArguments

import modeling
import pairlab
from modeling.backbones import load_tokenizer
from modeling.unpadded import use_unpadded_layers
from tests.doc_examples import run_page
from tests.helpers import ROOT, SAMPLES
from tests.modeling.tiny_backbones import save_backbone

FIRST = ["Rain.", "He said that the train from the coast would be late again today.", "", "The shop opens at nine."]
SECOND = ["It rains.", "The train is late.", "Yes.", "It has been raining all day and all night."]
PAIR_METHODS = ["crobi", "cross", "bi", "regressor", "stack-second", "metric_mlp", "lexical", "ngd"]
TEXT_METHODS = ["encoder", "lfcn", "crnn", "fewshot"]
LAYERS = {"output_hidden_states": True, "output_attentions": True}


def columns_for(method):
    return (FIRST, SECOND) if method in PAIR_METHODS else (FIRST,)


def load(folder):
    if (folder / "encoder").is_dir():
        return AutoModel.from_pretrained(folder), AutoProcessor.from_pretrained(folder)
    return modeling.load_checkpoint(str(folder))


def mapped(processor, columns, **options):
    rows = Dataset.from_dict({f"text{number}": texts for number, texts in enumerate(columns)})
    return rows.map(lambda batch: processor(*batch.values(), **options), batched=True, remove_columns=rows.column_names)


def test_the_page_on_models_runs(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    shutil.copytree(tiny.roberta, "FacebookAI/roberta-base")
    shutil.copytree(tiny.bert, "google-bert/bert-base-uncased")
    shutil.copytree(tiny.roberta, "sentence-transformers/all-MiniLM-L6-v2")
    shutil.copy(SAMPLES / "pairs_test.csv", "pairs.csv")
    shutil.copy(SAMPLES / "reviews_en.csv", "reviews.csv")
    names = run_page(ROOT / "docs/models.md", {})

    untrained = AutoModel.from_pretrained(tiny.bert).encoder.layer[0].output.dense.weight
    for trained in (names["model"].bi_encoder, names["loaded"].encoder):
        assert not torch.equal(trained.encoder.layer[0].output.dense.weight.cpu(), untrained)
    (answer,) = pairlab.load("out/my-crobi", "cpu").predict([("The shop opens at nine.", "It opens at nine.")])
    assert list(answer["probabilities"].values()) == pytest.approx(names["logits"][0].softmax(0).tolist(), abs=1e-5)
    batch = names["batch"].to("cpu")
    torch.testing.assert_close(names["reloaded"](**batch).logits, names["adapted"].cpu().eval()(**batch).logits)
    vectors = pairlab.load("out/my-encoder", "cpu").embed(["The room was clean."])
    np.testing.assert_allclose(vectors, names["vectors"].detach(), atol=1e-5)


def test_a_saved_contrastive_model_is_an_encoder_with_its_own_pooling(tiny, tmp_path):
    model = modeling.SimCSEModel.from_backbone(tiny.bert, pooling="max").eval()
    processor = modeling.TextProcessor(load_tokenizer(tiny.bert))
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    expected = model(**processor(SECOND)).embeddings.detach()
    np.testing.assert_allclose(pairlab.load(tmp_path, "cpu").embed(SECOND), expected, atol=1e-5)
    with pytest.raises(modeling.CheckpointError, match="Fine-tune it first"):
        modeling.load_checkpoint(str(tmp_path))


@pytest.mark.parametrize("method", PAIR_METHODS + TEXT_METHODS)
def test_the_stock_trainer_predicts_from_mapped_rows(trained, tmp_path, method):
    model, processor = load(trained(method))
    with torch.no_grad():
        expected = model(**processor(*columns_for(method))).logits
    args = TrainingArguments(tmp_path, per_device_eval_batch_size=3, use_cpu=True)
    rows = mapped(processor, columns_for(method), padding=False)
    found = Trainer(model, args, processing_class=processor).predict(rows).predictions
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("options", [{"padding": False}, {}])
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_batch_is_padded_to_its_own_longest_text(tiny, options, side):
    cross = AutoTokenizer.from_pretrained(tiny.roberta, padding_side=side)
    processor = modeling.CrobiProcessor(cross, load_tokenizer(tiny.bert), 64, 24)
    rows = mapped(processor, (FIRST, SECOND), **options).add_column("label", [0.5, 1, 2, 3]).to_list()[::2]
    expected = {**processor(FIRST[::2], SECOND[::2]), "labels": torch.tensor([0.5, 2])}
    torch.testing.assert_close(dict(DataCollatorWithPadding(processor)(rows)), expected)

    fixed = DataCollatorWithPadding(processor, padding="max_length")(rows)
    assert (fixed["input_ids"].shape, fixed["bi_input_ids"].shape) == ((2, 64), (2, 2, 24))
    rounded = DataCollatorWithPadding(processor, pad_to_multiple_of=25)(rows)
    assert rounded["input_ids"].size(-1) == rounded["bi_attention_mask"].size(-1) == 25


def test_plain_texts_give_the_loss_of_two_views_of_each(tiny, tmp_path):
    model = modeling.WeightedContrastModel.from_backbone(tiny.steady, temperature=0.5).train()
    processor = modeling.TextProcessor(load_tokenizer(tiny.steady))
    texts = [*FIRST, FIRST[0]]
    views = modeling.BiEncoderProcessor(processor.tokenizer)(texts, texts)
    text_ids = torch.tensor([0, 1, 2, 3, 0])[:, None].repeat(1, 2)
    guide = torch.eye(3)[[0, 1, 1, 2, 0]]
    unguided = model(**views, text_ids=text_ids).loss
    guided = model(**views, text_ids=text_ids, guide=guide[:, None].repeat(1, 2, 1)).loss
    assert guided < unguided
    torch.testing.assert_close([model(**processor(texts)).loss, model(**views).loss], [unguided, unguided])
    assert model.eval()(**processor(texts)).loss is None

    rows = mapped(processor, [texts], padding=False).add_column("guide", guide.tolist())
    trainer = Trainer(model, TrainingArguments(tmp_path, use_cpu=True), processing_class=processor)
    assert trainer.evaluate(rows)["eval_loss"] == pytest.approx(guided.item(), abs=1e-5)


@pytest.mark.parametrize("backbone", ["BERT", "MPNet", "DeBERTa-v2", "ModernBERT", "T5", "GPT-2"])
@torch.no_grad()
def test_crobi_gives_the_layers_of_its_encoders(tmp_path, backbone):
    name = save_backbone(backbone, tmp_path / "backbone")
    model = modeling.CrobiForSequenceClassification.from_backbones(name, name).eval()
    batch = modeling.CrobiProcessor(load_tokenizer(name), load_tokenizer(name), 32, 16)(FIRST, SECOND)
    implementation = model.bi_encoder.config._attn_implementation
    plain, output = model(**batch), model(**batch, **LAYERS)
    assert list(plain) == ["logits"]
    assert model.bi_encoder.config._attn_implementation == implementation
    torch.testing.assert_close(output.logits, plain.logits)

    stock = type(model.bi_encoder).from_pretrained(name, attn_implementation="eager")
    inputs = {key: values for key, values in batch.items() if not key.startswith("bi_")}
    cross = stock(**inputs, **LAYERS)
    second = stock(input_ids=batch["bi_input_ids"][:, 1], attention_mask=batch["bi_attention_mask"][:, 1], **LAYERS)
    assert cross.attentions
    for key in ("hidden_states", "attentions"):
        torch.testing.assert_close(output[key], cross[key])
        torch.testing.assert_close([layer[:, 1] for layer in output[f"bi_{key}"]], list(second[key]))


@pytest.mark.parametrize("method", ["crobi", "bi", "regressor", "encoder", "lfcn", "weighted", "tsdae"])
def test_layers_come_when_the_call_or_the_config_asks_also_on_the_fast_path(trained, method):
    model, processor = load(trained(method))
    use_unpadded_layers(model)
    batch = processor(*columns_for(method))
    shape = batch["input_ids"].shape
    (plain,) = model(**batch, return_dict=False)
    output = model(**batch, **LAYERS)
    torch.testing.assert_close(output[0], plain, atol=1e-4, rtol=1e-5)
    assert [layer.shape[:-1] for layer in output.hidden_states] == [shape] * 3
    assert [layer.shape for layer in output.attentions] == [(*shape[:-1], 2, shape[-1], shape[-1])] * 2

    asking = AutoModel.from_pretrained(trained(method), **LAYERS)
    torch.testing.assert_close(asking(**batch).attentions, output.attentions)
    assert asking(**batch, output_hidden_states=False).hidden_states is None
    with pytest.raises(TypeError, match="takes no label"):
        model(**batch, label=torch.zeros(4))


@pytest.mark.parametrize("method", ["crnn", "fewshot", "stack-second", "metric_mlp", "lexical", "ngd"])
def test_the_other_models_return_tuples(trained, method):
    model, processor = load(trained(method))
    batch = processor(*columns_for(method))
    torch.testing.assert_close(model(**batch, return_dict=False), (model(**batch).logits,))


@pytest.mark.parametrize("targets", [["query"], ["dense"], "all-linear"])
@pytest.mark.parametrize("method", ["crobi", "bi", "regressor", "encoder", "lfcn"])
def test_peft_trains_the_whole_head_and_saves_it_with_the_adapter(trained, tmp_path, method, targets):
    base, processor = load(trained(method))
    base.config.score_range = None
    batch = processor(*columns_for(method))
    head = {name for name, _ in base.named_parameters() if name.startswith(("head.", "classifier."))}
    model = get_peft_model(base, LoraConfig(task_type="SEQ_CLS", target_modules=targets))
    model(**batch, labels=torch.tensor([0, 1, 1, 0])).loss.backward()
    learning = [name for name, weight in base.named_parameters() if weight.grad is not None]
    assert {name.replace("modules_to_save.default.", "") for name in learning if "encoder." not in name} == head
    torch.optim.SGD(model.parameters(), 0.01).step()
    model.save_pretrained(tmp_path)

    again, _ = load(trained(method))
    again.config.score_range = None
    before = again(**batch).logits
    after = PeftModel.from_pretrained(again, tmp_path).merge_and_unload()(**batch).logits
    torch.testing.assert_close(after, model.eval()(**batch).logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(after, before)


@pytest.mark.parametrize("task_type", ["SEQ_CLS", "FEATURE_EXTRACTION"])
def test_peft_adapts_the_contrastive_model(trained, task_type):
    base, processor = load(trained("weighted"))
    model = get_peft_model(base, LoraConfig(task_type=task_type, target_modules=["query"])).train()
    model(**processor(FIRST)).loss.backward()
    assert base.encoder.encoder.layer[0].attention.self.query.lora_B["default"].weight.grad.any()


@pytest.mark.parametrize("method", ["crobi", "bi", "regressor", "stack-second", "metric_mlp"])
def test_a_pair_model_is_a_cross_encoder_of_sentence_transformers(trained, method):
    from sentence_transformers import CrossEncoder

    model, processor = load(trained(method))
    found = CrossEncoder(str(trained(method)), device="cpu").predict(list(zip(FIRST, SECOND, strict=True)))
    np.testing.assert_allclose(found, model(**processor(FIRST, SECOND)).logits.detach().squeeze(1), atol=1e-4)


@pytest.mark.parametrize("method", ["weighted", "tsdae", "encoder", "fewshot"])
def test_a_model_of_single_texts_gives_its_vectors_in_sentence_transformers(trained, method):
    from sentence_transformers import SentenceTransformer

    found = SentenceTransformer(str(trained(method)), device="cpu").encode(SECOND, normalize_embeddings=True)
    np.testing.assert_allclose(found, pairlab.load(trained(method), "cpu").embed(SECOND, normalize=True), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "reason"),
    [("crobi", "reads pairs"), ("bi", "reads pairs"), ("lfcn", "no vectors"), ("crnn", "no vectors")],
)
def test_sentence_transformers_is_told_why_a_model_gives_it_no_vectors(trained, method, reason):
    from sentence_transformers import SentenceTransformer

    with pytest.raises(ValueError, match=reason):
        SentenceTransformer(str(trained(method)), device="cpu").encode(SECOND)
