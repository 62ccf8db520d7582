"""A large sheet's easy rows, which the first encoder does not read."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import cosine_similarity

import pairlab
from pairlab.labelling import answers, easy_rows, estimates, fewshot
from pairlab.labelling.easy_rows import Shortcut, fit_shortcut
from pairlab.labelling.features import Features
from pairlab.labelling.vectors import FrozenEncoder

WORDS = {"food": "tasty soup", "room": "clean bed", "staff": "kind waiter"}
FILLERS = ["the", "was", "very", "not", "and", "it", "good", "bad", "day", "order", "time", "again"]
LABELLED, SAMPLE, ROWS = 30, 120, 450
TOPICS = (list(WORDS) * ROWS)[:ROWS]


@pytest.fixture
def sheet():
    chance = random.Random(0)
    texts = [f"{WORDS[topic]} {' '.join(chance.sample(FILLERS, 4))}" for topic in TOPICS]
    return pd.DataFrame({"text": texts, "topic": TOPICS[:LABELLED] + [None] * (ROWS - LABELLED)})


@pytest.fixture
def flags(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "FEWEST_TEXTS", 2 * SAMPLE)
    monkeypatch.setattr(fewshot, "MOST_UNLABELLED", SAMPLE)
    encoders = {"model_name_or_path": tiny.roberta, "second_model_name_or_path": tiny.bert}
    return encoders | {"vector_cache_dir": tmp_path / "cache", "use_cpu": True}


@pytest.fixture
def read_by_first(monkeypatch):
    """The texts that the first encoder computes."""
    texts, embed = [], FrozenEncoder._embed

    def noted(self, batch):
        texts.extend(batch if self.present_source.number == 0 else [])
        return embed(self, batch)

    monkeypatch.setattr(FrozenEncoder, "_embed", noted)
    return texts


def test_the_estimates_are_scikit_learns_and_those_of_the_sample_are_held_out():
    generator = np.random.default_rng(0)
    inputs = Features(generator.normal(size=(40, 8)), random_array((40, 60), density=0.1, format="csr", rng=0))
    targets, sample = generator.normal(size=(20, 3)), np.arange(0, 40, 2)
    cosines = cosine_similarity(inputs.dense)
    kernel = cosines + cosines**2 + cosine_similarity(inputs.sparse)
    found = estimates.kernel_ridge(inputs, sample, targets)
    for row in (6, 7):
        others = sample[sample != row]
        ridge = KernelRidge(estimates.PENALTY, kernel="precomputed").fit(
            kernel[others][:, others], targets[others // 2]
        )
        assert found[row] == pytest.approx(ridge.predict(kernel[[row]][:, others])[0])


@pytest.mark.parametrize(("noise", "least", "most"), [(0.1, 0.99, 1), (2, 0.3, 0.8), (30, 0, 0.05)])
def test_worse_estimates_answer_fewer_rows_and_lose_no_more(noise, least, most):
    generator = np.random.default_rng(0)
    estimated = generator.normal(0, 3, (60_000, 3))
    exact = estimated + generator.normal(0, noise / 2, estimated.shape)
    truth = (exact + generator.gumbel(size=exact.shape)).argmax(1)
    shortcut = fit_shortcut(Shortcut(False, np.zeros(3)), estimated[:5000], exact[:5000], np.ones(5000, bool))
    taken = shortcut.takes(estimated)
    given = np.where(taken, estimated.argmax(1), exact.argmax(1))
    assert least <= taken.mean() <= most
    assert (exact.argmax(1) == truth).mean() - (given == truth).mean() < 0.005


def test_a_rare_class_that_the_estimates_overlook_keeps_its_f1():
    generator = np.random.default_rng(0)
    truth = generator.choice(3, 100_000, p=[0.5, 0.49, 0.01])
    exact = 8 * np.eye(3)[truth] + generator.normal(0, 1, (len(truth), 3))
    estimated = exact.copy()
    estimated[truth == 2, 2] -= 5.5
    shortcut = fit_shortcut(Shortcut(False, np.zeros(3)), estimated[:5000], exact[:5000], np.ones(5000, bool))
    taken = shortcut.takes(estimated)
    given = np.where(taken, estimated.argmax(1), exact.argmax(1))
    assert taken.mean() > 0.9
    assert f1_score(truth, exact.argmax(1), average="macro") - f1_score(truth, given, average="macro") < 0.01


def test_the_confidence_of_easy_rows_is_that_of_the_full_model():
    exact = np.random.default_rng(0).normal(0, 2, (500, 3))
    shortcut = fit_shortcut(Shortcut(False, np.zeros(3)), 1.5 * exact, exact, np.ones(500, bool))
    assert softmax(shortcut.calibrated(1.5 * exact), 1) == pytest.approx(softmax(exact, 1), abs=1e-3)


def test_a_row_with_a_tag_near_its_threshold_is_hard():
    generator = np.random.default_rng(0)
    thresholds = np.array([-2.0, 1.0])
    estimated = generator.normal(0, 3, (5000, 2))
    exact = estimated + generator.normal(0, 0.5, estimated.shape)
    shortcut = fit_shortcut(Shortcut(True, thresholds), estimated, exact, np.ones(5000, bool))
    assert list(shortcut.takes(np.array([[-2.05, 5], [5, 1.05], [0, -1]]))) == [False, False, True]


def test_the_first_encoder_skips_easy_rows_and_the_others_are_as_without_that(sheet, flags, read_by_first, tmp_path):
    sheet.loc[ROWS - 1, "text"] = "12 + 7 = 19 ???"
    sheet.loc[ROWS - 9 : ROWS - 2, "text"] = "tasty soup"
    found = pairlab.label(sheet, output_dir=tmp_path / "model", **flags)
    is_read = sheet["text"].isin(read_by_first)
    assert (~is_read).sum() > ROWS / 2
    assert f"{(~is_read).sum()} easy rows were answered" in found.attrs["summary"]
    assert "tasty soup" in read_by_first
    assert found["unfamiliar"].iloc[-1]

    full = pairlab.label(sheet, estimate_easy_rows=False, **flags)
    assert sheet["text"].isin(read_by_first).all()
    assert (found["final_label"] == full["final_label"]).mean() > 0.99
    assert list(found["unfamiliar"][is_read]) == list(full["unfamiliar"][is_read])
    assert list(found["confidence"][is_read]) == pytest.approx(list(full["confidence"][is_read]), abs=2e-4)
    predicted = pairlab.load(tmp_path / "model").predict(list(sheet["text"][LABELLED:]))
    assert [one["score"] for one in predicted] == pytest.approx(list(full["confidence"][LABELLED:]), abs=1e-3)

    with_full_cache = pairlab.label(sheet, **flags)
    pd.testing.assert_frame_equal(with_full_cache, found)


def test_a_later_round_reads_few_more_rows(sheet, flags, read_by_first):
    pairlab.label(sheet, **flags)
    read_by_first.clear()
    sheet.loc[LABELLED : LABELLED + 5, "topic"] = TOPICS[LABELLED : LABELLED + 6]
    pairlab.label(sheet.iloc[::-1], **flags)
    assert len(read_by_first) < SAMPLE / 4


def test_the_audit_sees_the_errors_of_the_shortcut(sheet, flags, monkeypatch):
    def misleading(inputs, sample, targets):
        return np.tile(300 * targets[0], (len(inputs), 1))

    monkeypatch.setattr(estimates, "kernel_ridge", misleading)
    monkeypatch.setattr(easy_rows, "MOST_LOSS", 1)
    monkeypatch.setattr(easy_rows, "MOST_CHANGED", 1)
    findings, examine = [], answers.examine
    monkeypatch.setattr(answers, "examine", lambda *arguments: findings.append(examine(*arguments)) or findings[-1])
    found = pairlab.label(sheet, **flags)
    assert (found["final_label"] != TOPICS)[findings[0].easy].mean() > 0.5
    assert findings[0].audit.wrong[:LABELLED].mean() > 0.3
    assert list(found["prediction"][:LABELLED]) == TOPICS[:LABELLED]


@pytest.mark.parametrize("kind", ["tags", "classes"])
def test_tags_and_class_names_take_the_shortcut_too(sheet, flags, kind):
    if kind == "tags":
        sheet["topic"] = sheet["topic"].replace("food", "food; dinner")
    else:
        sheet["topic"] = None
        flags["classes"] = [f"{name}={words}" for name, words in WORDS.items()]
    found, full = (pairlab.label(sheet, estimate_easy_rows=estimate, **flags) for estimate in (True, False))
    assert "easy rows were" in found.attrs["summary"]
    assert (found["final_label"].map(str) == full["final_label"].map(str)).mean() > 0.95


def test_topics_need_the_first_encoder_only_for_the_sample(sheet, flags, read_by_first):
    found = pairlab.label(sheet[["text"]], **flags)
    assert len(read_by_first) == SAMPLE
    assert found["topic"].notna().all()
