import random

import pytest

from data_utils.arguments import SourceArguments
from data_utils.collators import AedaCollator
from data_utils.corpus import load_corpus
from data_utils.pretraining import ContrastiveCollator, delete_words
from pairlab.training.sampling import SeededRows
from tests.helpers import SAMPLES, write_csv


def corpus_texts(file, pairs="dropout", **flags):
    return [row["texts"] for row in load_corpus(SourceArguments(train_file=str(file), **flags), pairs).splits["train"]]


def test_plain_text_is_read_line_by_line_with_no_header(tmp_path):
    (tmp_path / "a.txt").write_text('text\n\n"one, two\tthree\r\nNone\n')
    assert corpus_texts(tmp_path / "a.txt") == [("text",), ('"one, two\tthree',), ("None",)]


def test_nli_gives_entailments_with_their_contradictions(tmp_path):
    rows = [("p", "e", "Entailment"), ("p", "n", "neutral"), ("p", "c", "contradiction"), ("q", "f", "entailment")]
    file = write_csv(tmp_path / "a.csv", [("premise", "hypothesis", "label"), *rows])
    assert corpus_texts(file, "auto") == [("p", "e", "c"), ("q", "f")]
    assert len(corpus_texts(file)) == 8
    file = write_csv(tmp_path / "b.csv", ["abc", "pec", ["q", "f", ""]])
    assert corpus_texts(file, "nli", text_columns=list("abc")) == [("p", "e", "c"), ("q", "f")]


@pytest.mark.parametrize(
    "text",
    [
        "one two three four five " * 40,
        "这家店的菜很好吃" * 40,
        "อาหารอร่อยมากครับ" * 40,
        "ሰላም፡ለዓለም፡" * 99,
        "यह खाना अच्छा है " * 50,
    ],
)
def test_deletion_keeps_two_fifths_in_any_script(text):
    kept = delete_words(text, 0.6, random.Random(0))
    assert 0.3 < len(kept) / len(text) < 0.5
    rest = iter(text)
    assert all(character in rest for character in kept)
    assert " " not in text or set(kept.split()) <= set(text.split())


def test_deletion_leaves_a_word():
    assert delete_words("just two", 1.0, random.Random(0)) in ("just", "two")


def test_views_are_fresh_each_epoch_and_negatives_come_from_the_whole_corpus():
    rows = load_corpus(SourceArguments(train_file=str(SAMPLES / "reviews_zh.csv"))).splits["train"]
    collator, draws = ContrastiveCollator(None, rows, ("pr", "nt"), "zh", 1.0, 2.0), SeededRows(rows, seed=1)
    epochs = [collator.views(draws[1 + epoch * len(rows)]) for epoch in range(40)]
    assert epochs[3] == collator.views(draws[1 + 3 * len(rows)])
    assert len({views[1].text for views in epochs}) > 10
    assert {views[1].stands_for for views in epochs} == {rows[1]["texts"][0]}
    assert len({view.guide_row for views in epochs for view in views[3:]}) > 40


def test_aeda_touches_half_of_the_training_rows_and_no_others():
    collator = AedaCollator(lambda texts: {"texts": texts}, float)
    row = {"texts": ("the food was good",), "label": None}
    assert set(collator([row] * 50)["texts"]) == {"the food was good"}
    assert 80 < collator([{**row, "seed": seed} for seed in range(200)])["texts"].count("the food was good") < 120
