"""A damaged file in a checkpoint or a run folder ends in the same weights or a clear refusal."""

import random
import shutil
import stat
from types import SimpleNamespace

import pytest
import torch

import pairlab
from pairlab import PairlabError
from pairlab.errors import TrainingError, UsageError
from pairlab.runs.checksums import CHECKSUM_FILE, files_in
from pairlab.training import supervised
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import largest_difference, read_json, results

FLAGS = {"num_train_epochs": 2, "save_steps": 1, "max_eval_samples": 8, "max_predict_samples": 8}
PAIRS = [("The shop opens at nine.", "It opens at 9 am."), ("Exports rose.", "Exports fell.")]


def damage(folder, seed):
    """Delete, empty, cut, partly zero, or flip a bit of, one random file. Python files are never run by pairlab."""
    draws = random.Random(seed)
    path = folder / draws.choice([name for name in files_in(folder) if not name.endswith((".py", ".lock"))])
    content = bytearray(path.read_bytes())
    position = draws.randrange(len(content))
    kind = draws.choice(["delete", "empty", "cut", "zero", "flip"])
    if kind == "delete":
        path.unlink()
        return
    if kind == "empty":
        content.clear()
    elif kind == "cut":
        del content[position:]
    elif kind == "zero":
        content[position : position + 4096] = bytes(len(content[position : position + 4096]))
    else:
        content[position] ^= 1 << draws.randrange(8)
    path.write_bytes(content)


def interrupt(train, method, folder, step, **flags):
    training_step = PairlabTrainer.training_step

    def failing(trainer, *args, **kwargs):
        if trainer.state.global_step == step:
            raise KeyboardInterrupt
        return training_step(trainer, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PairlabTrainer, "training_step", failing)
        train(method, folder, **flags)
    return folder


@pytest.fixture(scope="module")
def finished(train, tmp_path_factory):
    return train("crobi", tmp_path_factory.mktemp("finished"), **FLAGS)


@pytest.fixture(scope="module")
def unfinished(train, tmp_path_factory):
    return interrupt(train, "crobi", tmp_path_factory.mktemp("unfinished"), 5, **FLAGS)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 30))])
def test_a_damaged_checkpoint_resumes_to_the_same_weights(train, finished, unfinished, tmp_path, seed):
    folder = shutil.copytree(unfinished, tmp_path / "run")
    damage(random.Random(seed).choice(sorted(folder.glob("checkpoint-*"))), seed)
    assert largest_difference(train("crobi", folder, **FLAGS), finished) == 0


@pytest.mark.parametrize("seed", range(70))
def test_a_damaged_run_folder_gives_the_same_answers_or_says_what_is_wrong(train, finished, tmp_path, caplog, seed):
    folder = shutil.copytree(finished, tmp_path / "run")
    damage(folder, seed)
    try:
        answers = pairlab.load(folder, "cpu").predict(PAIRS)
        if "has been changed since the run saved it" not in caplog.text:
            assert answers == pairlab.load(finished, "cpu").predict(PAIRS)
        assert largest_difference(train("crobi", folder, **FLAGS), finished) == 0
    except PairlabError as error:
        assert str(folder) in str(error) and error.pairlab_status == 2


def test_zeroed_weights_are_refused_by_every_reader(train, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-400, 2)
        file.write(bytes(400))
    attempts = (
        lambda: pairlab.load(folder),
        lambda: train("crobi", folder, **FLAGS),
        lambda: train("crobi", tmp_path / "next", model_name_or_path=folder, bi_model_name_or_path=None),
    )
    for attempt in attempts:
        with pytest.raises(PairlabError, match="model.safetensors is not as the run saved it"):
            attempt()
    (folder / CHECKSUM_FILE).unlink()
    assert len(pairlab.load(folder).predict(PAIRS)) == 2


