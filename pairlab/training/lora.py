"""LoRA through peft, for any of our models."""

from typing import Any

from torch import nn
from transformers import PreTrainedModel

from pairlab.training.arguments import RunArguments
from pairlab.training.errors import UsageError


def add_lora(model: PreTrainedModel, args: RunArguments) -> Any:
    """Adapt the linear layers of each pretrained encoder, and train everything outside the encoders in full."""
    from peft import LoraConfig, get_peft_model

    children = dict(model.named_children())
    encoders = [name for name, child in children.items() if isinstance(child, PreTrainedModel)]
    targets = [
        name
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and name.partition(".")[0] in encoders and module.weight.requires_grad
    ]
    if not targets:
        raise UsageError("--use_peft needs a pretrained encoder with linear layers. Leave it out for this model.")
    if args.lora_target_modules:
        available = sorted({name.rpartition(".")[2] for name in targets})
        targets = [name for name in targets if name.endswith(tuple(f".{end}" for end in args.lora_target_modules))]
        if not targets:
            raise UsageError(f"--lora_target_modules matches no layer. Choose from: {', '.join(available)}.")
    heads = [name for name, child in children.items() if name not in encoders and list(child.parameters())]
    config = LoraConfig(
        r=args.lora_r,
        lora_alpha=args.lora_alpha,
        lora_dropout=args.lora_dropout,
        target_modules=targets,
        modules_to_save=heads or None,
    )
    return get_peft_model(model, config)
