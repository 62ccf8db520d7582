"""Training starts from the vectors of sentence-transformers, and a run keeps the layers and prompt that give them."""

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer import modules

import pairlab
from modeling import BiEncoderForSequenceClassification
from modeling.sentence_encoder import stored_pooling
from pairlab.inference.members import unit
from pairlab.runs.files import read_predictions
from tests.helpers import sample_rows, weights
from tests.modeling.sentence_models import TEXTS, library_vectors, save_sentence_model
from tests.scripts.test_every_model import assert_reloads, numbers

pytestmark = pytest.mark.slow

SHORT = TEXTS[:3]  # each method has a length of its own
STILL = {"learning_rate": 1e-12, "max_train_samples": 16, "max_eval_samples": 8, "save_strategy": "no"}


@pytest.fixture(scope="module")
def dense(tiny, tmp_path_factory):
    """A model with two poolings, a Dense layer of another width, normalisation and prompts."""
    torch.manual_seed(0)
    layers = [modules.Dense(32, 12), modules.Normalize()]
    prompts = {"prompts": {"query": "the shop: ", "passage": "good: "}, "default_prompt_name": "query"}
    return save_sentence_model(tiny.bert, tmp_path_factory.mktemp("dense"), ("mean", "cls"), layers, 20, **prompts)


@pytest.mark.parametrize(
    ("method", "flag", "prompt"),
    [
        ("bi", "model_name_or_path", None),
        ("bi", "model_name_or_path", "passage"),
        ("crobi", "bi_model_name_or_path", "passage"),
        ("encoder", "model_name_or_path", None),
        ("metric_mlp", "model_name_or_path", None),
        ("stack", "bi_model_name_or_path", "passage"),
        ("simcse", "model_name_or_path", "passage"),
    ],
)
def test_a_run_starts_from_the_librarys_vectors(train, dense, tmp_path, method, flag, prompt):
    folder = train(method, tmp_path, **STILL, **{flag: dense}, prompt=prompt)
    expected = library_vectors(dense, SHORT[::2], prompt_name=prompt)
    np.testing.assert_allclose(pairlab.load(folder, "cpu").embed(SHORT[::2], normalize=True), expected, atol=1e-5)
    if method == "simcse":
        np.testing.assert_allclose(unit(library_vectors(folder / "encoder", SHORT[::2])), expected, atol=1e-5)
    else:
        assert_reloads(folder, batch_sizes=[32])


@pytest.mark.parametrize(("method", "flags"), [("bi", {}), ("bi", {"use_peft": True}), ("stack-siamese", {})])
def test_the_dense_layer_is_trained_and_saved(train, dense, tmp_path, method, flags):
    folder = train(method, tmp_path, model_name_or_path=dense, max_eval_samples=8, **flags)
    (trained,) = [one for name, one in weights(folder).items() if name.endswith("sentence_layers.0.linear.weight")]
    assert 0 < (trained - weights(dense / "2_Dense")["linear.weight"]).abs().max() < 0.02
    assert_reloads(folder, batch_sizes=[32])


def test_a_run_passes_its_layers_on_and_keeps_its_pooling(train, dense, tmp_path):
    first = train("bi", tmp_path / "first", **STILL, model_name_or_path=dense)
    second = train("encoder", tmp_path / "second", **STILL, model_name_or_path=first)
    np.testing.assert_allclose(pairlab.load(second).embed(SHORT), pairlab.load(first).embed(SHORT), atol=1e-5)
    with pytest.raises(ValueError, match="Leave out --pooling"):
        train("bi", tmp_path / "third", model_name_or_path=first, pooling="max")


@pytest.mark.parametrize("method", ["crobi", "regressor", "lfcn", "tsdae"])
def test_an_encoder_whose_token_states_are_read_has_no_unused_layers(train, dense, tmp_path, method):
    folder = train(method, tmp_path, **STILL, model_name_or_path=dense)
    assert not [name for name in weights(folder) if "sentence_layers" in name]


def test_another_pooling_leaves_out_the_dense_layer_and_says_so(dense, caplog):
    model = BiEncoderForSequenceClassification.from_backbone(str(dense), pooling="max")
    assert model.classifier.in_features == 3 * 16 and "left out" in caplog.text


def test_training_leaves_out_a_final_normalisation(train, tiny, tmp_path):
    """A model shaped as all-MiniLM-L6-v2 trains exactly as its bare encoder does."""
    normalising = save_sentence_model(tiny.bert, tmp_path / "model", "mean", [modules.Normalize()], 8)
    assert stored_pooling(str(normalising)) == "mean"
    ours = weights(train("bi", tmp_path / "ours", model_name_or_path=normalising))
    bare = weights(train("bi", tmp_path / "bare", model_name_or_path=tiny.bert))
    torch.testing.assert_close(ours, bare, atol=0, rtol=0)


def test_the_guide_gives_the_librarys_vectors(train, dense, tmp_path):
    flags = {"guide_model_name_or_path": dense, "guide_prompt": "passage", "guide_cache_dir": tmp_path / "cache"}
    train("weighted", tmp_path / "run", **flags, max_train_samples=None, max_steps=1)
    (file,) = (tmp_path / "cache").glob("*.npy")
    expected = library_vectors(dense, [row["text"] for row in sample_rows("reviews_zh.csv")], prompt_name="passage")
    distances = np.abs(np.load(file)[:, None] - expected).max(-1)
    assert distances.min(1).max() < 1e-3


def test_the_stack_has_the_librarys_cosine_among_its_features(train, dense, tmp_path):
    model = pairlab.load(train("stack-free", tmp_path, model_name_or_path=dense), "cpu", fast_path=False)
    signals = model.model.signals(**model.processor([TEXTS[0]], ["It rains."]))
    first, second = library_vectors(dense, [TEXTS[0], "It rains."])
    assert signals["overlaps"][0, -1].item() == pytest.approx(first @ second, abs=1e-5)


def test_a_scoring_run_gives_its_own_scores_in_cross_encoder(trained):
    records = read_predictions(trained("cross-scores"), "test")[:4]
    theirs = CrossEncoder(str(trained("cross-scores")), device="cpu", trust_remote_code=True)
    np.testing.assert_allclose(theirs.predict([record["texts"] for record in records]), numbers(records), rtol=1e-5)
