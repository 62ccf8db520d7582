"""What differs between backbones: their limits, separators, own code and tokenizer files, and why one cannot load."""

import io
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants
from transformers import AutoModel, AutoTokenizer

import pairlab
from modeling import (
    BiEncoderForSequenceClassification,
    CheckpointError,
    CrobiForSequenceClassification,
    CrobiProcessor,
    RegressorModel,
    TextProcessor,
    load_checkpoint,
)
from modeling.backbones import load_config, load_encoder, load_tokenizer, longest_input
from tests.helpers import SAMPLES, python
from tests.modeling.tiny_backbones import SIZES, save_backbone


@pytest.mark.parametrize(
    ("backbone", "positions", "pad_id", "limit"),
    [("RoBERTa", 40, 1, 38), ("RoBERTa", 34, 0, 33), ("XLM-R", 34, 3, 30), ("MPNet", 40, 1, 38), ("BERT", 40, 0, 40)],
)
def test_the_longest_input_fills_the_table_of_positions(tmp_path, backbone, positions, pad_id, limit):
    encoder = load_encoder(save_backbone(backbone, tmp_path, max_position_embeddings=positions, pad_token_id=pad_id))
    assert longest_input(encoder.config) == limit
    assert encoder(torch.full((1, limit), 7)).last_hidden_state.size(1) == limit
    with pytest.raises((IndexError, RuntimeError)):
        encoder(torch.full((1, limit + 1), 7))


@pytest.mark.parametrize(
    ("backbone", "pooling"), [("BERT", "cls"), ("T5", "cls"), ("GPT-2", "lasttoken"), ("XLNet", "lasttoken")]
)
def test_a_joined_pair_is_read_at_a_token_that_sees_all_of_it(tmp_path, backbone, pooling):
    name = save_backbone(backbone, tmp_path)
    model = CrobiForSequenceClassification.from_backbones(name, name).eval()
    assert model.config.cross_pooling == RegressorModel.from_backbone(name).config.pooling == pooling
    batch = CrobiProcessor(load_tokenizer(name), load_tokenizer(name)).encode_first(["a b"] * 2, ["c d", "c e"])
    first, second = model.pair_vectors(**batch)
    assert (first - second).abs().max() > 1e-3


@pytest.mark.parametrize("backbone", ["GPT-2", "Qwen"])
def test_a_causal_tokenizer_separates_a_pair_also_in_stock_transformers(tmp_path, backbone):
    name = save_backbone(backbone, tmp_path / "backbone")
    load_tokenizer(name).save_pretrained(tmp_path / "saved")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "saved")
    assert tokenizer.decode(tokenizer("ab", "c")["input_ids"]) == "ab<|endoftext|>c<|endoftext|>"
    assert tokenizer("ab") == AutoTokenizer.from_pretrained(name)("ab")


def test_a_trained_causal_classifier_gets_no_separator_that_it_never_saw(tmp_path):
    name = save_backbone("GPT-2", tmp_path / "backbone")
    transformers.AutoModelForSequenceClassification.from_pretrained(name).save_pretrained(name)
    model, processor = load_checkpoint(name)
    assert processor.tokenizer.decode(processor("ab", "c")["input_ids"][0]) == "abc"
    assert model(**processor([""], [""])).logits.isfinite().all()


