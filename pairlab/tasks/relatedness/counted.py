"""Fit the scorers that are made from counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor, nn
from torch.nn import functional as F

from data_utils.cooccurrence import Cooccurrences
from modeling import BigramConfig, BigramModel, LexicalConfig, LexicalModel, NgdConfig, NgdModel, TermProcessor
from pairlab.tasks.relatedness.scoring import Rows, batches, by_language

LEVEL_WEIGHTS = (1.0, 0.3, 0.1)  # of sharing a sentence, a paragraph, a document
PAIRS_PER_STEP = 4096
SAMPLES_PER_PAIR = 10
FEWEST_STEPS = 50
MOST_STEPS = 5000
CLUSTERED_WORDS = 5000
WORDS_PER_CLUSTER = 4


def fit_lexical(rows: Rows, measure: str = "tfidf", stop_words: list[str] | None = None) -> tuple[Any, Any]:
    """Build the lexical model and its processor. For tfidf, count the n-grams of each language in `rows`."""
    groups = by_language(rows)
    processor = TermProcessor(stop_words)
    model = LexicalModel(LexicalConfig(measure=measure, num_languages=len(groups)))
    if measure == "tfidf":
        for language, group in enumerate(groups):
            for batch in batches(processor, group):
                model.terms.count(**batch, language=language)
    return model, processor


def fit_ngd(counts: Cooccurrences, classes: Sequence[int]) -> NgdModel:
    """Store the counts, and each word's part of speech, in an NGD model."""
    size = len(counts.words) + 1
    model = NgdModel(NgdConfig(vocab_size=size, num_pairs=len(counts.pairs), num_sentences=counts.sentences))
    model.word_counts.copy_(torch.from_numpy(counts.word_counts))
    model.word_classes.copy_(torch.tensor([0, *classes]))
    model.pair_keys.copy_(torch.from_numpy(counts.pairs[:, 0].astype(np.int64) * size + counts.pairs[:, 1]))
    model.pair_counts.copy_(torch.from_numpy(counts.counts[:, 0]))
    return model


def _embed_words(counts: Cooccurrences, width: int, seed: int) -> Tensor:
    """Train skip-gram on the counted pairs. Each sampled pair has one negative, a word from another pair."""
    generator = np.random.default_rng(seed)
    cumulative = np.cumsum((counts.counts @ np.array(LEVEL_WEIGHTS)) ** 0.75)
    words = nn.Embedding(len(counts.words) + 1, width, sparse=True)
    contexts = nn.Embedding(len(counts.words) + 1, width, sparse=True)
    for table in (words, contexts):
        nn.init.normal_(table.weight, std=0.01)
    optimizer = torch.optim.SparseAdam([words.weight, contexts.weight], lr=0.01)
    for _ in range(np.clip(SAMPLES_PER_PAIR * len(cumulative) // PAIRS_PER_STEP, FEWEST_STEPS, MOST_STEPS)):
        sampled = counts.pairs[cumulative.searchsorted(generator.uniform(0, cumulative[-1], PAIRS_PER_STEP))]
        word, context = torch.from_numpy(generator.permuted(sampled, axis=1)).unbind(1)
        vectors = words(word)
        others = contexts(context)
        loss = F.softplus(-(vectors * others).sum(1)) + F.softplus((vectors * others.roll(1, 0)).sum(1))
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
    return (words.weight + contexts.weight).detach()


def fit_bigram(counts: Cooccurrences, seed: int) -> BigramModel:
    """Learn word vectors from the counts, weigh them by rarity, and cluster the commonest words."""
    model = BigramModel(BigramConfig(vocab_size=len(counts.words) + 1))
    vectors = _embed_words(counts, model.config.hidden_size, seed)[1:]
    vectors = F.normalize(vectors - vectors.mean(0))
    model.vectors[1:] = vectors * torch.from_numpy(np.log1p(counts.sentences / counts.word_counts[1:]))[:, None]
    common = vectors[:CLUSTERED_WORDS]  # Ward's method needs memory for every two words
    clusters = fcluster(linkage(common.numpy(), "ward"), max(2, len(common) // WORDS_PER_CLUSTER), "maxclust")
    model.clusters[1 : len(common) + 1] = torch.from_numpy(clusters)
    return model
