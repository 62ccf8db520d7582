"""Overlap and TF-IDF cosine of two texts, from the terms of processing_terms.py."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .words import KINDS, STOP_WORD, WORD

WORDS = (WORD, STOP_WORD)


def _of_kinds(term_ids: Tensor, values: Tensor, kinds: Sequence[int]) -> Tensor:
    """Set the values of all other kinds of term to 0."""
    wanted = values.new_tensor([kind in kinds for kind in range(KINDS)])
    return values * wanted[term_ids % KINDS, None]


def _sums(term_ids: Tensor, values: Tensor, kinds: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """Compute the dot product and squared norms of two texts' `values`, (batch, terms, 2), over some kinds of term."""
    first, second = _of_kinds(term_ids, values, kinds).unbind(-1)
    return (first * second).sum(1), first.square().sum(1), second.square().sum(1)


def set_sizes(term_ids: Tensor, term_counts: Tensor, kinds: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """Count the distinct terms that are shared, in the first text, and in the second."""
    return _sums(term_ids, (term_counts > 0).float(), kinds)


def dice(shared: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return 2 * shared / (first + second).clamp(min=1)


def jaccard(shared: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return shared / (first + second - shared).clamp(min=1)


def cosine(term_ids: Tensor, weights: Tensor, kinds: Sequence[int]) -> Tensor:
    dot, first, second = _sums(term_ids, weights, kinds)
    return dot / (first * second).sqrt().clamp(min=1e-12)


class TermFrequencies(nn.Module):
    """The document frequency of each hashed term, in each language."""

    texts: Tensor
    frequencies: Tensor

    def __init__(self, languages: int, buckets: int) -> None:
        super().__init__()
        self.register_buffer("texts", torch.zeros(languages))
        self.register_buffer("frequencies", torch.zeros(languages, buckets))

    def buckets(self, term_ids: Tensor) -> Tensor:
        return term_ids // KINDS % self.frequencies.size(1)

    def count(self, term_ids: Tensor, term_counts: Tensor, language: int) -> None:
        """Add a batch of pairs to the frequencies of one language."""
        self.texts[language] += 2 * len(term_ids)
        texts_with_term = (term_counts > 0).sum(-1).flatten().float()
        self.frequencies[language].index_add_(0, self.buckets(term_ids).flatten(), texts_with_term)

    def language(self, term_ids: Tensor, term_counts: Tensor) -> Tensor:
        """Find the language under which each pair's terms are likeliest."""
        shares = self.frequencies[:, self.buckets(term_ids)] / self.texts.clamp(min=1)[:, None, None]
        return ((shares + 1e-4).log() * term_counts.any(-1)).sum(-1).argmax(0)

    def rarity(self, term_ids: Tensor, language: Tensor) -> Tensor:
        """Compute the inverse document frequency, 1 + log((1 + texts) / (1 + frequency)): (batch, terms, 1)."""
        frequencies = self.frequencies[language[:, None], self.buckets(term_ids)]
        return ((1 + self.texts[language, None]) / (1 + frequencies)).log().clamp(min=0)[..., None] + 1

    def tfidf(self, term_ids: Tensor, term_counts: Tensor, language: Tensor) -> Tensor:
        """Weigh each term by (1 + log count) x rarity: (batch, terms, 2)."""
        return (term_counts.clamp(min=1).log() + 1) * (term_counts > 0) * self.rarity(term_ids, language)

    def commonness(self, term_ids: Tensor, weights: Tensor, kinds: Sequence[int], language: Tensor) -> Tensor:
        """Estimate, up to a factor, the mean cosine of the two texts with any text of their language."""
        weights = _of_kinds(term_ids, weights, kinds)
        shares = self.frequencies[language[:, None], self.buckets(term_ids)] / self.texts[language, None].clamp(min=1)
        return (F.normalize(weights, dim=1) * weights * shares[..., None]).sum((1, 2))

    def presence(self, term_ids: Tensor, term_counts: Tensor, language: Tensor) -> Tensor:
        """Measure how much of each term is in the pair, and how much is in both texts: (batch, terms, 2)."""
        rare = (term_counts > 0) * self.rarity(term_ids, language)
        groups = [F.normalize(_of_kinds(term_ids, rare, kinds), dim=1) for kinds in ((1, 2, 3), (4,), WORDS)]
        sides = torch.stack(groups).sum(0)
        return torch.stack([sides.sum(-1), 3 * sides.amin(-1)], -1)
