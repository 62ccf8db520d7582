"""Models of sentence-transformers give that library's vectors and scores, or are refused."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch import nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import pairlab
from modeling import CheckpointError
from tests.helpers import command, read_json, table, write_csv
from tests.modeling.sentence_models import TEXTS, edit_json, library_vectors, save_sentence_model

PAIRS = [(TEXTS[0], TEXTS[1]), (".", TEXTS[0]), (TEXTS[3], TEXTS[1])]
PROMPTS = {"query": "the shop: ", "passage": "good: "}


def assert_same_vectors(folder, prompt=None, **options):
    expected = library_vectors(folder, TEXTS, **options)
    for batch_size in (1, 8):
        found = pairlab.load(folder, "cpu", prompt=prompt).embed(TEXTS, batch_size)
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("pooling", [*modules.Pooling.POOLING_MODES, ("mean", "cls"), ("cls", "max")], ids=str)
def test_every_pooling(tiny, tmp_path, pooling):
    assert_same_vectors(save_sentence_model(tiny.bert, tmp_path, pooling))


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [modules.Dense(16, 12), modules.Normalize()],
        lambda: [modules.Dense(16, 20, False, nn.Identity()), modules.Dropout(), modules.Dense(20, 8, True, nn.GELU())],
        lambda: [modules.Dense(16, 16, use_residual=True), modules.Dense(16, 8, use_residual=True)],
        lambda: [modules.Normalize(), modules.LayerNorm(16)],
    ],
)
@pytest.mark.parametrize("truncate_dim", [None, 6])
def test_the_layers_after_pooling(tiny, tmp_path, layers, truncate_dim):
    assert_same_vectors(save_sentence_model(tiny.bert, tmp_path, "cls", layers(), truncate_dim=truncate_dim))


def test_the_files_of_older_versions(tiny, tmp_path):
    folder = save_sentence_model(tiny.roberta, tmp_path, "mean", [modules.Dense(48, 8)])
    switches = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True, "word_embedding_dimension": 24}
    (folder / "1_Pooling/config.json").write_text(json.dumps(switches))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 9, "do_lower_case": True}))
    torch.save(load_file(folder / "2_Dense/model.safetensors"), folder / "2_Dense/pytorch_model.bin")
    (folder / "2_Dense/model.safetensors").unlink()
    assert_same_vectors(folder)


@pytest.mark.parametrize("length", [7, 400])
def test_the_stored_length(tiny, tmp_path, length):
    assert_same_vectors(save_sentence_model(tiny.bert, tmp_path, max_seq_length=length))


def test_prompts(tiny, tmp_path):
    folder = save_sentence_model(tiny.roberta, tmp_path, prompts=PROMPTS, default_prompt_name="query")
    assert_same_vectors(folder)
    assert_same_vectors(folder, "passage", prompt_name="passage")
    assert_same_vectors(folder, "query: ", given_prompt="query: ")
    assert_same_vectors(folder, "", given_prompt="")


def test_a_trained_model_takes_no_other_prompt(trained):
    with pytest.raises(ValueError, match="Leave out --prompt"):
        pairlab.load(trained("bi"), prompt="query: ")


@pytest.mark.parametrize("script", ["predict", "mine"])
def test_a_command_scores_by_the_librarys_cosine(tiny, tmp_path, script):
    folder = save_sentence_model(tiny.bert, tmp_path / "model", "cls", [modules.Dense(16, 12)])
    first, second = library_vectors(folder, TEXTS[:2], given_prompt="good: ", normalize_embeddings=True)
    flags = {"model_name_or_path": folder, "prompt": "good: ", "output_file": tmp_path / "out.csv", "device": "cpu"}
    if script == "predict":
        command(script, input_file=write_csv(tmp_path / "in.csv", [("sentence1", "sentence2"), TEXTS[:2]]), **flags)
        found = table(tmp_path / "out.csv")[0]["score"]
    else:
        file = write_csv(tmp_path / "in.csv", [["text"], TEXTS[:1], TEXTS[1:2]])
        command(script, input_file=file, threshold=0.01, **flags)
        found = table(tmp_path / "out_pairs.csv")[0]["cosine"]
    assert float(found) == pytest.approx(first @ second, abs=1e-4)


def test_an_export_gives_the_librarys_vectors(tiny, tmp_path):
    layers = [modules.Dense(32, 12), modules.Normalize()]
    folder = save_sentence_model(tiny.bert, tmp_path / "model", ("lasttoken", "weightedmean"), layers, 20)
    command("export", model_name_or_path=folder, output_dir=tmp_path / "onnx", prompt="good: ", max_checked_rows=4)
    expected = library_vectors(folder, TEXTS, given_prompt="good: ")
    np.testing.assert_allclose(pairlab.load(tmp_path / "onnx").embed(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("file", "changes", "words"),
    [
        ("2_Dense/config.json", {"activation_function": "their.Activation"}, "activation their.Activation"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "Dense module for token_embeddings"),
        ("2_Dense/config.json", {"out_features": 3}, "do not fit"),
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, "pooling attention"),
        ("1_Pooling/config.json", {"include_prompt": False}, "leaves its prompt out of pooling"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "chat template"),
        ("sentence_bert_config.json", {"processing_kwargs": {"text": {"max_length": 4}}}, "processing_kwargs"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "Transformer, Pooling, Dense"),
        ("1_Pooling/config.json", None, "lacks its 1_Pooling/config.json"),
        ("2_Dense/model.safetensors", None, "lacks its 2_Dense/model.safetensors"),
    ],
)
def test_what_cannot_be_run_is_refused(tiny, tmp_path, file, changes, words):
    save_sentence_model(
        tiny.bert, tmp_path, "cls", [modules.Dense(16, 8)], prompts=PROMPTS, default_prompt_name="query"
    )
    if changes is None:
        (tmp_path / file).unlink()
    else:
        edit_json(tmp_path / file, changes)
    with pytest.raises(CheckpointError, match=words):
        pairlab.load(tmp_path)


def test_an_unknown_module_is_refused(tiny, tmp_path):
    transformer = modules.Transformer(tiny.bert)
    SentenceTransformer(modules=[transformer, modules.CNN(16, 4), modules.Pooling(12)]).save(str(tmp_path))
    with pytest.raises(CheckpointError, match="modules Transformer, CNN, Pooling"):
        pairlab.load(tmp_path)


def save_classifier(backbone, folder, **settings):
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_pretrained(backbone, **settings).save_pretrained(folder)
    AutoTokenizer.from_pretrained(backbone, model_max_length=64).save_pretrained(folder)
    return folder


def scores(folder):
    return [answer["score"] for answer in pairlab.load(folder, "cpu").predict(PAIRS)]


@pytest.mark.parametrize(
    "stored",
    [
        {},
        {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"},
        {"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"}},
    ],
)
def test_a_cross_encoder_keeps_its_activation(tiny, tmp_path, stored):
    folder = save_classifier(tiny.bert, tmp_path / "stock", num_labels=1)
    edit_json(folder / "config.json", stored)
    theirs = CrossEncoder(str(folder), device="cpu")
    np.testing.assert_allclose(scores(folder), theirs.predict(PAIRS), atol=1e-5)
    theirs.save(str(tmp_path / "saved"))
    np.testing.assert_allclose(scores(tmp_path / "saved"), theirs.predict(PAIRS), atol=1e-5)


def test_an_exported_cross_encoder_keeps_its_activation(tiny, tmp_path):
    folder = save_classifier(tiny.bert, tmp_path / "stock", num_labels=1)
    command("export", model_name_or_path=folder, output_dir=tmp_path / "onnx", max_checked_rows=4)
    expected = CrossEncoder(str(folder), device="cpu").predict(PAIRS)
    np.testing.assert_allclose(scores(tmp_path / "onnx"), expected, atol=1e-5)
    assert read_json(tmp_path / "onnx/export.json")["outputs"] == ["logits", "scores"]


def test_a_run_ignores_an_activation_that_it_inherited(trained, tmp_path):
    folder = shutil.copytree(trained("cross-scores"), tmp_path / "run")
    edit_json(folder / "config.json", {"sentence_transformers": {"activation_fn": "torch.nn.Sigmoid"}})
    assert scores(folder) == scores(trained("cross-scores"))


def test_a_multi_label_model_gives_independent_probabilities(tiny, tmp_path):
    folder = save_classifier(tiny.bert, tmp_path, num_labels=3, problem_type="multi_label_classification")
    stock = pipeline("text-classification", str(folder), device="cpu", top_k=None)(TEXTS[:2])
    for answer, expected in zip(pairlab.load(folder, "cpu").predict(TEXTS[:2]), stock, strict=True):
        assert answer["probabilities"] == pytest.approx({one["label"]: one["score"] for one in expected}, abs=1e-5)
