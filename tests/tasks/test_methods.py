"""The tables of methods: a run continues as its own method, and a flag either acts or is refused."""

import importlib
import shutil
from dataclasses import fields

import numpy as np
import pytest

from modeling.base import MODELS
from pairlab.errors import UsageError
from pairlab.runs.files import read_predictions, write_json
from pairlab.tasks.classification import setup as classification
from pairlab.tasks.pairs import setup as pairs
from pairlab.tasks.pretraining import setup as pretraining
from pairlab.tasks.relatedness import setup as relatedness
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import SAMPLES, largest_difference, read_json, results, run

TASKS = {"glue_pairs": pairs, "str": relatedness, "classification": classification, "contrastive_pretrain": pretraining}
SCHEDULE = ("learning_rate", "per_device_train_batch_size", "weight_decay", "num_train_epochs")


def arguments(folder):
    return read_json(folder / "run.json")["arguments"]


def predictions(folder, split="test"):
    return [record["prediction"] for record in read_predictions(folder, split)]


@pytest.mark.parametrize("script", TASKS)
def test_every_row_names_real_flags_and_a_registered_model_and_is_tested(methods, script):
    task = TASKS[script]
    assert importlib.import_module(f"run_{script}").FLAG_GROUPS == task.FLAG_GROUPS
    flags = {field.name for kind in task.FLAG_GROUPS for field in fields(kind)}
    model_types = {model.config_class.model_type for model in MODELS.values()}
    for method in task.METHODS.values():
        assert {*method.flags, *method.defaults} <= flags, method.name
        assert method.model_type in {*model_types, None}, method.name
    assert {name.partition("-")[0] for name in methods if methods[name][0] == script} == set(task.METHODS)


@pytest.mark.parametrize(
    ("method", "expected"), [("crnn", (2e-3, 32, 0.0, 5.0)), ("metric_mlp", (1e-3, 64, 0.0, 20.0))]
)
def test_a_run_that_continues_from_a_folder_has_that_method_s_defaults(train, trained, tmp_path, method, expected):
    left_out = dict.fromkeys(("model", *SCHEDULE))
    used = arguments(train(method, tmp_path, model_name_or_path=trained(method), max_steps=1, **left_out))
    assert (used["model"], *(used[name] for name in SCHEDULE)) == (method, *expected)


def test_metric_mlp_continues_with_its_trained_network(train, trained, tmp_path):
    start = trained("metric_mlp")
    folder = train("metric_mlp", tmp_path, model=None, model_name_or_path=start, learning_rate=1e-12, seed=7)
    np.testing.assert_allclose(predictions(folder), predictions(start), atol=1e-3)


@pytest.mark.parametrize(("flag", "siamese"), [(None, True), (False, False)])
def test_a_siamese_stack_stays_one_unless_told_otherwise(train, trained, tmp_path, flag, siamese):
    folder = train("stack", tmp_path, model_name_or_path=trained("stack-siamese"), siamese=flag)
    assert read_json(folder / "config.json")["siamese"] is siamese


def test_folds_never_start_from_the_checkpoint_that_saw_all_pairs(train, tmp_path):
    plain = train("regressor", tmp_path / "plain", folds=2, keep_checkpoints=True)
    resumed = train("regressor", tmp_path / "resumed", folds=2, resume_from_checkpoint=next(plain.glob("checkpoint-*")))
    assert predictions(resumed, "folds") == predictions(plain, "folds")


@pytest.mark.parametrize(
    ("method", "flags", "message"),
    [
        ("cross", {"pooling": "max"}, "--pooling is for --model crobi or bi"),
        ("cross", {"bi_max_seq_length": 20}, "--bi_max_seq_length is for --model crobi or bi"),
        ("crnn", {"pooling": "max"}, "--pooling is for --model encoder or lfcn"),
        ("regressor", {"extend_vocabulary": True, "use_peft": True}, "--extend_vocabulary .* would leave random"),
        ("stack", {"extend_vocabulary": True, "freeze_embeddings": True}, "--extend_vocabulary .* would leave random"),
        ("stack-free", {"extend_vocabulary": True}, "--extend_vocabulary is for the cross-encoder"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(train, tmp_path, method, flags, message):
    with pytest.raises(UsageError, match=message):
        train(method, tmp_path / "out", **flags)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", ["crobi", "cross", "bi", "encoder", "lfcn", "regressor", "bi-tuned", "metric_mlp"])
def test_the_layers_of_a_trained_run_cannot_be_cut(train, trained, tmp_path, method):
    flags = {"model_name_or_path": trained(method), "bi_model_name_or_path": None, "num_layers": 1}
    with pytest.raises(UsageError, match="--num_layers cannot cut"):
        train(method, tmp_path, **flags)


@pytest.mark.parametrize(("method", "flags"), [("regressor", {"num_layers": 1}), ("lexical", {"measure": "dice"})])
def test_a_scorer_that_is_only_evaluated_cannot_be_changed(methods, trained, tmp_path, method, flags):
    with pytest.raises(UsageError, match="cannot change the trained scorer"):
        run("str", tmp_path, model_name_or_path=trained(method), test_file=methods[method][1]["test_file"], **flags)


def test_a_stored_run_with_a_flag_that_is_refused_today_can_be_repeated(train, trained, tmp_path):
    folder = shutil.copytree(trained("cross"), tmp_path / "run")
    record = read_json(folder / "run.json")
    record["arguments"]["pooling"] = "max"
    write_json(folder / "run.json", record)
    assert largest_difference(train("cross", folder, pooling="max"), trained("cross")) == 0


@pytest.fixture
def chain(tmp_path):
    """The flags of a run after MNLI, with no number of epochs. An epoch is one step."""
    (tmp_path / "mnli").mkdir()
    shutil.copy(SAMPLES / "nli.csv", tmp_path / "mnli" / "train.csv")
    flags = {"intermediate_tasks": "mnli", "data_dir": tmp_path, "intermediate_max_train_samples": 8}
    return flags | {"max_train_samples": 8, "num_train_epochs": None, "eval_strategy": "no", "save_strategy": "no"}


@pytest.mark.parametrize(
    ("flags", "stage", "final"), [({}, 3, 10), ({"num_train_epochs": 2}, 2, 2), ({"intermediate_epochs": 1}, 1, 10)]
)
def test_an_intermediate_task_has_the_paper_s_three_epochs_unless_flags_say(
    train, chain, tmp_path, flags, stage, final
):
    folder = train("cross", tmp_path / "run", **chain | flags)
    assert (results(folder / "stages/1-mnli")["train_steps"], results(folder)["train_steps"]) == (stage, final)


def test_a_stage_that_release_0_1_trained_for_ten_epochs_is_reused(train, chain, tmp_path, monkeypatch):
    chain["intermediate_dir"] = tmp_path / "stages"
    train("cross", tmp_path / "first", **chain | {"num_train_epochs": 10})
    record = read_json(tmp_path / "stages/1-mnli/run.json")
    del record["given_flags"]
    write_json(tmp_path / "stages/1-mnli/run.json", record)
    folders, stock_train = [], PairlabTrainer.train

    def noting(trainer, **kwargs):
        folders.append(trainer.args.output_dir)
        return stock_train(trainer, **kwargs)

    monkeypatch.setattr(PairlabTrainer, "train", noting)
    train("cross", tmp_path / "second", **chain)
    assert folders == [str(tmp_path / "second")]
