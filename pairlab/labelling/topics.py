"""Group the rows of a sheet that has neither labels nor class names, and name each group by its telling words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex
import rjieba
import stopwordsiso
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from modeling.words import split_words
from pairlab.labelling.ranking import labelling_order, typical_row

TOPIC_COUNTS = (2, 3, 4, 5, 6, 8, 10, 12)
FEWEST_IN_TOPIC = 5  # on average
FITTED_ROWS = 3000
TELLING_WORDS = 4

_HAN = regex.compile(r"\p{Han}")


def find_topics(vectors: np.ndarray) -> np.ndarray:
    """Number each row's topic, from 0 for the largest. There are as many as set the rows apart best."""
    distinct = np.random.default_rng(0).permutation(np.unique(vectors, axis=0))[:FITTED_ROWS]
    counts = [count for count in TOPIC_COUNTS if count * FEWEST_IN_TOPIC <= len(distinct)]
    if not counts:
        return np.zeros(len(vectors), int)
    clusterings = [KMeans(count, n_init=3, random_state=0).fit(distinct) for count in counts]
    best = max(clusterings, key=lambda clustering: silhouette_score(distinct, clustering.labels_))
    clusters = best.predict(vectors)
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(by_size)[clusters]


def _words(text: str) -> list[str]:
    words = rjieba.cut(text.casefold()) if _HAN.search(text) else split_words(text)
    return list(dict.fromkeys(word for word in words if len(word) > 1 and any(map(str.isalpha, word))))


def name_topics(texts: Sequence[str], topics: np.ndarray) -> list[str]:
    """Name each topic by its number and the words that are most typical of it, as in `2: card, declined`."""
    stop_words = stopwordsiso.stopwords(["en", "zh"])
    counts: list[Counter[str]] = [Counter() for _ in range(topics.max() + 1)]
    for text, topic in zip(texts, topics, strict=True):
        counts[topic].update(word for word in _words(text) if word not in stop_words)
    totals: Counter[str] = sum(counts, Counter())
    names = []
    for number, own in enumerate(counts, 1):
        worth = Counter(
            {word: count * count / totals[word] for word, count in own.items()}
        )  # common here, and only here
        names.append(f"{number}: {', '.join(word for word, _ in worth.most_common(TELLING_WORDS)) or 'no words'}")
    return names


def varied_order(vectors: np.ndarray, topics: np.ndarray) -> list[int]:
    """Order the rows for labelling: the most typical of each topic, and then typical ones unlike those before."""
    members = [np.flatnonzero(topics == topic) for topic in range(topics.max() + 1)]
    centres = np.stack([vectors[own].mean(0) for own in members])
    typicality = np.einsum("rw,rw->r", vectors, centres[topics]).clip(min=0) ** 0.5
    leaders = [typical_row(vectors, own) for own in members]
    return list(dict.fromkeys([*leaders, *labelling_order(typicality, vectors)]))
