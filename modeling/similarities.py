"""What a frozen encoder says about a pair, at two depths: its word embeddings and its last layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel

from .encoders import encode, pool
from .sentence_layers import apply_sentence_layers, layer_settings

DEPTHS = 2
# How well the tokens of each text find a match in the other, how far the two texts differ in that, and the cosine of
# the encoder's own sentence vectors, which is what it was trained for.
MEASURES = ("match words", "match gap words", "match last", "match gap last", "plain last")


class EmbeddingSimilarities(nn.Module):
    """Compares the token states of two texts, with each token weighted by its rarity in the pair's language.

    Pooled vectors are centred by language, then whitened.
    """

    frequencies: Tensor
    centres: Tensor
    whitening: Tensor

    def __init__(self, languages: int, config: PreTrainedConfig, pooling: str = "mean") -> None:
        super().__init__()
        self.pooling = pooling
        width = config.hidden_size
        self.register_buffer("frequencies", torch.zeros(languages, config.vocab_size))
        self.register_buffer("centres", torch.zeros(languages, DEPTHS, width))
        self.register_buffer("whitening", torch.zeros(DEPTHS, width, width))

    def count(self, input_ids: Tensor, attention_mask: Tensor, language: int) -> None:
        """Add a batch of pairs to the document frequencies of the tokens."""
        for ids, mask in zip(input_ids.flatten(0, 1), attention_mask.flatten(0, 1), strict=True):
            self.frequencies[language, ids[mask.bool()]] += 1  # once, however often the token occurs

    def _token_weights(self, input_ids: Tensor, real: Tensor, language: Tensor) -> Tensor:
        """Weigh each token by its inverse document frequency. The weights of a text sum to 1."""
        texts = self.frequencies.amax(1)[language, None, None]  # the commonest token stands for the number of texts
        frequencies = self.frequencies[language[:, None, None], input_ids]
        weights = (((1 + texts) / (1 + frequencies)).log() + 0.1) * real
        return weights / weights.sum(-1, keepdim=True)

    def _sentence_vectors(self, encoder: PreTrainedModel, last: Tensor, real: Tensor) -> Tensor:
        """Compute the encoder's own vectors, up to their length: (batch, 2, width)."""
        if self.pooling == "mean" and not layer_settings(encoder.config):
            return (last * real[..., None]).sum(2)
        pooled = pool(last.flatten(0, 1), real.flatten(0, 1), self.pooling)
        return apply_sentence_layers(encoder, pooled).float().unflatten(0, (-1, 2))

    def forward(
        self, encoder: PreTrainedModel, input_ids: Tensor, attention_mask: Tensor, language: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Compute the pooled vectors, (batch, depths, 2, hidden), and the `MEASURES` of each pair."""
        real = attention_mask.bool()
        both_real = real[:, 0, :, None] & real[:, 1, None, :]
        weights = self._token_weights(input_ids, real, language)
        last = encode(encoder, input_ids.flatten(0, 1), attention_mask.flatten(0, 1)).states
        last = last.unflatten(0, (-1, 2)).float()
        words = encoder.get_input_embeddings()(input_ids)
        words = F.pad(words, (0, last.size(-1) - words.size(-1))).float()  # ALBERT's word embeddings are narrower

        vectors = []
        matches = []
        for states in (words, last):
            vectors.append((states * weights[..., None]).sum(2))
            first, second = F.normalize(states, dim=-1).unbind(1)
            cosines = (first @ second.transpose(1, 2)).masked_fill(~both_real, -1)
            best_matches = torch.stack([cosines.amax(2), cosines.amax(1)], 1)
            first_match, second_match = (best_matches * weights).sum(2).unbind(1)
            matches += [(first_match + second_match) / 2, (first_match - second_match).abs()]
        u, v = self._sentence_vectors(encoder, last, real).unbind(1)
        matches.append(F.cosine_similarity(u, v))
        return torch.stack(vectors, 1), torch.stack(matches, 1)

    def cosines(self, vectors: Tensor, language: Tensor) -> Tensor:
        """Compute the cosines of the centred vectors, then of the whitened ones: (batch, 2 x depths)."""
        centred = vectors - self.centres[language][:, :, None]
        whitened = torch.einsum("bdsh,dhk->bdsk", centred, self.whitening)
        first, second = torch.cat([centred, whitened], 1).unbind(2)
        return F.cosine_similarity(first, second, dim=-1)