def test_a_model_that_encodes_no_text_is_refused(tmp_path):
    sizes = {key: value for key, value in SIZES.items() if key != "max_position_embeddings"}
    transformers.ViTModel(transformers.ViTConfig(image_size=16, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(CheckpointError, match="cannot encode text"):
        load_encoder(str(tmp_path))


def test_own_code_runs_only_when_it_is_trusted_and_also_without_pairlab(tmp_path):
    name = save_backbone("own code", tmp_path / "backbone")
    model = BiEncoderForSequenceClassification.from_backbone(name, {"trust_remote_code": True}).eval()
    model.save_pretrained(tmp_path / "model")
    shutil.rmtree(name)
    for load in (AutoModel.from_pretrained, BiEncoderForSequenceClassification.from_pretrained, pairlab.load):
        with pytest.raises(CheckpointError, match="--trust_remote_code"):
            load(tmp_path / "model")

    ids = torch.tensor([[[5, 6], [7, 8]]])
    expected = model(ids, torch.ones_like(ids)).logits.tolist()
    again = BiEncoderForSequenceClassification.from_pretrained(tmp_path / "model", trust_remote_code=True)
    assert again(ids, torch.ones_like(ids)).logits.tolist() == expected
    program = (
        "import sys; sys.modules['modeling'] = None; import torch, transformers;"
        "model = transformers.AutoModelForSequenceClassification.from_pretrained('model', trust_remote_code=True);"
        f"ids = torch.tensor({ids.tolist()}); print(model(ids, torch.ones_like(ids)).logits.tolist())"
    )
    done = python("-c", program, cwd=tmp_path, HF_HUB_OFFLINE=1, HF_MODULES_CACHE=tmp_path / "modules")
    np.testing.assert_allclose(json.loads(done.stdout), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "lost"),
    [
        *((method, "tokenizer_config.json") for method in ("crobi", "cross", "encoder")),
        *((method, "processor_config.json") for method in ("crobi", "bi", "lexical-dice", "ngd")),
        ("crobi", "bi_tokenizer/tokenizer_config.json"),
        ("tsdae", "encoder/tokenizer_config.json"),
        ("tsdae", "encoder/1_Pooling/config.json"),
        ("tsdae", "encoder/sentence_bert_config.json"),
    ],
)
def test_a_run_that_has_lost_its_settings_is_refused(trained, tmp_path, method, lost):
    folder = shutil.copytree(trained(method), tmp_path / "run")
    (folder / lost).unlink()
    with pytest.raises(CheckpointError, match=f"lacks its {lost}"):
        pairlab.load(folder)
    (folder / "checksums.json").unlink()  # as in a folder of release 0.1
    with pytest.raises(CheckpointError, match=f"lacks its {lost.removeprefix('encoder/')}"):
        pairlab.load(folder)


def test_a_tokenizer_that_is_only_a_sentencepiece_model_loads(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    pieces = io.BytesIO()
    texts = (SAMPLES / "reviews_en.csv").read_text("utf-8").splitlines()
    special = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    special |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=pieces, vocab_size=100, minloglevel=2, **special
    )
    transformers.DebertaV2Config().save_pretrained(tmp_path)
    (tmp_path / "spm.model").write_bytes(pieces.getvalue())
    expected = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue()).encode("the food was good")
    assert TextProcessor(load_tokenizer(str(tmp_path)))("the food was good")["input_ids"].tolist() == [
        [1, *expected, 2]
    ]


@pytest.fixture
def downloaded(tmp_path, monkeypatch):
    """`downloaded(folder, *lost)` puts a model into an offline Hub cache, without some files, and returns its name."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def download(folder, *lost, listed=True):
        name, commit = f"someone/{tmp_path.name}", "a" * 40
        cache = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        snapshot = shutil.copytree(folder, cache / "snapshots" / commit)
        (cache / "refs").mkdir()
        (cache / "refs/main").write_text(commit)
        if listed:
            files = {
                path.relative_to(snapshot).as_posix(): {"size": 1, "blob_id": "b"} for path in snapshot.rglob("*.*")
            }
            (cache / "trees").mkdir()
            (cache / "trees" / f"{commit}.json").write_text(json.dumps({"format_version": 1, "files": files}))
        for file in lost:
            (snapshot / file).unlink()
        return name

    return download


def test_a_hub_models_error_gives_its_true_cause(downloaded, tiny, tmp_path):
    folder = shutil.copytree(tiny.bert, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(CheckpointError, match="Cannot load the weights of someone/.*header") as caught:
        load_encoder(downloaded(folder))
    assert "unreachable" not in str(caught.value)
    with pytest.raises(CheckpointError, match="the Hub is unreachable or has no such model"):
        load_config("someone/else")


@pytest.mark.parametrize(
    ("lost", "listed"), [(["1_Pooling/config.json"], False), (["1_Pooling/config.json", "modules.json"], True)]
)
def test_offline_a_pooling_that_was_not_downloaded_is_not_guessed(downloaded, trained, lost, listed):
    with pytest.raises(CheckpointError, match="Cannot get 1_Pooling/config.json"):
        pairlab.load(downloaded(trained("tsdae") / "encoder", *lost, listed=listed))


@pytest.mark.parametrize("listed", [True, False])
def test_offline_a_plain_encoder_loads_and_warns_only_if_it_may_have_settings(downloaded, tiny, caplog, listed):
    vectors = pairlab.load(downloaded(tiny.bert, listed=listed)).embed(["A text."])
    np.testing.assert_array_equal(vectors, pairlab.load(tiny.bert).embed(["A text."]))
    assert ("Defaults stand in" in caplog.text) != listed
