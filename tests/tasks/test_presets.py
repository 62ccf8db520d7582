"""`--preset cpu`, `--reuse_head` and `--class_weights`, and what a run says about its device and its time."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from modeling import load_checkpoint
from pairlab.runs.files import read_predictions
from pairlab.training import callbacks, presets
from tests.helpers import SAMPLES, largest_difference, read_json, results, run, sample_rows, write_csv

pytestmark = pytest.mark.slow

NLI = ["contradiction", "entailment", "neutral"]
NO_TRAINING = {"learning_rate": 1e-12, "max_steps": 1, "validation_fraction": 0}


@pytest.fixture
def tiny_presets(tiny, monkeypatch):
    by_language = {"en": (tiny.roberta, tiny.bert), "zh": (tiny.bert, tiny.steady), "other": (tiny.steady, tiny.bert)}
    for language, encoders in by_language.items():
        monkeypatch.setitem(presets.PAIR_ENCODERS, language, encoders)
        monkeypatch.setitem(presets.PRETRAINING_ENCODERS, language, encoders)


@pytest.fixture(scope="module")
def nli(tiny, tmp_path_factory):
    """A stock classifier with NLI's classes, the sample pairs, and its logits for them."""
    folder = tmp_path_factory.mktemp("nli")
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(tiny.bert, id2label=dict(enumerate(NLI))).eval()
    tokenizer = AutoTokenizer.from_pretrained(tiny.bert)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    pairs = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_train.csv")]
    with torch.no_grad():
        logits = model(**tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")).logits
    return folder, pairs, logits.numpy()


def arguments(folder):
    return read_json(folder / "run.json")["arguments"]


def pairs_file(path, pairs, labels):
    rows = [(*pair, label) for pair, label in zip(pairs, labels, strict=True)]
    return write_csv(path, [("sentence1", "sentence2", "label"), *rows])


def test_the_pair_preset_follows_the_language_and_the_size(tiny, tiny_presets, tmp_path):
    texts = [row["text"] for row in sample_rows("reviews_zh.csv")[:33]]
    chinese = pairs_file(tmp_path / "zh.csv", list(zip(texts, texts[1:], strict=False)), [0, 1] * 16)
    english = SAMPLES / "pairs_test.csv"
    for file, expected in ((english, (tiny.roberta, tiny.bert)), (chinese, (tiny.bert, tiny.steady))):
        used = arguments(run("glue_pairs", tmp_path / file.stem, preset="cpu", train_file=file, num_train_epochs=None))
        assert (used["model_name_or_path"], used["bi_model_name_or_path"]) == expected
        assert used["num_train_epochs"] == presets.pair_epochs(30) > presets.pair_epochs(15_000)
        assert used["reuse_head"] and used["freeze_embeddings"]


@pytest.mark.parametrize(
    "schedule", [{}, {"num_train_epochs": 3}, {"early_stopping_patience": 9}, {"load_best_model_at_end": True}], ids=str
)
def test_the_pair_preset_keeps_its_last_epoch_and_the_best_of_a_user_s_schedule(tiny_presets, tmp_path, schedule):
    """The model learns nothing, so the epochs tie and the first counts as the best."""
    files = {"train_file": SAMPLES / "pairs_test.csv", "validation_file": SAMPLES / "pairs_train.csv"}
    flags = {"num_train_epochs": None, "learning_rate": 1e-12, "model": "cross"} | schedule
    found = results(run("glue_pairs", tmp_path, preset="cpu", **files, **flags))
    assert (found["kept_step"] == found["train_steps"]) == (not schedule)


def test_flags_and_config_files_override_the_preset(tiny, tiny_presets, tmp_path):
    (config := tmp_path / "flags.yaml").write_text("preset: cpu\nfreeze_embeddings: false\n")
    flags = {"train_file": SAMPLES / "pairs_test.csv", "model": "cross", "learning_rate": 2e-5, "reuse_head": False}
    used = arguments(run("glue_pairs", tmp_path / "run", config=config, **flags))
    assert (used["model_name_or_path"], used["bi_model_name_or_path"]) == (tiny.roberta, None)
    assert (used["learning_rate"], used["num_train_epochs"]) == (2e-5, 1)
    assert not used["reuse_head"] and not used["freeze_embeddings"]


@pytest.mark.parametrize(
    "flags", [{}, {"threshold": 0.8}, {"weighting": False}, {"objective": "simcse"}, {"objective": "tsdae"}], ids=str
)
def test_the_pretraining_preset_suits_every_objective(tiny, tiny_presets, tmp_path, flags):
    corpus = {"train_file": SAMPLES / "reviews_zh.csv", "max_train_samples": 40, "guide_cache_dir": tmp_path}
    used = arguments(run("contrastive_pretrain", tmp_path / "run", preset="cpu", **corpus, **flags))
    guided = not flags or "threshold" in flags
    assert used["model_name_or_path"] == tiny.bert
    assert used["guide_model_name_or_path"] == (tiny.steady if guided else None)
    assert (used["threshold_quantile"] is not None) == (not flags)
    assert bool(used["neighbour_weight"]) == guided


@pytest.mark.parametrize(("rules", "idle"), [(None, True), ("si", True), ("nt", False)])
def test_hard_negatives_without_their_rule_are_said_to_have_no_effect(tiny_presets, tmp_path, caplog, rules, idle):
    flags = {"train_file": SAMPLES / "reviews_zh.csv", "augmentations": rules, "hard_negatives": 1, "check_data": True}
    run("contrastive_pretrain", tmp_path, preset="cpu", **flags)
    assert ("--hard_negatives has no effect" in caplog.text) == idle


@pytest.mark.parametrize("method", ["cross", "crobi"])
@pytest.mark.parametrize("kind", ["two classes", "three classes", "scores"])
def test_a_reused_head_answers_before_any_training(nli, tiny, tmp_path, method, kind):
    """The labels follow the NLI head, which heeds the order, under names that say nothing of it."""
    folder, pairs, logits = nli
    signal = logits[:, 1] - logits[:, 0]
    if kind == "scores":
        labels, metric = 100 + signal, "test_spearman"
    else:
        borders = np.quantile(signal, [0.5] if kind == "two classes" else [1 / 3, 2 / 3])
        labels, metric = np.array(["z", "a", "m"])[np.digitize(signal, borders)], "test_accuracy"
    flags = NO_TRAINING | {"model": method, "model_name_or_path": folder, "symmetric": False}
    flags["bi_model_name_or_path"] = tiny.bert if method == "crobi" else None
    flags["train_file"] = pairs_file(tmp_path / "train.csv", pairs[:200], labels[:200])
    flags["test_file"] = pairs_file(tmp_path / "test.csv", pairs[200:], labels[200:])
    reused = results(run("glue_pairs", tmp_path / "reused", reuse_head=True, **flags))[metric]
    random = results(run("glue_pairs", tmp_path / "random", **flags))[metric]
    assert reused > 0.7 and reused > random + 0.15


def test_a_head_that_has_the_classes_is_kept_as_it_is(nli, tmp_path):
    flags = NO_TRAINING | {"model": "cross", "model_name_or_path": nli[0], "train_file": SAMPLES / "nli.csv"}
    assert largest_difference(run("glue_pairs", tmp_path, reuse_head=True, **flags), nli[0]) < 1e-6


def test_without_a_trained_head_crobi_starts_from_the_distance(tiny, tmp_path):
    pairs = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")]
    file = pairs_file(tmp_path / "a.csv", [*pairs, *((one, one) for one, _ in pairs)], ["no"] * 60 + ["yes"] * 60)
    flags = {"model_name_or_path": tiny.roberta, "bi_model_name_or_path": tiny.bert, "reuse_head": True}
    folder = run("glue_pairs", tmp_path / "run", train_file=file, test_file=file, **NO_TRAINING, **flags)
    assert results(folder)["test_accuracy"] > 0.9


def test_without_a_trained_head_the_cross_encoder_learns_from_the_first_step(tiny, tmp_path):
    flags = {"model_name_or_path": tiny.roberta, "bi_model_name_or_path": tiny.bert, "reuse_head": True}
    folder = run("glue_pairs", tmp_path, train_file=SAMPLES / "pairs_test.csv", **NO_TRAINING, **flags)
    model, processor = load_checkpoint(str(folder))
    model(**processor(["prices rose"], ["prices fell"]), labels=torch.tensor([0])).loss.backward()
    assert model.cross_encoder.get_input_embeddings().weight.grad.norm() > 1e-6


@pytest.mark.parametrize("method", ["crobi", "cross", "bi"])
def test_class_weights_move_the_answers_towards_their_class(train, tmp_path, method):
    def mean_probability(name):
        folder = train(method, tmp_path / name, class_weights=f"{name}=20", num_train_epochs=4, learning_rate=1e-2)
        return np.mean([record["probabilities"]["paraphrase"] for record in read_predictions(folder, "test")])

    assert mean_probability("paraphrase") > mean_probability("not_paraphrase") + 0.3


def test_class_weights_are_refused_where_they_cannot_act(train, trained, tmp_path):
    with pytest.raises(ValueError, match="needs classes"):
        train("crobi-scores", tmp_path, class_weights="balanced")
    with pytest.raises(ValueError, match="teacher's run"):
        train("cross", tmp_path, class_weights="balanced", teacher=trained("crobi"))


def test_a_run_names_its_device_and_estimates_its_time(train, tmp_path, caplog):
    train("cross", tmp_path, num_train_epochs=4)
    assert "Device: cpu (" in caplog.text and "--preset cpu" not in caplog.text
    assert caplog.text.count("The remaining 3 steps will take a minute or less") == 1


@pytest.mark.parametrize(("seconds", "text"), [(600, "10 minutes"), (9000, "2.5 hours"), (4 * 86400, "4 days")])
def test_long_times_are_worded_in_large_units(seconds, text):
    assert callbacks.rough_duration(seconds) == f"about {text}"


def test_the_paper_s_models_on_a_cpu_point_to_the_preset(tiny, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("pairlab.tasks.pairs.setup.CROSS_ENCODER", tiny.roberta)
    run("glue_pairs", tmp_path, train_file=SAMPLES / "pairs_test.csv", model="cross", check_data=True)
    assert "--preset cpu" in caplog.text
