"""`--dtype`: fewer bits where they keep the answers, and float32 where they do not."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import pairlab
from modeling.backbones import load_tokenizer
from pairlab.inference import batching, int8, precision
from tests.helpers import SAMPLES, command, sample_rows, table
from tests.scripts.test_every_model import numbers

PAIRS = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")]
REVIEWS = [row["text"] for row in sample_rows("reviews_en.csv")]
needs_int8 = pytest.mark.skipif(not int8.is_available(), reason="this processor has no fast 8-bit product")


@needs_int8
@pytest.mark.parametrize("outlier", ["channel", "token"])
def test_an_outlier_does_not_blur_the_rest(outlier):
    torch.manual_seed(0)
    layers, (seen, new) = nn.ModuleList([nn.Linear(64, 32)]), torch.randn(2, 40, 64)
    if outlier == "channel":
        seen[:, 0] *= 100
        new[:, 0] *= 100
        layers[0].weight.data[:, 0] /= 100
    else:
        new[0] *= 100
    with torch.no_grad():
        exact = layers[0](new)
        assert int8.prepare(layers, lambda: layers[0](seen)) == 1
        assert torch.equal(layers[0](new), exact)
        with int8.switched_on():
            found, alone = layers[0](new), layers[0](new[5:6])
    assert 0 < (found - exact)[1:].norm() < 0.04 * exact[1:].norm()
    torch.testing.assert_close(alone, found[5:6])


@needs_int8
@pytest.mark.parametrize("method", ["crobi", "cross", "bi-scores"])
def test_int8_is_close_and_leaves_the_model_itself_as_it_was(trained, method):
    exact, reduced = pairlab.load(trained(method)), pairlab.load(trained(method), dtype="int8")
    expected = numbers(exact.predict(PAIRS, plain=True))
    difference = np.abs(numbers(reduced.predict(PAIRS, plain=True)) - expected)
    assert reduced.members[0].precision.in_use == "int8" and 1e-5 < difference.mean() < 0.1 * np.ptp(expected)
    batch = exact.processor(*zip(*PAIRS, strict=True))
    torch.testing.assert_close(reduced.model(**batch).logits, exact.model(**batch).logits)


@needs_int8
def test_single_rows_add_up_to_a_sample(tiny):
    model = pairlab.load(tiny.bert, dtype="int8")
    used = []
    for text in REVIEWS[:32]:
        model.embed([text])
        used.append(model.members[0].precision.in_use)
    assert used == ["float32"] * 31 + ["int8"]


@needs_int8
def test_a_model_that_drifts_falls_back_to_float32(trained, tmp_path, monkeypatch, caplog):
    files = {"model_name_or_path": trained("bi-scores"), "input_file": SAMPLES / "pairs_test.csv"}
    command("predict", **files, output_file=tmp_path / "exact.csv")
    monkeypatch.setattr(int8, "LARGEST_WEIGHT", 0.6)
    command("predict", **files, output_file=tmp_path / "reduced.csv", dtype="int8")
    assert "drift in int8" in caplog.text and table(tmp_path / "reduced.csv") == table(tmp_path / "exact.csv")


@pytest.mark.parametrize("faster", [True, False])
def test_a_cpu_runs_in_half_only_if_that_is_faster(tiny, monkeypatch, faster):
    monkeypatch.setattr(precision, "bf16_is_faster", lambda: faster)
    exact, found = (pairlab.load(tiny.bert, "cpu", dtype=dtype).embed(REVIEWS) for dtype in ("auto", "half"))
    assert np.array_equal(exact, found) != faster
    np.testing.assert_allclose(found, exact, atol=0.1)


def test_a_batch_that_overflows_is_computed_in_float32(tiny, monkeypatch):
    monkeypatch.setattr(precision, "bf16_is_faster", lambda: True)
    model = pairlab.load(tiny.bert, "cpu", dtype="half")
    model.embed(REVIEWS)
    assert model.members[0].precision.in_use == "half"
    model.model.embeddings.register_forward_hook(
        lambda _, __, states: states * torch.inf if torch.is_autocast_enabled("cpu") else states
    )
    assert model.predict(PAIRS) == pairlab.load(tiny.bert, "cpu").predict(PAIRS)


@pytest.fixture
def auto_is_int8(monkeypatch):
    """As for a real encoder on a processor without AMX, but from 100 texts on."""
    monkeypatch.setattr(precision, "NARROWEST_MODEL", 0)
    monkeypatch.setattr(precision, "MANY_TEXTS", 100)
    monkeypatch.setattr(precision, "has_amx", lambda: False)


@needs_int8
@pytest.mark.usefixtures("auto_is_int8")
def test_auto_embeds_only_many_texts_in_int8_and_never_predicts_so(tiny):
    exact, model = (pairlab.load(tiny.bert, "cpu", dtype=dtype) for dtype in ("float32", "auto"))
    assert 0.01 < precision.drift(exact.embed(REVIEWS), model.embed(REVIEWS), probabilities=False) < 2 / 3
    assert np.array_equal(model.embed(REVIEWS[:60] * 2), exact.embed(REVIEWS[:60] * 2))
    pairs = list(itertools.pairwise(REVIEWS))
    assert model.predict(pairs) == exact.predict(pairs)


@needs_int8
@pytest.mark.usefixtures("auto_is_int8")
def test_auto_allows_less_drift_than_a_format_that_was_named(tiny, monkeypatch, caplog):
    monkeypatch.setattr(precision, "drift", lambda *_: 0.8)
    exact, named, auto = (
        pairlab.load(tiny.bert, "cpu", dtype=dtype).embed(REVIEWS) for dtype in ("float32", "int8", "auto")
    )
    assert np.array_equal(auto, exact)
    assert not np.array_equal(named, exact)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_an_unknown_dtype_is_refused(tiny):
    with pytest.raises(pairlab.PairlabError, match="--dtype must be one of"):
        pairlab.load(tiny.bert, dtype="int4")


@needs_int8
def test_an_index_that_was_built_in_int8_opens_in_float32(tiny, tmp_path, caplog):
    rows = pd.DataFrame({"text": REVIEWS})
    pairlab.Index.build(rows, tmp_path, bi_model_name_or_path=tiny.bert, max_vetoed=0, dtype="int8")
    assert "in int8, which agrees" in caplog.text
    found = pairlab.Index.open(tmp_path, max_vetoed=0).query([REVIEWS[7] + " Yes."], top_k=1)
    assert list(found["id_2"].astype(int)) == [8]


@needs_int8
def test_labelling_keeps_int8_vectors_apart_from_exact_ones(tiny, tmp_path):
    sheet = pd.DataFrame(sample_rows("reviews_en.csv"))
    sheet.loc[60:, "label"] = None

    def confidence(cache, **flags):
        flags |= {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path / cache, "use_cpu": True}
        return pairlab.label(sheet, **flags)["confidence"].to_numpy(float)

    reduced, exact = confidence("shared", dtype="int8", output_dir=tmp_path / "run"), confidence("shared")
    assert np.array_equal(exact, confidence("own")) and 0 < np.abs(reduced - exact).mean() < 0.05


def test_batches_by_tokens_are_full_and_never_too_large(tiny):
    tokenizer = load_tokenizer(tiny.bert)
    texts = [*REVIEWS, *(row["text"] for row in sample_rows("reviews_zh.csv")), "word " * 900, ""]
    batches = batching.make_batches(texts, 1, torch.device("cuda"), pairlab.load(tiny.bert).processor)
    assert sorted(text for batch in batches for text in batch) == sorted(texts)
    for batch in batches[:-1]:
        longest = max(map(len, tokenizer(batch, truncation=True, max_length=256)["input_ids"]))
        assert len(batch) * longest <= 256 < (len(batch) + 1) * longest


def test_batches_on_a_cpu_are_bounded_in_rows_and_in_tokens(tiny):
    processor = pairlab.load(tiny.bert).processor
    texts = [*REVIEWS, *(f"{number} " + "word " * 200 for number in range(20))]
    batches = batching.make_batches(texts, 16, torch.device("cpu"), processor)
    assert sorted(text for batch in batches for text in batch) == sorted(texts)
    assert max(map(len, batches)) == 16
    assert max(processor(batch)["input_ids"].numel() for batch in batches) <= batching.CPU_TOKENS


@pytest.mark.parametrize("from_row", [0, 40])
def test_a_model_that_raises_on_overflow_answers_in_float32(tiny, monkeypatch, from_row):
    monkeypatch.setattr(precision, "bf16_is_faster", lambda: True)
    expected = pairlab.load(tiny.bert, "cpu").embed(REVIEWS[40:80])
    model = pairlab.load(tiny.bert, "cpu", dtype="half")
    model.embed(REVIEWS[:from_row])

    def overflow(*_):  # as DeBERTa-v1 does when it masks its attention scores
        if torch.is_autocast_enabled("cpu"):
            torch.zeros(1, dtype=torch.float16).masked_fill(torch.tensor(True), torch.finfo(torch.float32).min)

    model.members[0].model.register_forward_pre_hook(overflow)
    np.testing.assert_allclose(model.embed(REVIEWS[40:80]), expected, atol=1e-6)
