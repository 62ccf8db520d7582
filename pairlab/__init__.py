"""pairlab: sentence pairs and text classification."""

from typing import TYPE_CHECKING

from pairlab import moved

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from pairlab.inference.predictor import Predictor

__version__ = "0.1.0"

moved.install()


def load(
    path: "str | PathLike[str] | Sequence[str | PathLike[str]]",
    device: str | None = None,
    trust_remote_code: bool = False,
    fast_path: bool = True,
    prompt: str | None = None,
) -> "Predictor":
    """Open a model, or a list of them as an ensemble, for `predict` and `embed`. The device defaults to a GPU."""
    from pairlab.inference.predictor import Predictor

    return Predictor(path, device, trust_remote_code, fast_path, prompt)
