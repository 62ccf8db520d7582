"""pairlab: sentence pairs and text classification.

    import pairlab

    run = pairlab.train_pairs("pairs.csv", output_dir="out/pairs", preset="cpu")
    run.results["eval_accuracy"]
    pairlab.load("out/pairs").predict([("The shop opens at nine.", "It opens at 9 am.")])

Importing it is quick: torch and transformers are loaded by the first call that needs them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from pairlab import shadowing
from pairlab.errors import PairlabError
from pairlab.version import __version__ as __version__

if TYPE_CHECKING:
    from pairlab.api.labelling import label
    from pairlab.api.loading import load
    from pairlab.api.mining import mine
    from pairlab.api.training import FinishedRun, pretrain, train_classifier, train_pairs, train_relatedness
    from pairlab.duplicates.index import Index

__all__ = [
    "FinishedRun",
    "Index",
    "PairlabError",
    "label",
    "load",
    "mine",
    "pretrain",
    "train_classifier",
    "train_pairs",
    "train_relatedness",
]
_MODULES = {"load": "api.loading", "label": "api.labelling", "mine": "api.mining", "Index": "duplicates.index"}

shadowing.install()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pairlab' has no attribute {name!r}")
    module = _MODULES.get(name, "api.training")
    return getattr(importlib.import_module(f"pairlab.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
