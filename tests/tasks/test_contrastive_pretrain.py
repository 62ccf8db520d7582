import shutil

import numpy as np
import pytest
import torch

from pairlab.tasks.pretraining import guide
from pairlab.tasks.pretraining.callbacks import WarnOfIdleContrast
from tests.helpers import SAMPLES, as_flags, python, read_json, results, run, sample_rows, weights

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", ["weighted", "simcse", "tsdae"])
def test_the_loss_falls(train, tmp_path, methods, method):
    flags = {"validation_file": methods[method][1]["train_file"], "max_eval_samples": 32, "num_train_epochs": 6}
    log = read_json(train(method, tmp_path, **flags, learning_rate=1e-2) / "training_log.json")
    losses = [entry["eval_loss"] for entry in log if "eval_loss" in entry]
    assert len(losses) == 6 and losses[-1] < 0.95 * losses[0] and results(tmp_path)["eval_loss"] == losses[-1]


def test_the_log_has_the_negatives_and_the_geometry(trained):
    found = results(trained("weighted"))
    assert 0.1 < found["train_masked_share"] < 0.4 and found["train_negatives"] > 16
    assert found["train_uniformity"] < 0 < found["train_alignment"]
    assert all(name.startswith("encoder.") for name in weights(trained("weighted")))  # the guide is not stored


def test_the_guide_runs_once_for_a_corpus(train, tiny, tmp_path, monkeypatch):
    calls, write = [], guide._write_vectors
    monkeypatch.setattr(guide, "_write_vectors", lambda *args: calls.append(len(args[2])) or write(*args))
    flags = {"guide_cache_dir": tmp_path, "guide_model_name_or_path": shutil.copytree(tiny.bert, tmp_path / "guide")}
    train("weighted", tmp_path / "a", **flags, num_train_epochs=2)
    train("weighted", tmp_path / "b", **flags, seed=2)
    train("weighted", tmp_path / "c", **flags, max_train_samples=30)
    shutil.copy(f"{tiny.steady}/model.safetensors", tmp_path / "guide")
    train("weighted", tmp_path / "d", **flags)
    assert calls == [40, 30, 40]


def test_the_quantile_of_a_corpus_of_the_papers_size_needs_no_square_matrix():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 718_160)
    vectors = np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float16)
    assert guide.cosine_quantile(vectors, 0.75) == pytest.approx(np.cos(np.pi / 4), abs=0.02)


def test_40000_texts_train_in_less_memory_than_their_pairs_would_take(methods, tmp_path):
    (file := tmp_path / "texts.txt").write_text("".join(f"text {number}\n" for number in range(40_000)))
    flags = methods["weighted"][1] | {"train_file": file, "max_train_samples": None, "max_steps": 1, "use_cpu": True}
    # Through a small process, since on Linux a child's peak memory begins at its parent's.
    through = ("-c", "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True)")
    python(
        *through, "run_contrastive_pretrain.py", *as_flags(flags), "--output_dir", tmp_path / "run", OMP_NUM_THREADS=1
    )
    assert results(tmp_path / "run")["train_peak_memory_gb"] < 40_000**2 * 2 / 1e9  # one matrix of float16


def test_masking_nearly_everything_is_warned_of(train, tmp_path, caplog):
    train("weighted", tmp_path, threshold_quantile=None, threshold=-1, augmentations="none")
    assert caplog.text.count("Nearly all negatives are masked") == 1


@pytest.mark.parametrize(("uniformity", "warned"), [(-0.001, True), (-1.5, False)])
def test_collapse_is_warned_of(caplog, uniformity, warned):
    WarnOfIdleContrast().on_log(None, type("State", (), {"global_step": 5}), None, logs={"uniformity": uniformity})
    assert ("collapsed" in caplog.text) == warned


@pytest.mark.parametrize(
    ("method", "flag", "prefix"),
    [
        ("crobi", "model_name_or_path", "cross_encoder."),
        ("crobi", "bi_model_name_or_path", "bi_encoder."),
        ("cross", "model_name_or_path", "roberta."),
        *((method, "model_name_or_path", "encoder.") for method in ("bi", "encoder", "lfcn", "weighted", "tsdae")),
    ],
)
def test_every_script_starts_from_a_pretraining_run(train, trained, tmp_path, method, flag, prefix):
    train(method, tmp_path, **{flag: trained("tsdae")}, learning_rate=1e-12)
    name = "encoder.layer.1.output.dense.weight"
    torch.testing.assert_close(weights(tmp_path)[prefix + name], weights(trained("tsdae") / "encoder")[name])
    if prefix in ("encoder.", "bi_encoder."):
        assert read_json(tmp_path / "config.json")["pooling"] == "cls"


def test_preview_trains_nothing(tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("\n".join(row["text"] for row in sample_rows("reviews_zh.csv")), "utf-8")
    run("contrastive_pretrain", tmp_path / "out", train_file=tmp_path / "texts.txt", preview=2)
    printed = capsys.readouterr().out
    assert "all 120 texts" in printed and printed.count("  + ") == 14 and not (tmp_path / "out").exists()
    run("contrastive_pretrain", tmp_path / "out", train_file=SAMPLES / "pairs_test.csv", preview=0)
    assert "all 120 texts" in capsys.readouterr().out
