"""The ways of training Sentence-CROBI that race on a GPU. None but "pairlab" is in the product."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from modeling.padding import TOKEN_INPUTS, pad_tokens
from modeling.unpadded import UnpaddedLayers
from pairlab.training.trainer import PairlabTrainer

Batch = dict[str, Tensor]

# A CUDA graph has fixed shapes. These are multiples of 8, which the attention kernels need of a mask. Each is longer
# than its batches: one without any padding would have no mask, and be compiled anew.
PAIR_BUCKETS = (48, 64, 80, 136)
SENTENCE_BUCKET = 40
BACKEND = "inductor"


def in_bucket(batch: Batch, processor: Any, length: int | None = None) -> Batch:
    """Pad a batch's pairs to the bucket `length`, by default the first that fits, and its sentences to theirs."""
    length = length or next(bucket for bucket in PAIR_BUCKETS if bucket > batch["input_ids"].size(1))
    padded = dict(batch)
    for prefix, size in (("", length), ("bi_", SENTENCE_BUCKET)):
        tokens = {name: list(batch[prefix + name]) for name in TOKEN_INPUTS if prefix + name in batch}
        for name, values in pad_tokens(getattr(processor, f"{prefix}tokenizer"), tokens, size).items():
            padded[prefix + name] = values
    return padded


def _encoders(model: Any) -> tuple[Any, Any]:
    return model.cross_encoder, model.bi_encoder


class UnpaddedAnywhere(UnpaddedLayers):
    """Our unpadded layers, also off the CPU. They wait for the device once in each encoder, to find the real tokens."""

    @staticmethod
    def _token_mask(states: Tensor, attention_mask: Tensor | None) -> Tensor:
        if attention_mask is None:
            return torch.ones(states.shape[:2], dtype=torch.bool, device=states.device)
        return attention_mask[:, 0, 0]


def _compile_layers(model: Any, **options: Any) -> None:
    """Compile each Transformer layer for all lengths. An encoder's layers share the code, so it is compiled once."""
    torch._dynamo.config.specialize_float = True  # or a rate of dropout is an input on the CPU, which bars graphs
    for encoder in _encoders(model):
        for layer in encoder.encoder.layer:
            layer.compile(backend=BACKEND, dynamic=True, **options)


class Replayed(nn.Module):
    """A model whose steps are CUDA graphs. A replay overwrites all that the last one gave, also the gradients.

    Args:
        model: The model.
        loss: Computes the loss of a batch, by replaying graphs.
    """

    def __init__(self, model: nn.Module, loss: Callable[[Batch], Tensor]) -> None:
        super().__init__()
        self.model = model
        self.loss = loss
        self.weights = list(model.parameters())

    def forward(self, **batch: Tensor) -> dict[str, Tensor]:
        for weight in self.weights:
            if weight.grad is not None:  # it is being accumulated, and may still lie in the graph's memory
                weight.grad = weight.grad.clone()
        return {"loss": self.loss(batch).clone()}


class _Loss(nn.Module):
    """What one graph captures. Autocast must not keep the weights in half precision from one call to the next."""

    def __init__(self, model: Any, fp16: bool) -> None:
        super().__init__()
        self.model = model
        self.fp16 = fp16

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(self.model.device.type, torch.float16, enabled=self.fp16, cache_enabled=False):
            return self.model(**batch).loss


def unchanged(model: Any, samples: list[Batch], fp16: bool) -> nn.Module:
    return model


def unpadded(model: Any, samples: list[Batch], fp16: bool) -> nn.Module:
    for encoder in _encoders(model):
        encoder.encoder = UnpaddedAnywhere(encoder.encoder, encoder in model.first_token_backbones())
    return model


def captured(model: Any, samples: list[Batch], fp16: bool) -> nn.Module:
    """Capture the whole forward and backward pass, once for each bucket. No other pass may have come before."""
    graphs: dict[torch.Size, Any] = {}
    for sample in samples:
        arguments: Any = (sample,)
        graph = torch.cuda.make_graphed_callables(_Loss(model, fp16), arguments, allow_unused_input=True)
        graphs[sample["input_ids"].shape] = graph
    names = list(samples[0])  # a graph takes its inputs by their order
    return Replayed(model, lambda batch: graphs[batch["input_ids"].shape]({name: batch[name] for name in names}))


def compiled(model: Any, samples: list[Batch], fp16: bool) -> nn.Module:
    """Leave the graphs to torch.compile, which records one for each layer and bucket as it meets them."""
    _compile_layers(model, mode="reduce-overhead")

    def loss(batch: Batch) -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return model(**batch).loss

    return Replayed(model, loss)


def compiled_and_captured(model: Any, samples: list[Batch], fp16: bool) -> nn.Module:
    _compile_layers(model)
    return captured(model, samples, fp16)


@dataclass(frozen=True)
class Candidate:
    """One way to train.

    Attributes:
        trainer: The stock Trainer draws its batches at random, and ours groups them by length.
        prepare: Makes the model to train from one on its device, a sample batch for each bucket, and `--fp16`.
        bucketed: True if batches are padded to a bucket.
        compiles: True if it needs time to compile.
        optim: Fused AdamW is the default of both Trainers.
    """

    trainer: type[Trainer] = PairlabTrainer
    prepare: Callable[[Any, list[Batch], bool], nn.Module] = unchanged
    bucketed: bool = False
    compiles: bool = False
    optim: str = "adamw_torch_fused"


STOCK = "stock"
# Those that matter most come first, in case time runs out.
CANDIDATES = {
    STOCK: Candidate(Trainer),
    "pairlab": Candidate(),
    "graphs": Candidate(prepare=captured, bucketed=True),
    "compile+graphs": Candidate(prepare=compiled_and_captured, bucketed=True, compiles=True),
    "compile": Candidate(prepare=compiled, bucketed=True, compiles=True),
    "unpadded": Candidate(prepare=unpadded),
    "stock-unfused": Candidate(Trainer, optim="adamw_torch"),
}
