"""The cache of repeated sentences, shared by threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import pairlab
from pairlab.inference import sentence_cache
from tests.helpers import sample_rows

PAIRS = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")]


def test_a_thread_keeps_the_sentences_that_another_evicts_from_a_full_cache(tiny, monkeypatch):
    def scores(pairs):
        return [answer["score"] for answer in model.predict(pairs)]

    def let_another_thread_fill_the_cache(*_):
        hook.remove()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(scores, PAIRS[20:]).result()

    expected = [answer["score"] for answer in pairlab.load(tiny.bert, fast_path=False).predict(PAIRS[:4])]
    monkeypatch.setattr(sentence_cache, "MOST_BYTES", 10_000)
    model = pairlab.load(tiny.bert)
    scores(PAIRS[:2])
    hook = model.model.embeddings.register_forward_hook(let_another_thread_fill_the_cache)
    assert scores(PAIRS[:4]) == pytest.approx(expected, abs=1e-5)
