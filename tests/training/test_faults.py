import errno
import json
import math
import shutil
from contextlib import nullcontext

import pytest
import torch
from transformers import PreTrainedModel, Trainer

import pairlab
from modeling import CheckpointError
from pairlab import cli, runtime
from pairlab.errors import TrainingError
from pairlab.runs.checkpoints import latest_checkpoint
from pairlab.training import trainer
from tests.helpers import largest_difference, read_json

FULL = OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_keeps_the_last_good_checkpoint(train, tmp_path, monkeypatch):
    flags, save = {"num_train_epochs": 2, "save_steps": 2, "eval_strategy": "no"}, torch.save

    def failing(content, path, **options):
        save(content, path, **options)
        if "checkpoint-4" in str(path):
            raise FULL

    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="checkpoint-4.*Free some disk space"):
        patch.setattr(torch, "save", failing)
        train("cross", tmp_path / "full", **flags)
    assert latest_checkpoint(tmp_path / "full").name == "checkpoint-2" and not (tmp_path / "full/run.json").exists()
    assert (
        largest_difference(train("cross", tmp_path / "whole", **flags), train("cross", tmp_path / "full", **flags)) == 0
    )


def test_a_disk_that_fills_at_the_very_end_is_explained_and_loses_no_training(train, tmp_path, monkeypatch, capsys):
    def failing(*_):
        raise FULL

    monkeypatch.setattr(runtime, "tune_process", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr("pairlab.training.supervised.write_predictions", failing)
        cli.run(lambda _: train("cross", tmp_path), [])
    assert stop.value.code == 1 and "Free some disk space" in capsys.readouterr().err
    assert latest_checkpoint(tmp_path).name == "checkpoint-3"


@pytest.mark.parametrize("method", ["crobi", "encoder", "weighted", "stack"])
def test_a_model_s_own_code_never_runs_unasked(train, tiny, tmp_path, method):
    folder, mark = shutil.copytree(tiny.bert, tmp_path / "model"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w').close()")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | own))
    for attempt in (lambda: train(method, tmp_path / "out", model_name_or_path=folder), lambda: pairlab.load(folder)):
        with pytest.raises(CheckpointError, match="--trust_remote_code"):
            attempt()
    assert not mark.exists()


def test_the_code_inside_a_run_folder_is_not_what_pairlab_runs(trained, tmp_path):
    folder = shutil.copytree(trained("crobi"), tmp_path / "run")
    for path in folder.glob("*.py"):
        path.write_text("raise SystemExit('ran')")
    assert pairlab.load(folder).predict([("a", "b")]) == pairlab.load(trained("crobi")).predict([("a", "b")])


@pytest.mark.parametrize("method", ["crobi", "cross"])
def test_kernels_are_fetched_from_the_hub_only_on_request(trained, monkeypatch, method):
    folder, asked = trained(method), []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda model, wanted, *_: asked.append(wanted))
    pairlab.load(folder, "cpu")
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    pairlab.load(folder, "cpu")
    assert asked == [False, True]


@pytest.mark.parametrize(("overflows", "stops"), [(1, False), (trainer.MOST_OVERFLOWS, True)])
def test_under_fp16_only_a_lasting_overflow_ends_the_run(train, tmp_path, monkeypatch, overflows, stops):
    step = Trainer.training_step

    def overflowing(self, *args, **kwargs):
        loss = step(self, *args, **kwargs)
        self.args.fp16 = True
        return loss * math.inf if self.state.global_step < overflows else loss

    monkeypatch.setattr(Trainer, "training_step", overflowing)
    with pytest.raises(TrainingError, match="--bf16") if stops else nullcontext():
        train("cross", tmp_path, num_train_epochs=4)
    assert (tmp_path / "run.json").is_file() != stops


@pytest.mark.parametrize("save_strategy", ["epoch", "no"])
def test_another_failure_to_save_is_not_blamed_on_a_full_disk(train, tmp_path, monkeypatch, save_strategy):
    def refuse(*args, **kwargs):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("transformers.PreTrainedModel.save_pretrained", refuse)
    with pytest.raises(TrainingError, match="Permission denied. Remove the cause"):
        train("bi", tmp_path, save_strategy=save_strategy)
