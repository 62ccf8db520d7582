"""TSDAE: an encoder learns one vector from which a decoder can restore a damaged text."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import can_return_tuple

from .base import SentenceEncoder
from .encoders import embed_with_layers
from .errors import CheckpointError
from .processing_text import TextProcessor
from .single_encoder import PretrainingOutput, SingleEncoderConfig, SingleEncoderModel

DECODABLE = ("bert", "roberta", "xlm-roberta", "camembert")


def check_decodable(encoder_config: PreTrainedConfig) -> None:
    if encoder_config.model_type not in DECODABLE:
        raise CheckpointError(
            f"tsdae cannot tie a decoder to {encoder_config.model_type}. Choose a model of type {', '.join(DECODABLE)}."
        )


class TsdaeConfig(SingleEncoderConfig):
    model_type = "pairlab-tsdae"

    pooling: str = "cls"


class CrossAttention(nn.Module):
    """Attention to a single vector. Its one weight is always 1, so it needs no queries or keys."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.value = nn.Linear(config.hidden_size, config.hidden_size)
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)

    def forward(self, states: Tensor, sentence: Tensor) -> Tensor:
        context = self.dense(self.value(sentence))[:, None].expand_as(states)
        return self.norm(states + self.dropout(context))


class TiedDecoder(nn.Module):
    """Runs the encoder's own embeddings and layers from left to right, so the two cannot come untied."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.cross_attention = nn.ModuleList(CrossAttention(config) for _ in range(config.num_hidden_layers))
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width, config.layer_norm_eps))
        self.bias = nn.Parameter(torch.zeros(config.vocab_size))

    def forward(self, sentence: Tensor, encoder: PreTrainedModel, input_ids: Tensor, wanted: Tensor) -> Tensor:
        """Compute the logits of the next token at the `wanted` positions: (positions, vocabulary)."""
        states = encoder.embeddings(input_ids=input_ids)
        length = input_ids.size(1)
        future = states.new_full((1, 1, length, length), -torch.inf).triu(1)  # hides right padding as well
        for layer, cross_attention in zip(encoder.encoder.layer, self.cross_attention, strict=True):
            states = layer.attention(states, future)[0]
            states = cross_attention(states, sentence)
            states = layer.feed_forward_chunk(states)
        return F.linear(self.transform(states[wanted]), encoder.get_input_embeddings().weight, self.bias)


class TsdaeModel(SingleEncoderModel):
    """Embeds texts. Given the undamaged texts as `target_ids`, it gives the loss of restoring them too."""

    config_class = TsdaeConfig
    processor_class = TextProcessor
    can_be_sharded = False
    embeds_sentences = False  # the decoder reads a vector of the encoder's own width

    def __init__(self, config: TsdaeConfig, encoder: PreTrainedModel | None = None) -> None:
        check_decodable(config.encoder_config)
        super().__init__(config, encoder)
        self.decoder = TiedDecoder(config.encoder_config)
        self.post_init()

    def sentence_encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.encoder, self.config.pooling)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, length)
        attention_mask: Tensor,
        target_ids: Tensor | None = None,  # (batch, target length)
        target_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        return_loss: bool = True,  # tells the Trainer that there is a loss without labels
        **options: Any,
    ) -> PretrainingOutput:
        layers = self.wanted_layers(options)
        sentence, encoded = embed_with_layers(self.encoder, input_ids, attention_mask, self.config.pooling, **layers)
        if target_ids is None or target_mask is None:
            return PretrainingOutput(None, sentence, encoded.hidden_states, encoded.attentions)
        wanted = target_mask[:, 1:].bool()
        logits = self.decoder(sentence, self.encoder, target_ids[:, :-1], wanted)
        losses = F.cross_entropy(logits.float(), target_ids[:, 1:][wanted], reduction="none")
        # A mean within each text and then over texts, so that small batches add up to a large one.
        weights = (wanted / wanted.sum(1, keepdim=True))[wanted]
        loss = (losses * weights).sum() / len(input_ids)
        return PretrainingOutput(loss, sentence, encoded.hidden_states, encoded.attentions)
