"""A run's scores stay in range, and its results say what holds for new rows and for `predict`."""

import pytest

import pairlab
from pairlab.runs.files import read_predictions
from tests.helpers import PLAIN_SGD, SAMPLES, command, results, run, sample_rows, write_csv

PAIRS = [(row["sentence1"], row["sentence2"], row["label"]) for row in sample_rows("pairs_test.csv")]


def accuracy(records):
    return sum(record["prediction"] == record["label"] for record in records) / len(records)


@pytest.mark.parametrize("model", ["crobi", pytest.param("cross", marks=pytest.mark.slow)])
def test_scores_stay_in_the_range_of_the_labels(tiny, tmp_path, model):
    rows = [(first, second, 4.5 if label == "paraphrase" else 0.5) for first, second, label in PAIRS]
    file = write_csv(tmp_path / "scores.csv", [("sentence1", "sentence2", "score"), *rows])
    flags = PLAIN_SGD | {"model": model, "model_name_or_path": tiny.roberta, "learning_rate": 30, "max_steps": 1}
    flags["bi_model_name_or_path"] = tiny.bert if model == "crobi" else None
    folder = run("glue_pairs", tmp_path / "out", train_file=file, test_file=file, **flags)  # it overshoots
    again = run("glue_pairs", tmp_path / "again", model_name_or_path=folder, test_file=file)
    models = [folder]
    if model == "cross":  # the one model that does not clip by itself
        command("export", model_name_or_path=folder, output_dir=tmp_path / "onnx")
        models.append(tmp_path / "onnx")
        inputs = pairlab.load(tmp_path / "onnx").members[0].model_inputs([("THE DOG", "a cat"), ("a cat", "the dog")])
        assert inputs["input_ids"][0].tolist() == inputs["input_ids"][1].tolist()  # it sorts and lower-cases too
    answers = [pairlab.load(one, "cpu").predict([row[:2] for row in rows]) for one in models]
    for records in (*answers, read_predictions(folder, "test"), read_predictions(again, "test")):
        scores = [record["prediction"] for record in records]
        assert min(scores) >= 0.5
        assert max(scores) <= 4.5
        assert {0.5, 4.5} & set(scores)


def test_the_score_on_unseen_pairs_stands_beside_the_score(tiny, tmp_path, capsys):
    header = ("sentence1", "sentence2", "label")
    copies = [(second.upper(), f" {first}", label) for first, second, label in PAIRS[:20]]
    files = {
        "train_file": write_csv(tmp_path / "train.csv", [header, *PAIRS[:30]]),
        "validation_file": write_csv(tmp_path / "validation.csv", [header, *PAIRS[:10]]),
        "test_file": write_csv(tmp_path / "test.csv", [header, *copies, *PAIRS[30:]]),
    }
    folder = run("glue_pairs", tmp_path / "out", model="cross", model_name_or_path=tiny.bert, **files)
    expected = accuracy(read_predictions(folder, "test")[20:])
    assert results(folder)["test_unseen_accuracy"] == pytest.approx(expected)
    assert results(folder)["test_seen_rows"] == 20
    printed = capsys.readouterr().out
    assert f"| test: unseen rows | {expected:.4f} |" in " ".join(printed.split())
    assert "All 10 validation rows are also in train" in printed


def test_it_does_for_few_labels_in_python_too(tiny, tmp_path):
    rows = sample_rows("reviews_en.csv")[:60]
    flags = {"model": "fewshot", "model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path, "use_cpu": True}
    finished = pairlab.train_classifier(rows[:30], tmp_path / "out", test=rows, **flags)
    expected = accuracy(read_predictions(tmp_path / "out", "test")[30:])
    assert finished.results["test_unseen_accuracy"] == pytest.approx(expected)
    assert finished.results["test_accuracy"] > expected


@pytest.mark.parametrize("short", [10, 5])
def test_it_does_for_relatedness(tmp_path, capsys, short):
    header = ("sentence1", "sentence2", "score")
    rows = [(first, second, len(first) / 8) for first, second, _ in PAIRS]
    train = write_csv(tmp_path / "train.csv", [header, *rows[:-short]])
    flags = {"model": "lexical", "train_file": train, "validation_fraction": 0}
    leaky = run("str", tmp_path / "leaky", test_file=write_csv(tmp_path / "all.csv", [header, *rows]), **flags)
    assert results(leaky)["test_seen_rows"] == 60 - short
    assert f"| test: unseen rows | {results(leaky)['test_unseen_spearman']:.4f} |" in " ".join(
        capsys.readouterr().out.split()
    )


def test_folds_also_score_the_pairs_whose_sentences_do_not_recur(tmp_path):
    rows = [(first, second, len(first) / 8) for first, second, _ in PAIRS]
    file = write_csv(tmp_path / "train.csv", [("sentence1", "sentence2", "score"), *rows, *rows[:20]])
    found = results(run("str", tmp_path / "out", model="lexical", train_file=file, validation_fraction=0, folds=2))
    assert found["cv_seen_share/all"] == 0.5
    assert found["cv_unseen_spearman"] != found["cv_spearman"]


def test_a_split_without_training_rows_has_one_score(trained):
    assert not [key for key in results(trained("cross")) if "seen" in key]


def test_results_also_report_what_predict_answers(trained, tmp_path, capsys):
    files = {f"{split}_file": SAMPLES / f"pairs_{split}.csv" for split in ("validation", "test")}
    folder = run("glue_pairs", tmp_path, model_name_or_path=trained("cross"), target_precision=0.1, **files)
    answers = pairlab.load(folder, "cpu").predict([pair[:2] for pair in PAIRS])
    said = [pair[2] for pair, answer in zip(PAIRS, answers, strict=True) if answer["prediction"] == "paraphrase"]
    recall = said.count("paraphrase") / [pair[2] for pair in PAIRS].count("paraphrase")
    assert results(folder)["test_predict_recall"] == pytest.approx(recall)
    assert results(folder)["test_recall"] != pytest.approx(recall)
    assert "test: as predict answers" in capsys.readouterr().out


def test_a_model_that_has_learnt_nothing_is_not_told_to_say_yes_to_all(trained):
    assert pairlab.load(trained("cross")).rule.threshold == 0.5
