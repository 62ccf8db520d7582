import shutil

import numpy as np
import pytest
import torch

import pairlab
from modeling import load_checkpoint
from pairlab.inference import caches
from pairlab.inference import predictor as module
from pairlab.inference.errors import InferenceError
from pairlab.runs.files import read_predictions
from tests.helpers import SAMPLES, read_json, report, run, sample_rows
from tests.scripts.test_every_model import ENCODERS, TEXTS, embeddings, numbers

PAIRS = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_validation.csv")]
SAME = np.array([row["label"] == "paraphrase" for row in sample_rows("pairs_validation.csv")])


def said_yes(answers):
    return np.array([answer["prediction"] == "paraphrase" for answer in answers])


@pytest.mark.parametrize("method", ["crobi", "cross"])
def test_predict_uses_the_stored_rule_and_the_run_s_own_files_do_not(train, tmp_path, method):
    folder = train(method, tmp_path, target_precision=0.5)
    predictor, stored = pairlab.load(folder), read_predictions(folder, "validation")
    rule = read_json(folder / "config.json")["decision_rule"]
    answers, odds = predictor.predict(PAIRS), numbers(stored) ** (1 / rule["temperature"])
    scores = np.array([answer["score"] for answer in answers])
    np.testing.assert_allclose(scores, odds[:, 1] / odds.sum(1), atol=1e-4)
    assert (said_yes(answers) == (scores >= rule["threshold"])).all()
    assert rule["threshold"] != 0.5
    assert said_yes(answers)[SAME].all()  # half of the pairs are paraphrases, so that precision allows full recall
    assert (said_yes(stored) == (numbers(stored)[:, 1] > 0.5)).all()
    assert (said_yes(predictor.predict(PAIRS, plain=True)) == said_yes(stored)).all()
    assert said_yes(predictor.predict(PAIRS, threshold=np.median(scores))).sum() == 30


@pytest.mark.parametrize("both_orders", [False, True])
def test_progress_moves_with_each_batch_and_adds_up_to_the_rows(trained, monkeypatch, both_orders):
    monkeypatch.setattr(module, "WINDOW", 50)
    steps, ensemble = [], pairlab.load([trained("cross"), trained("crobi")])
    ensemble.predict(PAIRS + PAIRS[-3:], 8, both_orders=both_orders, progress=steps.append)
    assert sum(steps) == len(PAIRS) + 3 and max(steps) <= 8


def test_a_rule_can_be_refitted_without_training_and_is_never_stale(trained, train, tmp_path):
    def rule(name, **flags):
        return pairlab.load(run("glue_pairs", tmp_path / name, model_name_or_path=trained("crobi"), **flags)).rule

    assert rule("precise", validation_file=SAMPLES / "pairs_validation.csv", target_precision=0.55).precision >= 0.55
    assert SAME[said_yes(pairlab.load(tmp_path / "precise").predict(PAIRS))].mean() >= 0.55
    assert rule("kept", test_file=SAMPLES / "pairs_test.csv") == pairlab.load(trained("crobi")).rule
    assert rule("dropped", train_file=SAMPLES / "pairs_test.csv", validation_fraction=0).rows == 0
    with pytest.raises(ValueError, match="--target_precision needs"):
        train("cross-scores", tmp_path / "scores", target_precision=0.9)


def test_an_ensemble_of_runs_or_its_folder_gives_the_report_s_answers(trained, tmp_path):
    runs = [shutil.copytree(trained(method), tmp_path / "all" / method) for method in ("crobi", "cross", "bi")]
    report(tmp_path / "all/report", runs, "--ensemble", "three", "*")
    direct = pairlab.load(runs).predict(PAIRS)
    (folder,) = (tmp_path / "all").rename(tmp_path / "moved").glob("report/ensembles/*")
    ensemble = pairlab.load(folder)
    assert ensemble.predict(PAIRS) == direct and ensemble.rule.rows == 60
    np.testing.assert_allclose(
        numbers(ensemble.predict(PAIRS, plain=True)), numbers(read_predictions(folder, "validation")), atol=1e-5
    )
    shutil.rmtree(tmp_path / "moved/bi")
    with pytest.raises(InferenceError, match="needs its member .*bi"):
        pairlab.load(folder)


def test_scores_are_averaged_and_unlike_models_are_refused(trained):
    runs = [trained(method) for method in ("lexical", "regressor")]
    each = [numbers(pairlab.load(one).predict(PAIRS)) for one in runs]
    np.testing.assert_allclose(numbers(pairlab.load(runs).predict(PAIRS)), np.mean(each, 0))
    with pytest.raises(InferenceError, match="cannot be an ensemble"):
        pairlab.load([trained("crobi"), trained("encoder")])


