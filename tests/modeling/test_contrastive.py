import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy

from data_utils.pretraining import ContrastiveCollator
from modeling import SimCSEModel, TextProcessor, WeightedContrastModel
from modeling.backbones import load_tokenizer
from modeling.negatives import noise_negatives
from tests.helpers import gradients, sample_rows

TEMPERATURE = 0.1


def rows_of(*examples):
    return [{"id": str(number), "texts": texts, "label": None, "line": 0} for number, texts in enumerate(examples)]


ROWS = rows_of(*((row["text"],) for row in sample_rows("reviews_zh.csv")[:30]))
GUIDE = np.random.default_rng(0).normal(size=(len(ROWS), 3))


def cosine(first, second):
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))


@pytest.fixture
def processor(tiny):
    return TextProcessor(load_tokenizer(tiny.bert))


def build(kind, name, **settings):
    return kind.from_backbone(name, temperature=TEMPERATURE, **settings).eval()


@pytest.mark.parametrize("threshold", [-1.0, 0.0, 0.6, 1.0])
@pytest.mark.parametrize("rules", [("si", "dn"), ("si", "dn", "nt")])
@torch.no_grad()
def test_the_loss_is_equation_4(tiny, processor, threshold, rules):
    model = build(WeightedContrastModel, tiny.bert, threshold=threshold)
    collator = ContrastiveCollator(processor, ROWS, rules, hard_negatives=0.7, corpus_negatives=1.5, guide=GUIDE)
    views = [collator.views(row) for row in ROWS[:8]]
    vector = {view.text: model(**processor(view.text)).embeddings[0].numpy() for row in views for view in row if view}
    losses, counts = [], []
    for own, (anchor, positive, *_) in enumerate(views):
        terms = [math.exp(cosine(vector[anchor.text], vector[positive.text]) / TEMPERATURE)]
        for other, row in enumerate(views):
            for slot, view in enumerate(row):
                if view is None or slot == 0 or (other, slot) == (own, 1) or view.stands_for == anchor.text:
                    continue
                if slot == 2 or cosine(GUIDE[anchor.guide_row], GUIDE[view.guide_row]) < threshold:
                    terms.append(math.exp(cosine(vector[anchor.text], vector[view.text]) / TEMPERATURE))
        losses.append(-math.log(terms[0] / sum(terms)))
        counts.append(len(terms) - 1)
    output = model(**collator(ROWS[:8]))
    assert output.loss.item() == pytest.approx(np.mean(losses), abs=1e-4)
    assert output.statistics["negatives"].item() == pytest.approx(np.mean(counts))


@torch.no_grad()
def test_the_neighbour_term_is_the_divergence_from_the_guide_over_other_texts(tiny, processor):
    plain, drawing = (build(WeightedContrastModel, tiny.bert, neighbour_weight=weight) for weight in (0.0, 3.0))
    collator = ContrastiveCollator(processor, ROWS, ("si", "nt"), hard_negatives=0.7, corpus_negatives=1.5, guide=GUIDE)
    views = [collator.views(row) for row in ROWS[:8]]
    vector = {view.text: plain(**processor(view.text)).embeddings[0].numpy() for row in views for view in row if view}
    candidates = [view for row in views for view in (row[1], *row[3:]) if view]
    divergences = []
    for anchor, *_ in views:
        others = [view for view in candidates if view.stands_for != anchor.text]
        own = softmax([cosine(vector[anchor.text], vector[view.text]) / TEMPERATURE for view in others])
        guides = softmax([cosine(GUIDE[anchor.guide_row], GUIDE[view.guide_row]) / TEMPERATURE for view in others])
        divergences.append(entropy(guides, own))
    batch = collator(ROWS[:8])
    assert np.mean(divergences) > 0.1
    assert (drawing(**batch).loss - plain(**batch).loss).item() == pytest.approx(3 * np.mean(divergences), abs=1e-3)


def test_the_neighbour_term_gathers_the_guide_s_topics_which_contrast_alone_does_not(tiny, processor):
    topics = torch.arange(12) % 3
    batch = ContrastiveCollator(processor, ROWS, guide=np.eye(3)[topics])(ROWS[:12])
    found = {}
    for weight in (0.0, 1.0):
        model = build(WeightedContrastModel, tiny.bert, neighbour_weight=weight, threshold=1.0 + 1e-3)
        optimizer = torch.optim.Adam(model.parameters(), 3e-3)
        for _ in range(30):
            optimizer.zero_grad()
            model(**batch).loss.backward()
            optimizer.step()
        vectors = torch.nn.functional.normalize(model(**batch).embeddings)
        nearest = (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)
        found[weight] = (topics[nearest] == topics).sum()
    assert found[0.0] <= 8 and found[1.0] == 12


