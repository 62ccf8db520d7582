"""Intermediate tasks: their schedules, their reuse, and what happens when one fails."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from data_utils.arguments import DataArguments
from data_utils.loading import Data
from pairlab.errors import TrainingError
from pairlab.runs.files import STARTED_FILE
from pairlab.tasks.pairs.chain import STAGE_SETTINGS, Stage, report_stage
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import (
    SAMPLES,
    largest_difference,
    read_json,
    results,
    sample_rows,
    weights,
    write_csv,
)

pytestmark = pytest.mark.slow

NO_FILES = dict.fromkeys(("train_file", "validation_file", "test_file"))


@pytest.fixture
def tasks(tmp_path):
    """Stand-ins for three tasks, each in a folder of its own."""
    pairs = [
        (row["sentence1"], row["sentence2"], int(row["label"] == "paraphrase")) for row in sample_rows("pairs_test.csv")
    ]
    for task in ("mnli", "paws", "mrpc"):
        (tmp_path / "data" / task).mkdir(parents=True)
        for split in ("train", "dev", "test"):
            write_csv(tmp_path / "data" / task / f"{split}.csv", [("sentence1", "sentence2", "label"), *pairs])
            if task == "mnli":
                shutil.copy(SAMPLES / "nli.csv", tmp_path / "data" / task / f"{split}.csv")
    return NO_FILES | {"data_dir": tmp_path / "data", "task_name": "mrpc"}


def test_a_chain_keeps_all_but_the_output_layer_and_reuses_its_stages(train, tasks, tmp_path, monkeypatch):
    starts, stock_train = [], PairlabTrainer.train

    def recording(trainer, **kwargs):
        starts.append({name: one.clone() for name, one in trainer.model.state_dict().items()})
        return stock_train(trainer, **kwargs)

    monkeypatch.setattr(PairlabTrainer, "train", recording)
    chain = tasks | {"intermediate_tasks": ["mnli", "paws"], "intermediate_dir": tmp_path / "stages"}
    chain |= {"intermediate_epochs": [2, 1], "intermediate_max_train_samples": [32, 20]}
    final = train("crobi", tmp_path / "first", **chain)
    stages = [tmp_path / "stages" / name for name in ("1-mnli", "2-paws")]
    assert [results(stage)["train_steps"] for stage in stages] == [4, 2]
    assert [stage["path"] for stage in read_json(final / "run.json")["stages"]] == list(map(str, stages))
    assert [len(start["head.out_proj.bias"]) for start in starts] == [3, 2, 2]
    for stage, start in zip(stages, starts[1:], strict=True):
        changed = {name for name, one in weights(stage).items() if not torch.equal(one, start[name])}
        assert changed - {"head.out_proj.bias"} == {"head.out_proj.weight"}
    train("crobi", tmp_path / "second", **chain, max_train_samples=20)
    assert len(starts) == 4


def schedule(folder):
    arguments = read_json(folder / "run.json")["arguments"]
    return arguments["learning_rate"], arguments["warmup_steps"]


@pytest.mark.parametrize(
    ("flags", "of_stage", "of_final"),
    [
        ({}, (1e-5, 0.2), (2e-5, 0.06)),
        ({"learning_rate": 2e-5, "warmup_steps": 0.06}, (2e-5, 0.06), (2e-5, 0.06)),
        ({"preset": "cpu"}, (5e-5, 0.06), (5e-5, 0.06)),
    ],
)
def test_a_stage_starts_gently_unless_told_otherwise(train, tasks, tmp_path, flags, of_stage, of_final):
    final = train("cross", tmp_path / "out", **tasks | {"learning_rate": None} | flags, intermediate_tasks=["paws"])
    assert (schedule(final / "stages/1-paws"), schedule(final)) == (of_stage, of_final)


@pytest.mark.parametrize("records_given_flags", [True, False])
def test_a_stored_stage_keeps_the_schedule_that_it_began_with(train, tasks, tmp_path, monkeypatch, records_given_flags):
    chain = tasks | {"intermediate_tasks": ["paws"], "intermediate_dir": tmp_path / "stages", "learning_rate": None}
    stage = tmp_path / "stages/1-paws"
    with monkeypatch.context() as older:
        older.setitem(STAGE_SETTINGS, "paper", {})
        first = train("cross", tmp_path / "first", **chain)
    if not records_given_flags:
        (stage / "run.json").write_text(json.dumps(read_json(stage / "run.json") | {"given_flags": None}))
    second = train("cross", tmp_path / "second", **chain)
    assert schedule(stage) == (2e-5, 0.06) and largest_difference(first, second) == 0


@pytest.mark.parametrize(("loss", "warns"), [(0.6, True), (0.56, True), (0.54, False)])
def test_a_stage_is_called_not_learnt_from_the_loss_of_its_class_shares(caplog, loss, warns):
    data = Data({"train": [{"label": label} for label in "aaab"]}, ["a", "b"], None, None)  # an entropy of 0.562
    report_stage(Stage(1, DataArguments(task_name="paws"), data), {"train_loss": loss})
    assert ("paws was not learnt" in caplog.text) == warns


def test_a_chain_shows_each_stage_and_warns_of_one_that_learnt_nothing(train, tasks, tmp_path, caplog):
    with caplog.at_level("INFO", logger="pairlab"):
        train("crobi", tmp_path / "out", **tasks, intermediate_tasks=["paws"], learning_rate=1e-12)
    stage = results(tmp_path / "out/stages/1-paws")
    assert f"{stage['eval_accuracy']:.4f}" in caplog.text
    assert f"paws was not learnt: its mean training loss is {stage['train_loss']:.3f}" in caplog.text
    assert stage_names(tmp_path / "out") == ["1-paws"]  # its encoder is unharmed


@pytest.fixture
def collapsing(monkeypatch):
    """Make a stage end with one vector for all inputs, if its rate is among the returned ones."""
    rates, stock_train = set(), PairlabTrainer.train

    def collapse(trainer, **kwargs):
        output = stock_train(trainer, **kwargs)
        if "1-paws" in trainer.args.output_dir and trainer.args.learning_rate in rates:
            encoder = getattr(trainer.model, "cross_encoder", trainer.model)
            *_, last = (one for one in encoder.modules() if isinstance(one, torch.nn.LayerNorm))
            last.weight.data *= 0.01
        return output

    monkeypatch.setattr(PairlabTrainer, "train", collapse)
    return rates


def stage_names(folder):
    return [Path(stage["path"]).name for stage in read_json(folder / "run.json")["stages"]]


@pytest.mark.parametrize("method", ["crobi", "cross", "bi"])
def test_a_collapsed_stage_is_trained_again_at_half_the_rate(train, tasks, tmp_path, collapsing, method):
    collapsing.add(2e-9)
    chain = tasks | {"intermediate_tasks": ["paws"], "intermediate_dir": tmp_path / "stages", "learning_rate": 2e-9}
    final = train(method, tmp_path / "first", **chain)
    retry = tmp_path / "stages/1-paws-retry"
    assert stage_names(final) == [retry.name] and (schedule(retry)[0], schedule(final)[0]) == (1e-9, 2e-9)
    norms = [name for name in weights(final) if "LayerNorm.weight" in name]
    assert norms and all(weights(final)[name].min() > 0.5 for name in norms)
    collapsing.add(1e-9)  # it would collapse if it were trained again
    assert largest_difference(final, train(method, tmp_path / "second", **chain)) == 0


def test_a_chain_stops_at_a_stage_that_collapses_twice(train, tasks, tmp_path, collapsing):
    collapsing.update({2e-9, 1e-9})
    with pytest.raises(TrainingError, match="collapsed in .* paws, also at a learning rate of 1e-09"):
        train("crobi", tmp_path / "out", **tasks, intermediate_tasks=["paws"], learning_rate=2e-9)
    assert not list((tmp_path / "out").glob("*.safetensors"))


@pytest.mark.parametrize(("share", "stage"), [(0.0, "1-paws"), (0.1, "1-paws-retry")])
def test_a_chain_resumes_from_the_stage_that_it_began_with(
    train, tasks, tmp_path, collapsing, monkeypatch, share, stage
):
    collapsing.add(2e-9)
    chain = tasks | {"intermediate_tasks": ["paws"], "learning_rate": 2e-9, "keep_checkpoints": True}
    with monkeypatch.context() as first_launch:
        first_launch.setattr("pairlab.tasks.pairs.collapse.COLLAPSED_SPREAD", share)
        folder = train("cross", tmp_path / "out", **chain)
    (folder / "run.json").rename(folder / STARTED_FILE)
    assert stage_names(train("cross", folder, **chain)) == [stage]
