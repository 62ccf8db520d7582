"""Train, save, load and compare: what every model must pass."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoProcessor, AutoTokenizer

import pairlab
from modeling.encoders import pool
from pairlab.runs.files import read_predictions
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import ROOT, largest_difference, python, read_json, results, run, weights, write_csv

CLASSIFIERS = ["crobi", "crobi-scores", "cross", "cross-scores", "bi", "bi-scores", "encoder", "crnn", "lfcn"]
CLASSIFIERS += ["encoder-tags"]
TRAINED_SCORERS = ["metric_mlp", "regressor", "bi-tuned", "stack", "stack-siamese", "stack-second"]
COUNTED = ["lexical", "lexical-dice", "ngd", "bigram"]
UNTRAINED = [*COUNTED, "bi-frozen", "stack-free", "fewshot", "fewshot-tags"]
CLASSIFIERS += TRAINED_SCORERS + UNTRAINED
ENCODERS = ["weighted", "simcse", "tsdae"]
TEXTS = ["A short one.", "房间很干净, and the staff were kind to us all week.", ""]


def numbers(records):
    return np.array(
        [list(one["probabilities"].values()) if "probabilities" in one else one["prediction"] for one in records]
    )


def assert_reloads(folder, batch_sizes=(1, 32), fast_path=True, tolerance=2e-5):
    """The saved model gives what the model in memory gave, also one row at a time and so without padding."""
    stored = [record for record in read_predictions(folder, "test") if all(record["texts"])]
    assert numbers(stored).std(0).min() > 1e-5
    for batch_size in batch_sizes:
        again = pairlab.load(folder, "cpu", fast_path=fast_path).predict(
            [record["texts"] for record in stored], batch_size, plain=True
        )
        np.testing.assert_allclose(numbers(again), numbers(stored), atol=tolerance)


@torch.no_grad()
def embeddings(folder):
    return AutoModel.from_pretrained(folder)(**AutoProcessor.from_pretrained(folder)(TEXTS)).embeddings.numpy()


def test_every_method_is_listed(methods):
    assert {*CLASSIFIERS, *ENCODERS} == set(methods)


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_a_classifier_reloads(trained, method):
    assert_reloads(trained(method))


@pytest.mark.parametrize("method", [method for method in CLASSIFIERS if method not in COUNTED])
@pytest.mark.slow
def test_a_classifier_reloads_without_the_fast_path(train, tmp_path, method):
    assert_reloads(train(method, tmp_path, fast_path=False), fast_path=False)


@pytest.mark.parametrize("method", CLASSIFIERS + ENCODERS)
def test_a_run_folder_is_complete_and_holds_no_pickle(trained, method):
    folder = trained(method)
    record = read_json(folder / "run.json")
    assert (record["format_version"], record["method"]) == (1, method.partition("-")[0])
    assert all(about["rows"] > 0 for about in record["data"].values())
    assert method in UNTRAINED or np.isfinite(results(folder)["train_loss"])
    assert record["method"] in (folder / "README.md").read_text("utf-8")
    assert not [path for path in folder.rglob("*") if path.suffix in (".bin", ".pt", ".pth", ".pkl")]


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_a_trained_run_answers_a_test_file_without_labels(methods, trained, tmp_path, caplog, method):
    stored = read_predictions(trained(method), "test")
    header = ["sentence1", "sentence2"] if len(stored[0]["texts"]) == 2 else ["text"]
    file = write_csv(tmp_path / "new.csv", [header, *(record["texts"] for record in stored)])
    caplog.clear()
    flags = {name: methods[method][1].get(name) for name in ("problem_type", "vector_cache_dir")}
    folder = run(methods[method][0], tmp_path / "run", model_name_or_path=trained(method), test_file=file, **flags)
    np.testing.assert_allclose(numbers(read_predictions(folder, "test")), numbers(stored), atol=2e-5, rtol=1e-5)
    assert "Reading the labels" not in caplog.text


@pytest.mark.parametrize("method", ENCODERS)
def test_the_encoder_folder_gives_the_same_vectors_in_other_libraries(trained, method):
    from sentence_transformers import SentenceTransformer

    folder, expected = trained(method) / "encoder", embeddings(trained(method))
    np.testing.assert_allclose(SentenceTransformer(str(folder), device="cpu").encode(TEXTS), expected, atol=1e-5)
    stock, info = AutoModel.from_pretrained(folder, output_loading_info=True)
    assert type(stock).__module__.startswith("transformers.") and not info["missing_keys"]
    batch = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    pooled = pool(stock(**batch).last_hidden_state, batch["attention_mask"], "cls" if method == "tsdae" else "mean")
    np.testing.assert_allclose(pooled.detach(), expected, atol=1e-5)


def test_a_cross_run_gives_the_same_answers_in_sentence_transformers(trained):
    from sentence_transformers import CrossEncoder

    pairs, model = [TEXTS[:2], [TEXTS[1] * 50, TEXTS[0]]], pairlab.load(trained("cross"), "cpu")
    theirs = CrossEncoder(str(trained("cross")), device="cpu", trust_remote_code=True)
    expected = numbers(model.predict(pairs, plain=True))
    np.testing.assert_allclose(theirs.predict(pairs, apply_softmax=True), expected, atol=1e-5)


@pytest.mark.slow
def test_run_folders_load_in_a_process_without_pairlab(trained, tmp_path):
    stored = {str(trained(method)): read_predictions(trained(method), "test")[:5] for method in CLASSIFIERS}
    job = {
        "classifiers": {folder: [record["texts"] for record in records] for folder, records in stored.items()},
        "encoders": {str(trained(method)): TEXTS for method in ENCODERS},
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    python(
        ROOT / "tests/scripts/stranger.py", "job.json", "answers.json", cwd=tmp_path, HF_MODULES_CACHE=tmp_path / "m"
    )
    answers = read_json(tmp_path / "answers.json")
    for folder, records in stored.items():
        for way in ("model", "pipeline", "batched pipeline"):
            found = np.squeeze(answers[folder][way])
            np.testing.assert_allclose(found, numbers(records), atol=2e-5, err_msg=f"{folder}: {way}")
    for folder in job["encoders"]:
        np.testing.assert_allclose(answers[folder], embeddings(folder), atol=1e-5)


@pytest.mark.parametrize("method", ["crobi", "cross", "bi-scores", "encoder", "lfcn", "regressor", "stack"])
@pytest.mark.slow
def test_lora_reloads_with_the_same_scores(train, tmp_path, method):
    assert_reloads(train(method, tmp_path, use_peft=True, learning_rate=1e-2))


@pytest.mark.parametrize("method", ENCODERS)
def test_lora_changes_only_the_linear_layers_of_the_encoder(train, methods, tmp_path, method):
    after = weights(train(method, tmp_path, use_peft=True) / "encoder")
    before = AutoModel.from_pretrained(methods[method][1]["model_name_or_path"]).state_dict()
    changed = {name for name in before if "pooler" not in name and not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith("encoder.") and before[name].dim() == 2}


@pytest.mark.parametrize(
    ("method", "flags"),
    [
        *((method, {}) for method in ("cross-scores", "encoder", "crnn", "stack", *ENCODERS)),
        ("crobi", {"gradient_accumulation_steps": 2, "per_device_train_batch_size": 8}),
        ("crobi", {"use_peft": True}),
        ("crobi", {"smart": True}),
        ("cross", {"smart": True, "use_peft": True}),
        ("metric_mlp", {"per_device_train_batch_size": 16}),
        *((method, {"fast_path": False}) for method in ("crobi", "cross", "encoder", "stack", *ENCODERS)),
        ("weighted", {"use_peft": True, "gradient_cache": 8}),
    ],
)
@pytest.mark.slow
def test_resume_is_exact(train, tmp_path, monkeypatch, caplog, method, flags):
    flags = {"num_train_epochs": 3, "save_steps": 1, **flags}
    whole, step = train(method, tmp_path / "whole", **flags), PairlabTrainer.training_step
    for last_step in (2, 4):

        def failing(trainer, *args, last_step=last_step, **kwargs):
            if trainer.state.global_step == last_step:
                raise KeyboardInterrupt
            return step(trainer, *args, **kwargs)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(PairlabTrainer, "training_step", failing)
            train(method, tmp_path / "broken", **flags)
        assert not (tmp_path / "broken" / "run.json").exists()
    assert largest_difference(whole, train(method, tmp_path / "broken", **flags)) == 0
    assert "checkpoint-2" in caplog.text and "checkpoint-4" in caplog.text


@pytest.mark.parametrize("method", ["crobi", "cross", "simcse", "tsdae"])
@pytest.mark.slow
def test_activation_checkpointing_changes_nothing(train, tmp_path, method):
    plain = train(method, tmp_path / "plain", fast_path=False)
    saving = train(method, tmp_path / "saving", fast_path=False, activation_checkpointing=True)
    assert largest_difference(plain, saving) < 1e-6


@pytest.mark.parametrize("method", ["crobi", "weighted", "tsdae", "lfcn"])
@pytest.mark.slow
def test_bf16_trains_on_a_cpu(train, trained, tmp_path, method):
    folder = train(method, tmp_path, bf16=True)
    assert results(folder)["train_loss"] == pytest.approx(results(trained(method))["train_loss"], rel=0.1)
    assert {tensor.dtype for tensor in weights(folder).values()} == {torch.float32}
