import pytest
import torch
from scipy.stats import entropy
from transformers import AutoModelForSequenceClassification, TrainerState

from modeling import CrobiForSequenceClassification, CrobiProcessor
from modeling.backbones import load_tokenizer
from pairlab.errors import UsageError
from pairlab.training.smart import MovingAverage, adversarial_noise, divergence, noisy_embeddings
from tests.helpers import PLAIN_SGD, largest_difference, read_json, sample_rows


@pytest.fixture
def crobi(tiny):
    torch.manual_seed(0)
    model = CrobiForSequenceClassification.from_backbones(tiny.roberta, tiny.bert, initializer_range=0.3).eval()
    rows = sample_rows("pairs_test.csv")[:8]
    processor = CrobiProcessor(load_tokenizer(tiny.roberta), load_tokenizer(tiny.bert))
    return model, dict(processor([row["sentence1"] for row in rows], [row["sentence2"] for row in rows]))


def test_divergence_is_kl_in_both_directions_or_the_squared_difference():
    first, second = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    p, q = first.softmax(-1), second.softmax(-1)
    assert divergence(first, second).item() == pytest.approx(
        (entropy(p, q, axis=1) + entropy(q, p, axis=1)).mean(), 1e-5
    )
    assert divergence(torch.tensor([[1.0], [2.0]]), torch.tensor([[2.0], [5.0]])) == 5


def test_the_ascent_step_moves_predictions_far_more_than_random_noise_of_its_size(crobi):
    model, batch = crobi
    logits = model(**batch).logits
    noise = adversarial_noise(model, batch, logits, 1e-5, 1e-3)
    assert set(noise) == {model.cross_encoder.get_input_embeddings(), model.bi_encoder.get_input_embeddings()}
    for one in noise.values():
        torch.testing.assert_close(one.abs().amax((1, 2)), torch.full((len(one),), 1e-3), atol=6e-5, rtol=0)
    assert all(weight.grad is None for weight in model.parameters())

    def moved(by):
        with noisy_embeddings(model, by):
            return divergence(model(**batch).logits, logits)

    assert moved(noise) > 20 * moved({table: one * torch.randn_like(one).sign() for table, one in noise.items()})
    assert torch.equal(model(**batch).logits, logits)


def test_the_average_follows_closely_at_first_and_leaves_the_model_alone(tiny):
    model = AutoModelForSequenceClassification.from_pretrained(tiny.steady).train()
    batch, average = {"input_ids": torch.tensor([[2, 7, 9, 3]])}, MovingAverage(model, 0.999)
    before = model(**batch).logits
    model.classifier.bias.data += 100
    average.on_optimizer_step(None, TrainerState(global_step=9, max_steps=100), None)
    torch.testing.assert_close(average.logits(model, batch), before + 1)
    average.on_optimizer_step(None, TrainerState(global_step=10, max_steps=100), None)
    torch.testing.assert_close(average.logits(model, batch), before + 1 + 0.099)
    assert model.training
    torch.testing.assert_close(model(**batch).logits, before + 100)


@pytest.mark.parametrize("method", ["cross", "crobi-scores"])
def test_each_term_changes_training_and_without_both_it_is_plain(train, tmp_path, method):
    def run(name, **flags):
        return train(method, tmp_path / name, **PLAIN_SGD, **flags)

    plain = run("plain")
    assert largest_difference(plain, run("neither", smart=True, smart_weight=0, smart_proximal_weight=0)) == 0
    assert largest_difference(plain, run("smooth", smart=True, smart_proximal_weight=0)) > 1e-4
    assert largest_difference(plain, run("proximal", smart=True, smart_weight=0)) > 1e-4
    assert read_json(tmp_path / "smooth/run.json")["arguments"]["smart"] is True


@pytest.mark.parametrize("flags", [{"freeze_embeddings": True}, {"activation_checkpointing": True}, {"bf16": True}])
def test_smart_goes_with_other_flags(train, tmp_path, flags):
    smart = train("crobi", tmp_path / "smart", smart=True, smart_proximal_weight=0, **flags)
    assert 0 < largest_difference(train("crobi", tmp_path / "plain", **flags), smart) < 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"smart_weight": 3}, "--smart_weight needs --smart"), ({"smart": True, "smart_momentum": 1}, "below 1")],
)
def test_mistakes(train, tmp_path, flags, message):
    with pytest.raises(UsageError, match=message):
        train("cross", tmp_path, **flags)
