"""Keep the earlier names of renamed functions working."""

import importlib

from .processing_text import encode_separately
from .stored_files import checkpoint_errors

# The module, the old name, and the function.
OLD_NAMES = [("backbones", "explained", checkpoint_errors), ("processing_text", "encode_apart", encode_separately)]


def install() -> None:
    """Put each function under its old name in the module that had it."""
    for module, old_name, function in OLD_NAMES:
        setattr(importlib.import_module(f".{module}", __package__), old_name, function)
