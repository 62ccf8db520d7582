"""A run keeps the defaults that it began with, and only those."""

import shutil

import pytest

from pairlab.errors import UsageError
from pairlab.jobs.pairs.arguments import PAPER_SETTINGS
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import largest_difference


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
