"""A run keeps the defaults that it began with, and only those."""

import shutil
from contextlib import nullcontext

import pytest

from pairlab.errors import UsageError
from pairlab.runs.files import write_json
from pairlab.tasks.pairs.methods import PAPER_SETTINGS
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import largest_difference, read_json, sample_rows, write_csv


def test_a_run_resumes_with_its_own_defaults_after_ours_change(train, tmp_path, monkeypatch, caplog):
    flags = {"learning_rate": None, "save_steps": 1}
    expected, step = train("cross", tmp_path / "undisturbed", **flags), PairlabTrainer.training_step

    def interrupting(trainer, *args, **kwargs):
        if trainer.state.global_step == 1:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PairlabTrainer, "training_step", interrupting)
        train("cross", tmp_path / "run", **flags)
    monkeypatch.setitem(PAPER_SETTINGS, "per_device_train_batch_size", 4)
    assert largest_difference(train("cross", tmp_path / "run", **flags), expected) == 0
    assert "Keeping --per_device_train_batch_size 16" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"learning_rate": None}, "--learning_rate was 0.001 and is now 2e-05"),
        ({"weight_decay": 0.1}, "--weight_decay was 0.0 and is now 0.1"),
        ({"preset": "cpu"}, "--preset was paper and is now cpu"),
    ],
)
def test_a_flag_that_is_dropped_or_added_makes_another_run(train, trained, tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        train("cross", shutil.copytree(trained("cross"), tmp_path / "run"), **flags)


@pytest.mark.parametrize("fast_path", [True, False])
def test_activation_checkpointing_makes_another_run_only_where_it_ends_the_fast_path(train, tmp_path, fast_path):
    train("cross", tmp_path, fast_path=fast_path)
    with pytest.raises(UsageError, match="--activation_checkpointing was False") if fast_path else nullcontext():
        train("cross", tmp_path, fast_path=fast_path, activation_checkpointing=True)


def without_flags(folder, *names):
    """Make a run look as if it were older than these flags."""
    record = read_json(folder / "run.json")
    record["arguments"] = {name: value for name, value in record["arguments"].items() if name not in names}
    write_json(folder / "run.json", record)


def test_a_flag_that_is_newer_than_the_run_is_a_change_if_it_is_given(train, trained, tmp_path):
    folder = shutil.copytree(trained("cross"), tmp_path / "run")
    without_flags(folder, "reuse_head")
    train("cross", folder, reuse_head=False)
    with pytest.raises(UsageError, match="--reuse_head was False and is now True"):
        train("cross", folder, reuse_head=True)


def test_an_older_run_keeps_a_split_that_separates_reversed_pairs(train, tmp_path, caplog):
    rows = [tuple(row.values())[-3:] for row in sample_rows("pairs_test.csv")]
    mirrored = [(second, first, label) for first, second, label in rows]
    file = write_csv(tmp_path / "mirrored.csv", [("sentence1", "sentence2", "label"), *rows, *mirrored])
    flags = {"train_file": file, "validation_file": None}
    without_flags(train("cross", tmp_path / "run", group_reversed_pairs=False, **flags), "group_reversed_pairs")
    train("cross", tmp_path / "run", **flags)
    assert "already holds this run, finished" in caplog.text


def test_a_run_keeps_the_default_encoder_that_it_began_with(train, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("pairlab.tasks.pairs.setup.CROSS_ENCODER", tiny.roberta)
    folder = train("cross", tmp_path, model_name_or_path=None)
    monkeypatch.setattr("pairlab.tasks.pairs.setup.CROSS_ENCODER", tiny.bert)
    train("cross", folder, model_name_or_path=None)
    assert read_json(folder / "run.json")["arguments"]["model_name_or_path"] == tiny.roberta
    with pytest.raises(UsageError, match="--model_name_or_path was"):
        train("cross", folder, model_name_or_path=tiny.bert)
