"""Open a trained model."""

import os
from collections.abc import Sequence

from pairlab.inference.predictor import Predictor

PathName = str | os.PathLike[str]


def load(
    path: PathName | Sequence[PathName],
    device: str | None = None,
    trust_remote_code: bool = False,
    fast_path: bool = True,
    prompt: str | None = None,
    dtype: str = "auto",
) -> Predictor:
    """Open a model for `predict`, `predict_table` and `embed`.

        pairlab.load("out/pairs").predict([("The shop opens at nine.", "It opens at 9 am.")])

    Args:
        path: A run folder, an ONNX export or a Hub name. A list of them is an ensemble.
        device: Such as `cpu` or `cuda:1`. Default: a GPU if there is one.
        trust_remote_code: Run the code that comes with the model.
        fast_path: Skip padding on a CPU, and encode a repeated sentence once.
        prompt: A sentence encoder's prefix for each text. Default: its stored one.
        dtype: `int8` is faster on a CPU. `auto` is `half` on CUDA, and else `float32`. Fewer bits are
            used only after a check on the first 32 rows.
    """
    return Predictor(path, device, trust_remote_code, fast_path, prompt, dtype)
