"""The scorers that are made from counts. `counts` is a `Cooccurrences` of data_utils."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor, nn
from torch.nn import functional as F

from modeling import BigramConfig, BigramModel, LexicalConfig, LexicalModel, NgdConfig, NgdModel, TermProcessor
from pairlab.training.relatedness.scoring import Rows, batches, by_language

LEVEL_WEIGHTS = (1.0, 0.3, 0.1)  # of sharing a sentence, a paragraph, a document
PAIRS_PER_STEP, DRAWS_PER_PAIR, MOST_STEPS = 4096, 10, 5000
CLUSTERED_WORDS, WORDS_PER_CLUSTER = 5000, 4


def fit_lexical(rows: Rows, measure: str = "tfidf", stop_words: list[str] | None = None) -> tuple[Any, Any]:
    groups, processor = by_language(rows), TermProcessor(stop_words)
    model = LexicalModel(LexicalConfig(measure=measure, num_languages=len(groups)))
    for language, group in enumerate(groups if measure == "tfidf" else ()):
        for batch in batches(processor, group):
            model.terms.count(**batch, language=language)
    return model, processor


def fit_ngd(counts: Any, classes: Sequence[int]) -> NgdModel:
    size = len(counts.words) + 1
    model = NgdModel(NgdConfig(vocab_size=size, num_pairs=len(counts.pairs), num_sentences=counts.sentences))
    model.word_counts.copy_(torch.from_numpy(counts.word_counts))
    model.word_classes.copy_(torch.tensor([0, *classes]))
    model.pair_keys.copy_(torch.from_numpy(counts.pairs[:, 0].astype(np.int64) * size + counts.pairs[:, 1]))
    model.pair_counts.copy_(torch.from_numpy(counts.counts[:, 0]))
    return model


def _embed_words(counts: Any, width: int, seed: int) -> Tensor:
    """Skip-gram on the counted pairs: each pair that is drawn comes with one negative, a word from another pair."""
    generator = np.random.default_rng(seed)
    cumulative = np.cumsum((counts.counts @ np.array(LEVEL_WEIGHTS)) ** 0.75)
    words, contexts = (nn.Embedding(len(counts.words) + 1, width, sparse=True) for _ in range(2))
    for table in (words, contexts):
        nn.init.normal_(table.weight, std=0.01)
    optimizer = torch.optim.SparseAdam([words.weight, contexts.weight], lr=0.01)
    for _ in range(np.clip(DRAWS_PER_PAIR * len(cumulative) // PAIRS_PER_STEP, 50, MOST_STEPS)):
        drawn = counts.pairs[cumulative.searchsorted(generator.uniform(0, cumulative[-1], PAIRS_PER_STEP))]
        word, context = torch.from_numpy(generator.permuted(drawn, axis=1)).unbind(1)
        vectors, others = words(word), contexts(context)
        loss = F.softplus(-(vectors * others).sum(1)) + F.softplus((vectors * others.roll(1, 0)).sum(1))
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()
    return (words.weight + contexts.weight).detach()


def fit_bigram(counts: Any, seed: int) -> BigramModel:
    model = BigramModel(BigramConfig(vocab_size=len(counts.words) + 1))
    vectors = _embed_words(counts, model.config.hidden_size, seed)[1:]
    vectors = F.normalize(vectors - vectors.mean(0))
    model.vectors[1:] = vectors * torch.from_numpy(np.log1p(counts.sentences / counts.word_counts[1:]))[:, None]
    common = vectors[:CLUSTERED_WORDS]  # Ward's method needs memory for every two words
    clusters = fcluster(linkage(common.numpy(), "ward"), max(2, len(common) // WORDS_PER_CLUSTER), "maxclust")
    model.clusters[1 : len(common) + 1] = torch.from_numpy(clusters)
    return model
