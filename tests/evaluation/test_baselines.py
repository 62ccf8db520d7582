import random
import string
import tracemalloc

import pytest

from pairlab.evaluation import baselines
from pairlab.evaluation.baselines import fit_tfidf


def make_rows(classes, rows_per_class, seed):
    """Random words, and among them one that gives the class away."""
    generator = random.Random(seed)
    rows = []
    for label in range(classes):
        keyword = "".join(random.Random(f"class {label}").choices(string.ascii_lowercase, k=12))
        for _ in range(rows_per_class):
            words = ["".join(generator.choices(string.ascii_lowercase, k=6)) for _ in range(6)]
            rows.append({"texts": [" ".join([keyword, *words])], "label": f"class {label}"})
    return rows


def test_many_classes_are_learnt_in_little_memory():
    train, test = make_rows(120, 4, seed=0), make_rows(120, 1, seed=1)
    tracemalloc.start()
    try:
        predict = fit_tfidf(train, None)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert predict(test) == [row["label"] for row in test]
    assert peak_bytes < 100e6  # a multinomial fit takes over 1 GB


@pytest.mark.parametrize("multinomial_limit", [0, baselines.MOST_MULTINOMIAL_WEIGHTS])
def test_class_weights_settle_a_text_that_has_several_labels(monkeypatch, multinomial_limit):
    monkeypatch.setattr(baselines, "MOST_MULTINOMIAL_WEIGHTS", multinomial_limit)
    rows = [{"texts": ["the same text"], "label": label} for label in "aabc"]
    assert fit_tfidf(rows, None)(rows[:1]) == ["a"]
    assert fit_tfidf(rows, {"a": 1, "b": 1, "c": 5})(rows[:1]) == ["c"]
