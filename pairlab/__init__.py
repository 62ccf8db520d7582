"""pairlab: sentence pairs and text classification."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from pairlab.inference.predictor import Predictor

__version__ = "0.1.0"


def load(path: "str | PathLike[str]", device: str | None = None, trust_remote_code: bool = False) -> "Predictor":
    """Open a run folder for `predict`. The device defaults to a GPU where there is one."""
    from pairlab.inference.predictor import Predictor

    return Predictor(str(path), device, trust_remote_code)
