"""Keep the earlier names of renamed functions working."""

import sys

from .backbones import checkpoint_errors
from .processing_text import encode_separately

OLD_NAMES = {"explained": checkpoint_errors, "encode_apart": encode_separately}


def install() -> None:
    """Give each function its old name too, in the module that defines it."""
    for old_name, function in OLD_NAMES.items():
        setattr(sys.modules[function.__module__], old_name, function)
