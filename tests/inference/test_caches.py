"""Caches are private to their user, and neither damage nor another thread changes a result."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import pairlab
from pairlab.inference import caches
from tests.helpers import largest_difference, sample_rows

PAIRS = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")]
needs_permissions = pytest.mark.skipif(os.name != "posix", reason="only POSIX has these permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def label(tiny, **flags):
    pairlab.label(sample_rows("reviews_en.csv")[:16], model_name_or_path=tiny.bert, use_cpu=True, **flags)


@needs_permissions
@pytest.mark.parametrize("was_open", [False, True])
def test_the_default_cache_is_private(tiny, tmp_path, monkeypatch, was_open):
    monkeypatch.setattr(caches, "HF_HOME", str(tmp_path))
    if was_open:
        (tmp_path / "pairlab").mkdir()
        (tmp_path / "pairlab").chmod(0o755)
    label(tiny)
    assert list((tmp_path / "pairlab").iterdir())
    assert mode(tmp_path / "pairlab") == 0o700


@needs_permissions
def test_a_folder_with_other_things_stays_open_and_the_caches_in_it_do_not(tiny, tmp_path):
    older = tmp_path / f"guide-{'0' * 32}.npy"
    for path in (older, tmp_path / "notes.txt"):
        path.touch()
        path.chmod(0o644)
    tmp_path.chmod(0o755)
    label(tiny, vector_cache_dir=tmp_path)
    assert (mode(tmp_path), mode(tmp_path / "notes.txt"), mode(older)) == (0o755, 0o644, 0o600)
    assert {mode(path.parent) for path in tmp_path.rglob("vectors-*")} == {0o700}


@pytest.mark.parametrize("role", ["guide", "teacher"])
def test_a_damaged_cache_is_computed_again(train, trained, tmp_path, role):
    flags = {f"{role}_cache_dir": tmp_path / "cache", "max_steps": 2}
    method = "weighted" if role == "guide" else "cross"
    if role == "teacher":
        flags["teacher"] = trained("cross")
    first = train(method, tmp_path / "first", **flags)
    (file,) = (tmp_path / "cache").glob("*.npy")
    sound = file.read_bytes()
    file.write_bytes(sound[:200] + bytes(len(sound) - 200))
    assert largest_difference(first, train(method, tmp_path / "second", **flags)) == 0
    assert file.read_bytes() == sound


def test_a_thread_keeps_the_sentences_that_another_evicts_from_a_full_cache(tiny, monkeypatch):
    def scores(pairs):
        return [answer["score"] for answer in model.predict(pairs)]

    def let_another_thread_fill_the_cache(*_):
        hook.remove()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(scores, PAIRS[20:]).result()

    expected = [answer["score"] for answer in pairlab.load(tiny.bert, fast_path=False).predict(PAIRS[:4])]
    monkeypatch.setattr(caches, "MOST_BYTES", 10_000)
    model = pairlab.load(tiny.bert)
    scores(PAIRS[:2])
    hook = model.model.embeddings.register_forward_hook(let_another_thread_fill_the_cache)
    assert scores(PAIRS[:4]) == pytest.approx(expected, abs=1e-5)


def test_whoever_calls_the_model_while_it_predicts_gets_nothing_from_the_cache(trained):
    predictor = pairlab.load(trained("bi"), "cpu")
    batch = predictor.processor(*zip(*PAIRS[:2], strict=True))
    predictor.predict(PAIRS[:2])
    with torch.no_grad():
        predictor.model.encoder.embeddings.word_embeddings.weight.neg_()
        expected = predictor.model(**batch).logits
    meanwhile = []

    def call_the_model(*_):
        hook.remove()
        meanwhile.append(predictor.model(**batch).logits)

    hook = predictor.model.encoder.embeddings.register_forward_hook(call_the_model)
    predictor.predict(PAIRS[2:4])
    torch.testing.assert_close(meanwhile, [expected])