def test_a_text_alone_in_its_batch_has_no_neighbour_term(tiny, processor):
    model = build(WeightedContrastModel, tiny.bert, neighbour_weight=1.0).train()
    loss, found = gradients(model, ContrastiveCollator(processor, ROWS, guide=GUIDE)(ROWS[:1]))
    assert loss == 0 and found and not any(gradient.any() for gradient in found.values())


def test_with_every_negative_masked_the_loss_and_its_gradient_are_zero(tiny, processor):
    model = build(WeightedContrastModel, tiny.bert, threshold=-1.0).train()
    batch = ContrastiveCollator(processor, ROWS, corpus_negatives=1, guide=GUIDE)(ROWS[:8])
    loss, found = gradients(model, batch)
    assert loss == 0 and found and not any(gradient.any() for gradient in found.values())
    assert model(**batch).statistics["masked_share"] == 1


@torch.no_grad()
def test_with_none_masked_it_is_simcse(tiny, processor):
    batch = ContrastiveCollator(processor, ROWS, guide=GUIDE)(ROWS[:8])
    weighted, simcse = build(WeightedContrastModel, tiny.bert, threshold=1.0), build(SimCSEModel, tiny.bert)
    vectors = torch.nn.functional.normalize(simcse(**processor([row["texts"][0] for row in ROWS[:8]])).embeddings)
    expected = torch.nn.functional.cross_entropy(vectors @ vectors.T / TEMPERATURE, torch.arange(8))
    torch.testing.assert_close([weighted(**batch).loss, simcse(**batch).loss], [expected, expected])


@pytest.mark.parametrize(
    ("examples", "negatives"),
    [
        ([("Good food",), ("good  FOOD",), ("Bad food",)], (1 + 1 + 2) / 3),
        # The second row is another entailment of the first premise; the third contradicts with the first's entailment.
        ([("a", "b", "c"), ("a", "d"), ("e", "f", "b")], (2 + 3 + 4) / 3),
    ],
)
def test_repeated_texts_are_masked_without_a_guide(tiny, processor, examples, negatives):
    rows = rows_of(*examples)
    output = build(SimCSEModel, tiny.bert)(**ContrastiveCollator(processor, rows)(rows))
    assert output.statistics["negatives"].item() == pytest.approx(negatives)


def test_dropout_makes_the_two_views_differ(tiny, processor):
    model, batch = build(SimCSEModel, tiny.bert), ContrastiveCollator(processor, ROWS)(ROWS[:8])
    assert model(**batch).statistics["alignment"] < 1e-9 < 1e-3 < model.train()(**batch).statistics["alignment"]


def test_the_gradient_cache_equals_one_large_batch_and_keeps_less(tiny, processor):
    batch = ContrastiveCollator(processor, ROWS, ("dn", "nt"), hard_negatives=1, guide=GUIDE)(ROWS[:16])
    found, kept = [], []
    for cache in (None, 5):
        model = build(WeightedContrastModel, tiny.steady, gradient_cache=cache, threshold=0.5).train()
        found.append(gradients(model, batch))
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda one, to=sizes: to.append(one.numel()) or one, lambda one: one
        ):
            model(**batch)
        kept.append(sum(sizes))
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-3)
    assert kept[1] < kept[0] / 10


def test_the_gradient_cache_repeats_its_dropout(tiny, processor):
    batch = ContrastiveCollator(processor, ROWS)(ROWS[:16])
    plain, cached = (build(SimCSEModel, tiny.bert, gradient_cache=cache).train() for cache in (None, 64))
    torch.testing.assert_close(gradients(plain, batch), gradients(cached, batch))


def test_noise_negatives_are_added_and_climb_towards_the_anchors(tiny, processor):
    model = build(WeightedContrastModel, tiny.bert, noise_negatives=True).train()
    assert model(**ContrastiveCollator(processor, ROWS)(ROWS[:8])).statistics["negatives"] == 7 + 8
    anchors, crowding = torch.eye(4, 16), []
    for steps in (0, 4):
        torch.manual_seed(0)
        crowding.append((anchors @ noise_negatives(anchors, 8, 0.05, steps).T / 0.05).logsumexp(-1).mean())
    assert crowding[1] > crowding[0]
