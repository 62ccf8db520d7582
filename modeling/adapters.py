"""Make PEFT train and save a model's `head`, as it does the `classifier` of a stock model.

PEFT knows heads by a fixed list of names, and ours cannot be renamed, since stored weights are named after it.
"""

from typing import Any

from torch import nn


def train_head_in_full(head: nn.Module, peft_configs: dict[str, Any]) -> None:
    """Add the head to the `modules_to_save` of a new SEQ_CLS adapter, which PEFT wraps next."""
    for config in peft_configs.values():
        saved = getattr(config, "modules_to_save", None) or []
        if config.task_type == "SEQ_CLS" and "classifier" in saved and "head" not in saved:
            config.modules_to_save = [*saved, "head"]
            _remove_adapters(head)


def _remove_adapters(module: Any) -> None:
    """Undo what targets such as "all-linear" did to the head. When the adapter is loaded, PEFT will skip the head."""
    for name, child in module.named_children():
        if hasattr(child, "get_base_layer"):
            setattr(module, name, child.get_base_layer())
        else:
            _remove_adapters(child)
