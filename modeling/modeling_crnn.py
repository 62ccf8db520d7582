"""CRNN: convolutions and then a BiLSTM, over embeddings that are learnt from the training texts."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers import initialization as init
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .classifier import Classifier, ClassifierConfig
from .convolution import TokenConvolution
from .encoders import Encoded, pool
from .processing_text import TextProcessor


class CrnnConfig(ClassifierConfig):
    model_type = "pairlab-crnn"

    vocab_size: int = 30000
    embedding_size: int = 128
    filters: int = 128
    kernel_size: int = 3
    num_convolutions: int = 2
    hidden_size: int = 128  # of each direction
    dropout: float = 0.3


class CrnnForSequenceClassification(Classifier):
    config_class = CrnnConfig
    processor_class = TextProcessor
    reads_token_types = False
    packs_sequences = True
    supports_gradient_checkpointing = False

    def __init__(self, config: CrnnConfig) -> None:
        super().__init__(config)
        widths = [config.embedding_size] + [config.filters] * config.num_convolutions
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.convolutions = nn.ModuleList(TokenConvolution(*pair, config.kernel_size) for pair in pairwise(widths))
        self.lstm = nn.LSTM(widths[-1], config.hidden_size, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(2 * config.hidden_size, config.num_labels)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        # Without normalisation layers, the signal would die out with a Transformer's standard deviation of 0.02.
        if isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.1)
        elif isinstance(module, nn.Conv1d):
            init.kaiming_normal_(module.weight, nonlinearity="relu")
            init.zeros_(module.bias)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,  # (batch, length)
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        states = self.dropout(self.embeddings(input_ids))
        layers = [states]
        for convolution in self.convolutions:
            states = convolution(states, attention_mask)
            layers.append(states)
        lengths = attention_mask.sum(1).cpu()
        packed, _ = self.lstm(pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False))
        states, _ = pad_packed_sequence(packed, batch_first=True, total_length=input_ids.size(1))
        sentence = pool(states, attention_mask, "max")
        hidden_states = (*layers, states) if "output_hidden_states" in self.wanted_layers(options) else None
        return self.output(self.classifier(self.dropout(sentence)), labels, Encoded(states, hidden_states))
