"""A model of a symmetric task gives one answer for both orders of a pair, and any other heeds the order."""

import numpy as np
import pytest
from transformers import AutoTokenizer, pipeline

import pairlab
from pairlab.runs.files import read_predictions
from tests.helpers import DATA, SAMPLES, command, needs_data, run, sample_rows, write_csv
from tests.scripts.test_every_model import COUNTED, TRAINED_SCORERS, numbers

ROWS = sample_rows("pairs_test.csv")
PAIRS = [(row["sentence1"], row["sentence2"]) for row in ROWS]
SWAPPED = [pair[::-1] for pair in PAIRS]
MARKS = [int(row["label"] == "paraphrase") for row in ROWS]
IGNORED, HEEDED = "Both orders of a pair get one answer", "The order of a pair counts"


def largest_change(folder):
    model = pairlab.load(folder, "cpu")
    return np.abs(numbers(model.predict(PAIRS)) - numbers(model.predict(SWAPPED))).max()


@pytest.mark.parametrize(
    "method", ["crobi", "crobi-scores", "cross", "cross-scores", "bi", "stack-free", *COUNTED, *TRAINED_SCORERS]
)
def test_swapping_a_pair_changes_nothing(trained, method):
    assert largest_change(trained(method)) < 5e-5


@pytest.mark.parametrize("method", ["regressor", "stack"])
def test_a_scorers_cross_encoder_reads_the_same_input(trained, method):
    processor = pairlab.load(trained(method), "cpu").processor  # tiny ones hardly answer to the order
    first, second = PAIRS[0]
    assert processor(first, second)["input_ids"].tolist() == processor(second, first)["input_ids"].tolist()


def test_swapping_changes_nothing_in_the_runs_own_predictions(trained, tmp_path):
    file = write_csv(tmp_path / "swapped.csv", [("sentence1", "sentence2"), *SWAPPED])
    folder = run("glue_pairs", tmp_path / "out", model_name_or_path=trained("crobi"), test_file=file)
    expected = numbers(read_predictions(trained("crobi"), "test"))
    np.testing.assert_allclose(numbers(read_predictions(folder, "test")), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["crobi", "cross"])
def test_swapping_changes_nothing_in_the_pipeline(trained, method):
    classify = pipeline("text-classification", str(trained(method)), trust_remote_code=True, device="cpu")
    first, second = PAIRS[0]
    assert classify({"text": first, "text_pair": second}) == classify({"text": second, "text_pair": first})


def test_the_tokenizer_of_a_stock_model_sorts_every_form_of_pair_and_loads_without_our_code(trained):
    ours = AutoTokenizer.from_pretrained(trained("cross"), trust_remote_code=True)
    expected = AutoTokenizer.from_pretrained(trained("cross"))("a cat", "the dog")["input_ids"]
    assert ours("the dog", "a cat")["input_ids"] == expected
    assert ours(["the dog"], ["a cat"])["input_ids"] == [expected]
    assert ours([("THE DOG", "a cat")])["input_ids"] == [expected]


@pytest.mark.parametrize("method", ["cross", "bi"])
def test_the_flag_turns_it_off(train, tmp_path, method):
    assert largest_change(train(method, tmp_path, symmetric=False)) > 1e-4


def test_a_model_that_goes_on_to_entailment_heeds_the_order_again(trained, tmp_path):
    flags = {"model_name_or_path": trained("crobi"), "train_file": SAMPLES / "nli.csv", "max_train_samples": 20}
    assert largest_change(run("glue_pairs", tmp_path, **flags)) > 1e-4


def labelled(names, pairs=PAIRS):
    return [(*pair, names[mark]) for pair, mark in zip(pairs, MARKS, strict=True)]


PLAIN = ("sentence1", "sentence2", "label")
BOTH_WAYS = [(*pair, 1) for pair in PAIRS] + [(*pair, 0) for pair in SWAPPED]
POLITE_FIRST = [(f"please {a}", b, 1) if mark else (a, f"please {b}", 0) for a, b, mark in labelled([0, 1])]


@pytest.mark.parametrize(
    ("header", "rows", "verdict"),
    [
        (PLAIN, labelled([0, 1]), IGNORED),
        (PLAIN, labelled([0.5, 4.5]), IGNORED),
        (("text_a", "text_b", "label"), labelled(["different", "same"]), IGNORED),
        (("original", "rewrite", "label"), labelled(["no", "duplicate"]), IGNORED),
        (("句子1", "句子2", "标签"), labelled(["不相似", "相似"]), IGNORED),
        (("text", "text_pair", "label"), labelled(["no", "yes"]), IGNORED),
        (PLAIN, labelled(["not_entailment", "entailment"]), HEEDED),
        (PLAIN, labelled(["easier", "harder"]), HEEDED),
        (("premise", "hypothesis", "label"), labelled([0, 1]), HEEDED),
        (("question", "answer", "label"), labelled(["no_match", "match"]), HEEDED),
        (("query", "document", "score"), labelled([0.5, 4.5]), HEEDED),
        (PLAIN, labelled([0, 1], [(f"{a} {a} {a}", b) for a, b in PAIRS]), HEEDED),
        (PLAIN, BOTH_WAYS, HEEDED),
        (PLAIN, POLITE_FIRST, HEEDED),
    ],
)
def test_labels_columns_and_rows_tell_whether_the_order_counts(tiny, tmp_path, caplog, header, rows, verdict):
    file = write_csv(tmp_path / "pairs.csv", [header, *rows])
    flags = {"model": "cross", "model_name_or_path": tiny.bert, "text_columns": list(header[:2]), "check_data": True}
    run("glue_pairs", tmp_path / "out", train_file=file, **flags)
    assert verdict in caplog.text


@needs_data
@pytest.mark.parametrize(("task", "verdict"), [("qqp", IGNORED), ("rte", HEEDED)])
def test_a_known_task_says_so_itself(tiny, caplog, task, verdict):
    flags = {"model": "cross", "model_name_or_path": tiny.bert, "max_train_samples": 50, "max_eval_samples": 10}
    command("glue_pairs", task_name=task, data_dir=DATA, do_train=True, check_data=True, **flags)
    assert verdict in caplog.text
