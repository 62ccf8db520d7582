"""A user's mistake ends with status 2 and one short message that names the remedy."""

import importlib

import huggingface_hub
import pytest

from pairlab import cli, runtime
from tests.helpers import ROOT, SAMPLES, as_flags, python, write_csv

NO_FILES = dict.fromkeys(("train_file", "validation_file", "test_file"))


@pytest.mark.parametrize(
    ("method", "flags", "words"),
    [
        ("crobi", {"train_file": "nowhere.csv"}, ["nowhere.csv", "Check the path"]),
        ("crobi", {"label_column": "verdict"}, ["'verdict'", "--label_column", "'sentence1'"]),
        ("crobi", {"text_columns": ["a", "b"]}, ["'a'", "--text_columns"]),
        ("crobi", {"train_file": SAMPLES / "reviews_en.csv"}, ["--text_columns A B"]),
        (
            "crobi",
            {"train_file": "one_class.csv", "validation_file": None, "test_file": None},
            ["'yes'", "another class"],
        ),
        ("crobi", {"model_name_or_path": "no/such-model"}, ["no/such-model", "Check the name"]),
        ("crobi", {"bi_model_name_or_path": "."}, ["Name the folder"]),
        ("crobi", {"task_name": "mrcp"}, ["'mrcp'", "mrpc, qqp"]),
        ("crobi", {"intermediate_tasks": "mlni"}, ["'mlni'", "mnli"]),
        ("crobi", {"task_name": "mrpc", **NO_FILES}, ["from the Hub", "--data_dir"]),
        ("crobi", {"task_name": "mrpc", "data_dir": "."}, ["no mrpc data", "--data_dir"]),
        ("crobi", {"lerning_rate": 1}, ["--lerning_rate", "--learning_rate?"]),
        ("crobi", {"learning": 1}, ["Unknown flag --learning"]),
        ("crobi", {"model": "bert"}, ["--model", "crobi"]),
        ("crobi", {"metric_for_best_model": "auc"}, ["accuracy"]),
        ("crobi", {"train_file": None}, ["trained crobi model", "--train_file"]),
        ("crobi", {"config": "nowhere.yaml"}, ["--config"]),
        ("crobi", NO_FILES, ["--task_name", "--train_file"]),
        ("encoder", {"class_weights": "good=2"}, ["'good=2'", "negative, positive"]),
        ("crnn", {"model_name_or_path": None, "use_peft": None, "num_layers": 2}, ["--num_layers"]),
        ("weighted", {"augmentations": "typo"}, ["'typo'", "aav"]),
        ("weighted", {"threshold": 0.5}, ["--threshold or --threshold_quantile"]),
        ("weighted", {"guide_model_name_or_path": None}, ["thenlper/gte-base-zh"]),
        ("weighted", {"train_file": "blank.txt"}, ["blank.txt has no rows"]),
        ("simcse", {"threshold": 0.5}, ["--objective weighted"]),
        ("simcse", {"pairs": "nli", "train_file": SAMPLES / "pairs_test.csv"}, ["entailment", "--pairs dropout"]),
        ("stack", {"track": "a"}, ["--track", "--train_file"]),
        ("stack", {"track": "b", "language": "mar", **NO_FILES}, ["'mar'", "afr amh"]),
        ("stack", {"track": "a", **NO_FILES}, ["SemRel/SemRel2024", "--data_dir"]),
        ("stack", {"measure": "dice"}, ["--model lexical"]),
        ("stack", {"train_file": SAMPLES / "pairs_test.csv"}, ["line 2", "not a number"]),
        ("stack-free", {"folds": 3}, ["--folds", "scores"]),
        ("regressor", {"train_file": None}, ["learns from scores", "--train_file"]),
        ("ngd", {"corpus_files": "nowhere.txt"}, ["nowhere.txt"]),
        ("tsdae", {"deletion_ratio": 60}, ["between 0 and 1"]),
    ],
)
def test_a_mistake_is_explained(methods, tmp_path, monkeypatch, capsys, method, flags, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(runtime, "tune_process", lambda: None)
    write_csv(tmp_path / "one_class.csv", [("text1", "text2", "label"), *((n, n, "yes") for n in range(9))])
    (tmp_path / "blank.txt").write_text("\n \n")
    script, settings = methods[method]
    with pytest.raises(SystemExit) as stop:
        cli.run(importlib.import_module(f"run_{script}").main, as_flags(settings | flags | {"output_dir": "out"}))
    message = capsys.readouterr().err.splitlines()[-1]
    assert stop.value.code == 2 and message.startswith("error: ") and len(message) < 400
    assert all(word in message for word in words), message
    assert not (tmp_path / "out").exists()


def test_the_script_itself_shows_no_traceback(tmp_path):
    flags = ("--task_name", "qqp", "--output_dir", tmp_path)
    done = python(ROOT / "run_glue_pairs.py", *flags, check=False, HF_HUB_OFFLINE=1, HF_HOME=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and "--data_dir" in done.stderr and "Traceback" not in done.stderr
