import random

import pytest

from pairlab.runs.files import read_predictions
from pairlab.training.class_weights import class_weights
from tests.helpers import largest_difference, read_json, results, write_csv

WORDS = {"辣": "spicy", "甜": "=sweet|<b>", "酸": "sour", "咸": "007"}


@pytest.fixture(scope="module")
def flavours(tmp_path_factory):
    """Four classes, each marked by one character among random others."""
    rng, rows = random.Random(0), []
    for mark, name in list(WORDS.items()) * 60:
        rows.append(
            ("".join(rng.sample([mark, *rng.sample("我们今天的菜很好不太", rng.randint(2, 6))], 3)) + mark, name)
        )
    folder = tmp_path_factory.mktemp("flavours")
    files = {"train_file": rows[:200], "test_file": rows[200:]}
    return {name: write_csv(folder / f"{name}.csv", [("评论", "标签"), *part]) for name, part in files.items()}


@pytest.mark.parametrize("method", ["encoder", "crnn", "lfcn"])
def test_every_model_learns_named_classes(train, flavours, tmp_path, capsys, method):
    flags = {"max_train_samples": None, "num_train_epochs": 10, "learning_rate": 1e-2, "eval_strategy": "no"}
    found = results(train(method, tmp_path, **flavours, **flags))
    assert min(found[f"test_{part}/{name}"] for name in WORDS.values() for part in ("precision", "recall", "f1")) > 0.8
    assert found["test_majority_macro_f1"] == pytest.approx(0.1) and found["test_tfidf_macro_f1"] > 0.9
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("majority class", "character TF-IDF", r"=sweet\|\<b>"))


def test_class_weights_move_the_predictions_and_one_class_is_warned_of(train, tmp_path, caplog):
    for name in ("negative", "positive"):
        folder = train("encoder", tmp_path / name, class_weights=f"{name}=1000", learning_rate=0.1)
        assert {record["prediction"] for record in read_predictions(folder, "test")} == {name}
        assert f"predicts {name!r} for every test row" in caplog.text


def test_balanced_weights_give_each_class_the_same_total():
    rows = [{"label": label} for label in "aaab"]
    assert class_weights(["balanced"], ["a", "b"], rows) == pytest.approx({"a": 2 / 3, "b": 2})


def test_aeda_changes_training(train, trained, tmp_path):
    assert largest_difference(trained("encoder"), train("encoder", tmp_path, aeda=False)) > 0


def test_after_pretraining_the_user_is_told_whether_it_helped(train, trained, tmp_path, capsys):
    expected = trained("encoder")
    folder = train("encoder", tmp_path / "both", model_name_or_path=trained("weighted"))
    assert largest_difference(folder / "control", expected) == 0 < largest_difference(folder, expected)
    found = results(folder)
    assert found["test_gain"] == pytest.approx(found["test_macro_f1"] - results(expected)["test_macro_f1"])
    assert found["test_gain_low"] <= found["test_gain"] <= found["test_gain_high"]
    assert "points of test macro-F1" in capsys.readouterr().out
    alone = train("encoder", tmp_path / "alone", model_name_or_path=trained("weighted"), control=False)
    assert largest_difference(folder, alone) == 0 and "test_gain" not in results(alone)
    assert read_json(alone / "run.json")["parent"]["path"] == str(trained("weighted"))
