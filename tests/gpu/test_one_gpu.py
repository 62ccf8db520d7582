"""Every method on a real GPU, with tiny models and no download. `make test-gpu` runs these."""

import numpy as np
import pytest
import torch

import pairlab
from pairlab.runs.files import read_predictions
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import SAMPLES, command, largest_difference, needs_gpu, read_json, results, table, weights
from tests.scripts.test_every_model import CLASSIFIERS, ENCODERS, UNTRAINED, numbers

pytestmark = needs_gpu
TRAINED = [method for method in CLASSIFIERS + ENCODERS if method not in UNTRAINED]


def assert_same_answers(folder, device, tolerance):
    stored = read_predictions(folder, "test")
    again = pairlab.load(folder, device, dtype="float32").predict([record["texts"] for record in stored], plain=True)
    np.testing.assert_allclose(numbers(again), numbers(stored), atol=tolerance)


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_a_run_gives_its_own_answers_on_either_device(train, tmp_path, method):
    exact = {"dtype": "float32"} if method.startswith("fewshot") else {}
    folder = train(method, tmp_path, use_cpu=False, **exact)
    assert read_json(folder / "run.json")["hardware"] == torch.cuda.get_device_name()
    assert_same_answers(folder, "cuda", 2e-3)
    assert_same_answers(folder, "cpu", 2e-3)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("method", TRAINED)
def test_mixed_precision_trains(train, tmp_path, method, precision):
    folder = train(method, tmp_path, use_cpu=False, **{precision: True})
    assert read_json(folder / "run.json")["hardware"] == torch.cuda.get_device_name()
    assert np.isfinite(results(folder)["train_loss"])
    assert all(tensor.dtype == torch.float32 and tensor.isfinite().all() for tensor in weights(folder).values())


@pytest.mark.parametrize(
    ("method", "flags"),
    [
        ("crobi", {}),
        ("crobi", {"fp16": True}),
        ("crobi", {"bf16": True, "smart": True}),
        ("crobi", {"use_peft": True, "reuse_head": True, "class_weights": "balanced"}),
        ("encoder", {"fp16": True, "activation_checkpointing": True}),
        ("weighted", {"bf16": True, "gradient_cache": 8}),
    ],
)
def test_a_broken_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch, caplog, method, flags):
    flags = {"use_cpu": False, "num_train_epochs": 3, "save_steps": 1, "optim": "sgd", "learning_rate": 0.1, **flags}
    whole, step = train(method, tmp_path / "whole", **flags), PairlabTrainer.training_step

    def failing(trainer, *args, **kwargs):
        if trainer.state.global_step == 4:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PairlabTrainer, "training_step", failing)
        train(method, tmp_path / "broken", **flags)
    assert largest_difference(whole, train(method, tmp_path / "broken", **flags)) < 1e-4
    assert "checkpoint-4" in caplog.text


@pytest.mark.parametrize("method", ["crobi", "cross"])
def test_a_teacher_answers_on_the_gpu(train, trained, tmp_path, method):
    flags = {"teacher": trained(method), "teacher_cache_dir": tmp_path / "cache"}
    assert_same_answers(train("cross", tmp_path / "run", use_cpu=False, **flags), "cpu", 2e-3)


@pytest.mark.parametrize("method", ["crobi", "cross", "bi", "encoder"])
def test_a_gpu_predicts_in_half_precision(trained, method):
    stored, model = read_predictions(trained(method), "test"), pairlab.load(trained(method), "cuda")
    found = numbers(model.predict([record["texts"] for record in stored], plain=True))
    assert model.members[0].precision.in_use == "half"
    np.testing.assert_allclose(found, numbers(stored), atol=0.02)


def test_predict_and_mine_agree_with_the_cpu(trained, tiny, tmp_path):
    answers, groups = {}, {}
    for device in ("cpu", "cuda"):
        model = {"model_name_or_path": trained("crobi"), "device": device, "dtype": "float32"}
        answers[device], groups[device] = tmp_path / f"{device}.csv", tmp_path / f"groups-{device}.csv"
        command("predict", input_file=SAMPLES / "pairs_test.csv", output_file=answers[device], **model)
        retriever = {"bi_model_name_or_path": tiny.bert}
        command("mine", input_file=SAMPLES / "reviews_en.csv", output_file=groups[device], **retriever, **model)
    assert [row["prediction"] for row in table(answers["cuda"])] == [row["prediction"] for row in table(answers["cpu"])]
    assert [row["group"] for row in table(groups["cuda"])] == [row["group"] for row in table(groups["cpu"])]
