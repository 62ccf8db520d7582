"""Add LoRA adapters to any of our models, through peft."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel

from pairlab.errors import UsageError
from pairlab.training.arguments import RunArguments


def _choose_layers(linear_layers: list[str], endings: list[str]) -> list[str]:
    suffixes = tuple(f".{ending}" for ending in endings)
    chosen = [name for name in linear_layers if name.endswith(suffixes)]
    if not chosen:
        available = sorted({name.rpartition(".")[2] for name in linear_layers})
        raise UsageError(f"--lora_target_modules matches no layer. Choose from: {', '.join(available)}.")
    return chosen


def add_lora(model: PreTrainedModel, args: RunArguments) -> Any:
    """Adapt the linear layers of each pretrained encoder, and train everything outside the encoders in full."""
    from peft import LoraConfig, get_peft_model

    encoders = []
    heads = []
    for name, child in model.named_children():
        if isinstance(child, PreTrainedModel):
            encoders.append(name)
        elif list(child.parameters()):
            heads.append(name)
    targets = []
    for name, module in model.named_modules():
        in_encoder = name.partition(".")[0] in encoders
        if in_encoder and isinstance(module, nn.Linear) and module.weight.requires_grad:
            targets.append(name)
    if not targets:
        raise UsageError("--use_peft needs a pretrained encoder with linear layers. Leave it out for this model.")
    if args.lora_target_modules:
        targets = _choose_layers(targets, args.lora_target_modules)
    config = LoraConfig(
        r=args.lora_r,
        lora_alpha=args.lora_alpha,
        lora_dropout=args.lora_dropout,
        target_modules=targets,
        modules_to_save=heads or None,
    )
    return get_peft_model(model, config)
