"""The stack: its label-free mix, its blend, its second encoder and its preset."""

import random

import numpy as np
import pytest
import torch

import pairlab
from data_utils.semrel import WITH_TRAIN
from modeling import StackModel
from modeling.unpadded import UnpaddedLayers
from pairlab.runs.files import read_predictions
from pairlab.tasks.relatedness import blending, stack
from pairlab.training import presets
from tests.helpers import read_json, results, run, write_csv
from tests.tasks.test_str import NO_FILES, overlapping, write_semrel

HEADER = ("text1", "text2", "score")


@pytest.fixture
def preset(tiny, monkeypatch):
    encoders = {"en": (tiny.bert, tiny.roberta, 8.0), "other": (tiny.roberta, tiny.bert, 2.0)}
    for language, row in encoders.items():
        monkeypatch.setitem(presets.RELATEDNESS_ENCODERS, language, row)
    return {"preset": "cpu", "num_train_epochs": None}


def noise(count):
    rng = random.Random(101)
    return [(first, second, rng.random()) for first, second, _ in overlapping(1, count)]


def test_the_preset_learns_from_every_pair_and_scores_itself_on_held_out_ones(preset, tmp_path):
    def fit(name, rows):
        return run("str", tmp_path / name, train_file=write_csv(tmp_path / f"{name}.csv", [HEADER, *rows]), **preset)

    learnt = fit("learnt", overlapping(0, 120))
    assert read_json(learnt / "run.json")["data"].keys() == {"train"} and "train_loss" not in results(learnt)
    assert len(read_predictions(learnt, "folds")) == 120 and results(learnt)["cv_spearman"] > 0.9
    # Repeats of a pair must share a fold, or the term weights would seem to know even random scores.
    twice = noise(100) + [(second, first, score) for first, second, score in noise(100)]
    assert results(fit("noise", twice))["cv_spearman"] < 0.25


@pytest.mark.parametrize(("text", "weight"), [("The shop is open and it is {}", 8), ("Лавка открыта и это {}", 2)])
def test_the_preset_follows_the_language(preset, tmp_path, text, weight):
    file = write_csv(tmp_path / "a.csv", [HEADER[:2], *((text.format(n), text.format(n % 3)) for n in range(5))])
    arguments = read_json(run("str", tmp_path / "out", test_file=file, **preset) / "run.json")["arguments"]
    assert arguments["encoder_weight"] == weight and arguments["second_model_name_or_path"]


def test_an_encoder_that_says_nothing_fades_from_the_label_free_score(tiny, tmp_path, monkeypatch):
    file = write_csv(tmp_path / "a.csv", [HEADER, *overlapping(0, 200)])
    monkeypatch.setattr("modeling.modeling_stack.embed", lambda _, ids, *__: torch.randn(*ids.shape[:2], 8))
    monkeypatch.setattr("pairlab.tasks.relatedness.steps.check_saved_predictions", lambda *_: None)
    flags = {"bi_model_name_or_path": tiny.bert, "second_model_name_or_path": tiny.roberta, "encoder_weight": 50}
    folder = run("str", tmp_path / "out", test_file=file, **flags)
    assert abs(results(folder)["test_member_spearman_second_encoder"]) < 0.2 and results(folder)["test_spearman"] > 0.9
    assert pairlab.load(folder).model.free_mixes[0, -1] < 0.02


@pytest.mark.parametrize(("sign", "weight"), [(1, 1), (-1, 0)])
def test_a_transferred_encoder_counts_as_far_as_it_agrees_with_the_label_free_score(
    train, tmp_path, monkeypatch, sign, weight
):
    members = StackModel.members

    def with_a_copying_encoder(model, signals):
        copied = 7 + sign * 30 * members(model, signals)[:, stack.LABEL_FREE]
        return members(model, signals | {"joint": copied})

    monkeypatch.setattr(StackModel, "members", with_a_copying_encoder)
    flags = NO_FILES | {"track": "c", "language": ["afr"], "data_dir": write_semrel(tmp_path / "data")}
    slopes = pairlab.load(train("stack", tmp_path / "out", **flags)).model.trained_scales[:, 0]
    # Spanish has no validation pairs to measure the agreement on, so the encoder is left out there.
    expected = [0 if language == "esp" else weight for language in (*WITH_TRAIN, "afr")]
    np.testing.assert_allclose(30 * slopes, expected, atol=1e-3)