def test_a_named_checkpoint_that_is_damaged_is_refused(train, unfinished, tmp_path):
    checkpoint = shutil.copytree(unfinished / "checkpoint-5", tmp_path / "checkpoint-5")
    (checkpoint / "optimizer.pt").write_bytes(bytes((checkpoint / "optimizer.pt").stat().st_size))
    with pytest.raises(UsageError, match="optimizer.pt in .* is damaged"):
        train("crobi", tmp_path / "run", resume_from_checkpoint=checkpoint, **FLAGS)


def test_a_finished_run_without_checksums_or_weights_is_no_success(train, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    for name in (CHECKSUM_FILE, "model.safetensors"):
        (folder / name).unlink()
    with pytest.raises(UsageError, match="has lost its model.safetensors"):
        train("crobi", folder, **FLAGS)


@pytest.mark.parametrize(("method", "logging_steps"), [("cross", 4), ("cross", 100), ("simcse", 4)])
def test_a_resumed_run_logs_the_losses_of_an_undisturbed_one(train, tmp_path, method, logging_steps):
    flags = {"num_train_epochs": 3, "save_steps": 1, "logging_steps": logging_steps, "per_device_train_batch_size": 8}
    whole = train(method, tmp_path / "whole", **flags)
    resumed = train(method, interrupt(train, method, tmp_path / "resumed", 6, **flags), **flags)
    assert results(resumed)["train_loss"] == pytest.approx(results(whole)["train_loss"])
    for name in ("loss", "alignment"):
        logs = [[entry.get(name) for entry in read_json(run / "training_log.json")] for run in (whole, resumed)]
        assert logs[0] == logs[1]


def test_a_resumed_run_counts_the_time_of_every_launch(train, tmp_path, monkeypatch):
    clock, step = SimpleNamespace(now=0.0), PairlabTrainer.training_step

    def step_of_a_minute(*args, **kwargs):
        clock.now += 60
        return step(*args, **kwargs)

    monkeypatch.setattr("pairlab.training.trainer.time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(PairlabTrainer, "training_step", step_of_a_minute)
    for stop in (2, 4):
        interrupt(train, "cross", tmp_path, stop, **FLAGS)
        clock.now += 3600
    resumed = results(train("cross", tmp_path, **FLAGS))
    assert resumed["train_runtime"] == 60 * resumed["train_steps"]


def test_repeating_a_finished_run_keeps_the_checkpoints_that_it_kept(train, tmp_path):
    train("cross", tmp_path, keep_checkpoints=True)
    assert list(train("cross", tmp_path).glob("checkpoint-*"))


@pytest.mark.parametrize("name", ["training_log.json", "data_check.json", "MRPC.tsv", "bigrams.tsv", CHECKSUM_FILE])
def test_a_user_s_file_in_the_output_folder_is_never_replaced(train, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=f"is not a run folder, and holds {name}"):
        train("cross", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_saved_weights_are_as_readable_as_the_other_files(trained):
    folder = trained("simcse")
    assert len({stat.S_IMODE((folder / name).stat().st_mode) for name in read_json(folder / CHECKSUM_FILE)}) == 1


@pytest.mark.parametrize("flags", [{}, {"validation_file": None, "test_file": None, "validation_fraction": 0}])
def test_a_run_whose_saved_model_gives_other_answers_is_not_finished(train, tmp_path, monkeypatch, flags):
    monkeypatch.setattr(supervised, "rescale_scores", lambda *_: None)  # the saved scores stay standardised
    with pytest.raises(TrainingError, match="does not give this run's own answers"):
        train("cross-scores", tmp_path, **flags)
    assert not (tmp_path / "run.json").exists() and list(tmp_path.glob("checkpoint-*"))


def test_an_encoder_that_is_saved_wrongly_is_noticed(train, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *_, **__: None)  # encoder/ stays random
    with pytest.raises(TrainingError, match="does not give this run's own answers"):
        train("simcse", tmp_path)
