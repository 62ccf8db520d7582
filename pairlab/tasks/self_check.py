"""Reload what a run has saved, and compare its answers with the run's own, before the run counts as finished."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from data_utils.rows import has_all_texts
from pairlab.errors import TrainingError
from pairlab.inference.members import unit
from pairlab.inference.predictor import Predictor
from pairlab.runs.folder import Run

CHECKED_ROWS = 8
# In a probability, or as a fraction of the spread of the scores. Rounding, and padding in a few architectures, stay
# below this; a lost layer, scale or setting does not.
TOLERANCE = 0.02
HALF_PRECISION_TOLERANCE = 0.15


def _reload(run: Run) -> Predictor:
    return Predictor(run.folder, "cpu", run.record["arguments"].get("trust_remote_code", False), run.args.fast_path)


def _require_close(run: Run, saved: np.ndarray, own: np.ndarray, scale: float = 1.0, reduced: bool = False) -> None:
    args = run.args
    tolerance = TOLERANCE
    half = args.fp16 or args.bf16 or args.fp16_full_eval or args.bf16_full_eval or args.mixed_precision != "no"
    if half or reduced:
        tolerance = HALF_PRECISION_TOLERANCE
    difference = np.abs(saved - own).max()
    if not difference <= tolerance * scale:
        raise TrainingError(
            f"The model that was saved in {run.folder} does not give this run's own answers: they differ by "
            f"{difference:.3g}. The run is left unfinished, with its checkpoints. Please report this, with the "
            "command and the name of the backbone."
        )


def _numbers(answer: Mapping[str, Any]) -> list[float]:
    if "probabilities" in answer:
        return [answer["probabilities"][name] for name in sorted(answer["probabilities"])]
    return [answer["prediction"]]


def check_saved_predictions(run: Run, records: Sequence[Mapping[str, Any]], reduced: bool = False) -> None:
    """Require the saved model to give the first few of the run's `records`; roughly, if those had `reduced` bits."""
    checked = [record for record in records if has_all_texts(record["texts"])][:CHECKED_ROWS]
    if not run.args.should_save or not checked:
        return
    answers = _reload(run).predict([record["texts"] for record in checked], plain=True)
    scale = 1.0
    if "probabilities" not in records[0]:
        scores = [record["prediction"] for record in records]
        labels = [record["label"] for record in records if record["label"] is not None]
        scale = max(float(np.ptp(scores + labels)), 0.1 * float(np.abs(scores).max()))
    saved, own = np.array(list(map(_numbers, answers))), np.array(list(map(_numbers, checked)))
    _require_close(run, saved, own, scale, reduced)


@torch.no_grad()
def check_saved_encoder(run: Run, model: Any, processor: Any, texts: Sequence[str]) -> None:
    """Require the saved encoder to give the directions of the pre-training `model`'s own embeddings."""
    if not run.args.should_save:
        return
    texts = texts[:CHECKED_ROWS]
    own = model.eval()(**processor(texts).to(model.device)).embeddings.float().cpu().numpy()
    saved = _reload(run).embed(texts, normalize=True)
    _require_close(run, (saved * unit(own)).sum(1), np.ones(len(texts)))
