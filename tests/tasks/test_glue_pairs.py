import json
import os
import shutil
import signal

import pytest
import torch
from filelock import FileLock
from sklearn.metrics import accuracy_score, f1_score

import pairlab
from pairlab.errors import Interrupted, TrainingError, UsageError
from pairlab.runs.files import read_predictions
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import (
    DATA,
    SAMPLES,
    largest_difference,
    needs_data,
    read_json,
    results,
    run,
    sample_rows,
    weights,
    write_csv,
)

pytestmark = pytest.mark.slow

NO_FILES = dict.fromkeys(("train_file", "validation_file", "test_file"))


def test_predictions_follow_the_input_and_the_metrics_follow_them(train, tmp_path, capsys):
    folder = train("crobi", tmp_path, dataloader_drop_last=True, per_device_eval_batch_size=7)
    records, rows = read_predictions(folder, "test"), sample_rows("pairs_test.csv")
    assert [[one["id"], *one["texts"], one["label"]] for one in records] == [list(row.values()) for row in rows]
    sides = [[record[side] for record in records] for side in ("label", "prediction")]
    assert results(folder)["test_accuracy"] == pytest.approx(accuracy_score(*sides))
    assert results(folder)["test_f1"] == pytest.approx(f1_score(*sides, pos_label="paraphrase"))
    printed = capsys.readouterr().out
    assert "majority class" in printed and all(line.startswith("|") for line in printed.split("\n") if line)


def test_scores_are_learnt_on_their_own_scale(train, tmp_path):
    folder = train("cross-scores", tmp_path, num_train_epochs=15, learning_rate=1e-2, max_train_samples=None)
    assert results(folder)["test_spearman"] > 0.7
    assert all(100 < record["prediction"] < 120 for record in read_predictions(folder, "test"))


def test_the_best_epoch_is_kept_and_patience_ends_the_run(train, tmp_path):
    flags = {"num_train_epochs": 30, "learning_rate": 2e-2, "early_stopping_patience": 2, "keep_checkpoints": True}
    folder = train("crobi", tmp_path, metric_for_best_model="loss", **flags)
    epochs = [entry for entry in read_json(folder / "training_log.json") if "eval_loss" in entry]
    best = min(epochs, key=lambda entry: entry["eval_loss"])
    assert best is epochs[-3] and len(epochs) < 30 and results(folder)["kept_step"] == best["step"]
    assert largest_difference(folder, folder / f"checkpoint-{best['step']}") == 0


@pytest.mark.parametrize("method", ["crobi", "cross", "bi"])
def test_a_trained_run_is_evaluated_with_labels_matched_by_name(trained, tmp_path, method):
    rows = [[*list(row.values())[:3], row["label"].upper()] for row in sample_rows("pairs_test.csv")]
    file = write_csv(tmp_path / "test.csv", [("id", "text1", "text2", "label"), *rows])
    folder = run("glue_pairs", tmp_path / "out", model_name_or_path=trained(method), test_file=file)
    assert results(folder)["test_f1"] == results(trained(method))["test_f1"]
    assert largest_difference(folder, trained(method)) == 0


def test_a_stock_classifier_with_another_label_order_is_matched_by_name(trained, tmp_path):
    predictor = pairlab.load(trained("cross"))
    with torch.no_grad():
        for weight in predictor.model.classifier.out_proj.parameters():
            weight.copy_(weight.flip(0))
    predictor.model.config.update({"id2label": {0: "PARAPHRASE", 1: "NOT_PARAPHRASE"}, "positive_label": None})
    predictor.model.save_pretrained(tmp_path / "flipped")
    predictor.processor.tokenizer.save_pretrained(tmp_path / "flipped")
    folder = run(
        "glue_pairs", tmp_path / "out", model_name_or_path=tmp_path / "flipped", test_file=SAMPLES / "pairs_test.csv"
    )
    ours, theirs = (read_predictions(one, "test") for one in (folder, trained("cross")))
    assert [record["prediction"] for record in ours] == [record["prediction"] for record in theirs]


def test_a_finished_run_is_left_alone_and_another_is_refused(train, trained, tmp_path):
    folder = shutil.copytree(trained("crobi"), tmp_path / "run")
    written = (folder / "model.safetensors").stat().st_mtime_ns
    train("crobi", folder, logging_steps=1, train_file=shutil.copy(SAMPLES / "pairs_train.csv", tmp_path))
    with pytest.raises(UsageError, match="--learning_rate was 0.001 and is now 0.5"):
        train("crobi", folder, learning_rate=0.5)
    with pytest.raises(UsageError, match="the train data has changed"):
        train("crobi", folder, train_file=SAMPLES / "pairs_test.csv")
    with FileLock(folder / ".lock"), pytest.raises(UsageError, match="Another run is using"):
        train("crobi", folder)
    assert (folder / "model.safetensors").stat().st_mtime_ns == written