def test_a_tuned_second_encoder_gets_no_credit_for_remembering_train(tiny, tmp_path):
    files = {"train_file": write_csv(tmp_path / "train.csv", [HEADER, *noise(60)])}
    flags = {"model_name_or_path": tiny.steady, "num_train_epochs": 10, "learning_rate": 1e-2, "save_strategy": "no"}
    tuned = run("str", tmp_path / "bi", model="bi", validation_fraction=0, **files, **flags)
    flags = {"bi_model_name_or_path": tiny.bert, "second_model_name_or_path": tuned, "cross_encoder": False}
    folder = run("str", tmp_path / "stack", validation_fraction=0, **files, **flags)
    model = pairlab.load(folder).model
    assert model.config.second_is_tuned and model.blend.weight[0, -1] == 0 and model.free_mixes[0, -1] == 0
    assert "member_seconds/second_encoder" not in results(folder)  # it has not read train again
    points = torch.randn(4, len(model.feature_names) + 1)
    changed = points.index_fill(1, torch.tensor(len(model.feature_names) - 1), 9.0)
    assert torch.equal(model.kernel_inputs(points), model.kernel_inputs(changed))


def test_folds_encode_each_sentence_once(tiny, tmp_path, monkeypatch):
    rows, forward = [], UnpaddedLayers.forward
    monkeypatch.setattr(
        UnpaddedLayers,
        "forward",
        lambda self, states, **rest: rows.append(len(states)) or forward(self, states, **rest),
    )
    file = write_csv(tmp_path / "a.csv", [HEADER, *overlapping(0, 60)])
    run("str", tmp_path / "out", train_file=file, folds=4, bi_model_name_or_path=tiny.bert, cross_encoder=False)
    assert 100 < sum(rows) <= 120 + 16  # and the check of the saved model


def test_each_language_weighs_the_member_that_knows_it():
    rng = np.random.default_rng(0)
    members, languages = rng.normal(size=(1005, 2)), np.repeat([0, 1, 2], [500, 500, 5])
    labels = np.where(languages == 0, members[:, 0], 7 + members[:, 1])
    sample = blending.Sample(members, labels, languages, np.arange(1005) % 5)
    blends = blending.fit_language_blends(sample, np.array([0.5, 0.5]), 3)
    np.testing.assert_allclose(blends[:2], [[1, 0, 0], [0, 1, 7]], atol=0.1)
    np.testing.assert_allclose(blends[2, :2], [0.5, 0.5], atol=0.1)  # five pairs hardly move it


def test_validation_is_scored_by_a_blend_that_has_not_seen_it(trained):
    folder = trained("stack")
    stored = read_predictions(folder, "validation")
    again = [answer["score"] for answer in pairlab.load(folder).predict([record["texts"] for record in stored])]
    assert 1e-4 < np.abs(np.array(again) - [record["prediction"] for record in stored]).mean() < 0.1 * np.ptp(again)
    assert {"member_gain/cross_encoder", "member_seconds/cross_encoder"} <= results(folder).keys()


def test_pairs_that_share_no_sentence_with_train_are_scored_apart(tmp_path):
    train, new = list(overlapping(0, 40)), list(overlapping(1, 40))
    upside_down = [(first, second, 1 - score) for first, second, score in train]
    files = {"train_file": train, "test_file": upside_down + new}
    files = {name: write_csv(tmp_path / f"{name}.csv", [HEADER, *rows]) for name, rows in files.items()}
    found = results(run("str", tmp_path / "out", model="lexical", validation_fraction=0, **files))
    assert found["test_spearman"] < 0.5 < 0.9 < found["test_unseen_spearman"]
