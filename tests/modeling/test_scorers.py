import math

import numpy as np
import pytest
import torch
from scipy.spatial import distance
from sklearn.covariance import LedoitWolf
from sklearn.feature_extraction.text import TfidfVectorizer

from data_utils.cooccurrence import count_cooccurrences
from modeling import MetricMlpModel, WordProcessor
from modeling.words import split_words, term_ids
from pairlab.tasks.relatedness.counted import fit_bigram, fit_lexical, fit_ngd
from pairlab.tasks.relatedness.metric_mlp import shrunk_whitening
from tests.helpers import sample_rows


def score(model, processor, *pairs):
    return model(**processor(*zip(*pairs, strict=True))).logits[:, 0].tolist()


def counts_of(sentences):
    return count_cooccurrences(((True, sentence) for sentence in sentences), split_words, (), 1000)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ሰላም፡ለዓለም። እንዴት ነህ፧", ["ሰላም", "ለዓለም", "እንዴት", "ነህ"]),
        ("ذَهَبَ الولـــد، أين؟", ["ذهب", "الولد", "أين"]),
        ("यह किताब अच्छी है।", ["यह", "किताब", "अच्छी", "है"]),
        ("ਪੰਜਾਬੀ ਬੋਲੀ।", ["ਪੰਜਾਬੀ", "ਬੋਲੀ"]),
        ("తెలుగు ఫోన్\u200cలో.", ["తెలుగు", "ఫోన్లో"]),
        ("我爱ＮＬＰ，真的。", ["我", "爱", "nlp", "真", "的"]),
        ("Ƙasar CAFE\u0301!", ["ƙasar", "café"]),
    ],
)
def test_words_keep_their_vowel_signs(text, words):
    assert split_words(text) == words


def test_term_ids_never_change_because_checkpoints_are_indexed_by_them():
    assert term_ids("a").tolist()[:2] == [0xE8B7BE43 * 8, 3583684197976215281]


@pytest.mark.parametrize(
    ("measure", "stop_words", "expected"), [("jaccard", None, 2 / 5), ("dice", None, 4 / 7), ("dice", ["the"], 2 / 5)]
)
def test_overlap(measure, stop_words, expected):
    scorer = fit_lexical([{"texts": ("", "")}], measure, stop_words)
    assert score(*scorer, ("The cat, the mat", "the cat sat down"), ("", "")) == pytest.approx([expected, 0])


def test_tfidf_equals_scikit_learns_within_each_language():
    english = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_test.csv")[:10]]
    chinese = [("这家店很好吃", "这家店不好吃"), ("房间很干净", "房间很小")]
    groups = {"eng": english, "zho": chinese}
    model, processor = fit_lexical([{"texts": pair, "language": name} for name in groups for pair in groups[name]])
    for pairs in groups.values():
        vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(2, 4), sublinear_tf=True)
        vectors = vectorizer.fit_transform(f" {' '.join(split_words(text))} " for pair in pairs for text in pair)
        expected = vectors[::2].multiply(vectors[1::2]).sum(1).A1
        assert score(model, processor, *pairs) == pytest.approx(expected, abs=2e-3)  # a few terms share a bucket


def test_ngd_follows_its_formula_and_pairs_only_like_parts_of_speech():
    counts = counts_of(["horse rider"] * 2 + ["horse runs"] * 4 + ["rider sits"] + ["rain falls"] * 13)
    processor = WordProcessor(counts.words, ["the"])
    near = 1 - (math.log(6) - math.log(2)) / (math.log(20) - math.log(3))
    pairs = [("the horse", "the rider"), ("horse", "rain"), ("unheard", "unheard"), ("the", "horse")]
    assert score(fit_ngd(counts, [0] * 6), processor, *pairs) == pytest.approx([near, 0, 1, 0])
    tagged = fit_ngd(counts, [1 + word.endswith("s") for word in counts.words])
    assert score(tagged, processor, ("horse runs", "rider sits")) == pytest.approx([near / 2])


def test_bigram_relates_words_of_one_topic_that_are_spelled_apart():
    generator, topics = np.random.default_rng(0), [[f"{letter}{number}" for number in range(8)] for letter in "abcde"]
    counts = counts_of(" ".join(generator.choice(topic, 3)) for topic in topics * 60)
    torch.manual_seed(0)
    model, processor = fit_bigram(counts, 0), WordProcessor(counts.words)
    same, near, far = score(model, processor, ("a1 a2", "a2 a1"), ("a1 a2", "a3 a4"), ("a1 a2", "b3 b4"))
    assert same == pytest.approx(1) and same > near > far + 0.15
    for cluster in model.clusters[1:].unique():
        assert len({counts.words[index][0] for index in (model.clusters[1:] == cluster).nonzero()[:, 0]}) == 1


def test_the_42_features_equal_scipys(tiny):
    model, vectors = MetricMlpModel.from_backbone(tiny.bert), 3 * torch.randn(200, 16, generator=torch.manual_seed(0))
    expected = []
    for power in range(1, 11):
        raised = vectors.double().pow(power)
        model.whitening[power - 1] = shrunk_whitening(raised)
        u, v, scale = raised[0].numpy(), raised[1].numpy(), raised.std(0).numpy()
        precision = LedoitWolf().fit(raised.numpy() / scale).precision_
        expected += [1 - distance.cosine(u, v), distance.euclidean(u, v), distance.cityblock(u, v)]
        expected.append(distance.mahalanobis(u / scale, v / scale, precision))
    with torch.autocast("cpu", torch.bfloat16):
        found = model.features(vectors[None, :2], torch.tensor([[0.25, 0.5]]))
    np.testing.assert_allclose(found[0], [*expected, 0.25, 0.5], rtol=1e-4)
    assert [layer.out_features for layer in model.network.layers[::2]] == [25, 50, 25, 1]