@pytest.mark.parametrize("method", ["crobi", "cross", "regressor"])
def test_with_both_orders_swapping_changes_nothing(train, tmp_path, method):
    predictor, swapped = pairlab.load(train(method, tmp_path, symmetric=False)), [pair[::-1] for pair in PAIRS]
    one, other = (numbers(predictor.predict(pairs, plain=True)) for pairs in (PAIRS, swapped))
    assert np.abs(one - other).max() > 1e-5
    assert predictor.predict(PAIRS, both_orders=True) == predictor.predict(swapped, both_orders=True)
    np.testing.assert_allclose(
        numbers(predictor.predict(PAIRS, both_orders=True, plain=True)), (one + other) / 2, atol=2e-5
    )


@pytest.mark.parametrize("method", ["crobi", "bi", "metric_mlp", "stack", "simcse"])
def test_a_repeated_sentence_is_encoded_once_within_a_bounded_cache(trained, monkeypatch, method):
    monkeypatch.setattr(module, "WINDOW", 16)
    sentences = [first for first, _ in PAIRS[:12]]
    pairs, encoded = [(one, other) for one in sentences for other in sentences], []
    member = (predictor := pairlab.load(trained(method))).members[0]
    member.encoder.embeddings.register_forward_hook(lambda _, __, output: encoded.append(len(output)))
    cached = numbers(predictor.predict(pairs, 8))
    assert sum(encoded) == 12
    monkeypatch.setattr(caches, "MOST_BYTES", 2000)
    np.testing.assert_allclose(numbers(predictor.predict(pairs, 8)), cached, atol=1e-4)
    assert sum(encoded) > 50 and 0 <= member.caches[0].size <= 2000


def test_a_stream_reads_only_a_window_ahead(trained):
    inputs = iter([("a", "b")] * 3 * module.WINDOW)
    next(pairlab.load(trained("lexical")).stream(inputs))
    assert len(list(inputs)) == 2 * module.WINDOW


@pytest.mark.parametrize("method", ENCODERS)
def test_an_encoder_embeds_and_scores_pairs_by_cosine(trained, method):
    predictor, expected = pairlab.load(trained(method)), embeddings(trained(method))
    np.testing.assert_allclose(predictor.embed(TEXTS), expected, atol=1e-5)
    cosine = expected[0] @ expected[1] / np.linalg.norm(expected[:2], axis=1).prod()
    assert predictor.predict([TEXTS[:2]])[0]["score"] == pytest.approx(cosine, abs=1e-5)


def test_embed_gives_the_vectors_that_the_model_s_head_reads(trained):
    predictor, seen = pairlab.load(trained("crobi")), []
    predictor.model.head.register_forward_pre_hook(lambda _, inputs: seen.extend(one[0] for one in inputs[1:]))
    predictor.predict(PAIRS[:1])
    np.testing.assert_allclose(predictor.embed(PAIRS[0]), np.stack(seen), atol=1e-5)
    assert predictor.embed([]).shape == (0, 16) and predictor.predict([]) == []
    assert np.linalg.norm(predictor.embed(["a \ud800"], normalize=True)) == pytest.approx(1)
    with pytest.raises(InferenceError, match="no sentence vectors"):
        pairlab.load(trained("cross")).embed(TEXTS)


@pytest.mark.parametrize("inputs", ["text", ["text"], [("a", None)], [("a", "b", "c")], [None], [{"a": 1, "b": 2}]])
def test_wrong_inputs(trained, inputs):
    with pytest.raises(ValueError, match="pair of strings|takes a list"):
        pairlab.load(trained("lexical")).predict(inputs)


@torch.no_grad()
def test_the_loaded_model_gives_every_token_s_state_and_predicting_still_takes_the_shortcut(trained):
    predictor, lengths = pairlab.load(trained("cross"), "cpu"), []
    predictor.model.base_model.register_forward_hook(lambda _, __, output: lengths.append(output[0].size(1)))
    predictor.predict(PAIRS[:2])
    assert lengths == [1]
    stock, processor = load_checkpoint(str(trained("cross")), False)
    batch = processor(*zip(*PAIRS[:2], strict=True))
    ours, theirs = (model.eval().base_model(**batch).last_hidden_state for model in (predictor.model, stock))
    real = batch["attention_mask"].bool()
    np.testing.assert_allclose(ours[real], theirs[real], atol=1e-5)


def test_without_the_fast_path_the_model_is_as_saved_and_answers_the_same(trained):
    fast, stock = (pairlab.load(trained("crobi"), "cpu", fast_path=on) for on in (True, False))
    saved, _ = load_checkpoint(str(trained("crobi")), False)
    assert list(map(type, stock.model.modules())) == list(map(type, saved.modules()))
    assert fast.members[0].caches and not stock.members[0].caches
    np.testing.assert_allclose(numbers(stock.predict(PAIRS)), numbers(fast.predict(PAIRS)), atol=1e-4)