def test_a_flag_can_be_corrected_after_a_launch_that_saved_nothing(train, tmp_path):
    with pytest.raises(UsageError, match="Choose from: dense, key, query, value"):
        train("crobi", tmp_path, use_peft=True, lora_target_modules="q_proj")
    assert (train("crobi", tmp_path, use_peft=True, lora_target_modules="query") / "run.json").exists()


def test_a_folder_of_other_files_is_not_overwritten(train, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UsageError, match="not a run folder"):
        train("crobi", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("last_step", [2, 3, 6])
def test_sigterm_saves_and_a_damaged_checkpoint_is_passed_over(train, tmp_path, monkeypatch, last_step):
    whole, step = train("crobi", tmp_path / "whole", num_train_epochs=2), PairlabTrainer.training_step

    def signalling(trainer, *args, **kwargs):
        if trainer.state.global_step == last_step - 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(PairlabTrainer, "training_step", signalling)
        train("crobi", tmp_path / "run", num_train_epochs=2)
    damaged = shutil.copytree(tmp_path / "run" / f"checkpoint-{last_step}", tmp_path / "run" / "checkpoint-9")
    (damaged / "optimizer.pt").unlink()
    assert largest_difference(whole, train("crobi", tmp_path / "run", num_train_epochs=2)) == 0


def test_a_diverging_run_stops(train, tmp_path):
    with pytest.raises(TrainingError, match="Lower --learning_rate"):
        train("cross-scores", tmp_path, optim="sgd", learning_rate=1e30, max_grad_norm=0, warmup_steps=0)
    assert not (tmp_path / "run.json").exists()


def test_report_to_logs_and_no_token_is_stored(train, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", str(tmp_path / "board"))
    folder = train("crobi", tmp_path / "run", report_to="tensorboard", hub_token="hf_secret", keep_checkpoints=True)
    assert b"eval/accuracy" in b"".join(path.read_bytes() for path in (tmp_path / "board").rglob("events*"))
    assert not [path for path in folder.rglob("*") if path.is_file() and b"hf_secret" in path.read_bytes()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "weight_decay: 2e-5\neval_strategy: no\nseed: 1\ntext_columns: [sentence2, sentence1]"),
        (
            "a.json",
            json.dumps(
                {"weight_decay": 2e-5, "eval_strategy": "no", "seed": 1, "text_columns": ["sentence2", "sentence1"]}
            ),
        ),
    ],
)
def test_flags_override_a_config_file(train, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    given = read_json(train("bi", tmp_path / "run", config=tmp_path / name, seed=7) / "run.json")["arguments"]
    assert (given["weight_decay"], given["eval_strategy"], given["seed"]) == (2e-5, "no", 7)
    assert given["text_columns"] == ["sentence2", "sentence1"]


@needs_data
@pytest.mark.parametrize(
    ("task", "folder", "file", "rows", "answers"),
    [
        ("mrpc", "mrpc_glue", "MRPC.tsv", 1725, {"0", "1"}),
        ("rte", "", "RTE.tsv", 3000, {"entailment", "not_entailment"}),
    ],
)
def test_an_unlabelled_test_split_gives_a_submission(train, tmp_path, task, folder, file, rows, answers):
    train("bi", tmp_path, **NO_FILES, task_name=task, data_dir=DATA / folder, max_eval_samples=20)
    header, *lines = (line.split("\t") for line in (tmp_path / file).read_text().splitlines())
    assert header == ["index", "prediction"] and [index for index, _ in lines] == list(map(str, range(rows)))
    assert {answer for _, answer in lines} <= answers and "test_accuracy" not in results(tmp_path)


def test_a_head_for_three_labels_is_rebuilt_for_two_and_the_user_is_told(train, tmp_path, caplog):
    files = {"train_file": SAMPLES / "nli.csv", "validation_file": None, "test_file": None}
    three = train("cross", tmp_path / "three", **files)
    two = train("cross", tmp_path / "two", model_name_or_path=three, learning_rate=1e-9)
    assert "New output layer for not_paraphrase, paraphrase (the model gave contradiction, entailment" in caplog.text
    before, after = weights(three), weights(two)
    changed = {
        name
        for name in before
        if before[name].shape != after[name].shape or not before[name].allclose(after[name], atol=1e-6)
    }
    assert changed == {"classifier.out_proj.weight", "classifier.out_proj.bias"}


def test_an_undefined_correlation_is_never_the_best(train, tmp_path, monkeypatch):
    scores = iter([float("nan"), 0.1, float("nan")])
    monkeypatch.setattr("run_glue_pairs.validation_metrics", lambda _: lambda _: {"spearman": next(scores, 0)})
    assert results(train("cross-scores", tmp_path, num_train_epochs=3))["kept_step"] == 6
