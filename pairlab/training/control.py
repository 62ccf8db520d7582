"""Did pre-training help? The control is the same fine-tuning of the encoder that pre-training began from."""

import copy
import logging
from dataclasses import replace
from pathlib import Path

from modeling import CheckpointError
from modeling.backbones import encoder_config
from pairlab.evaluation.records import RESULTS_FILE, RUN_FILE, read_json, read_predictions
from pairlab.evaluation.significance import macro_f1_gain
from pairlab.evaluation.summary import PREFIXES
from pairlab.training.arguments import RunArguments
from pairlab.training.text_models import TextModelArguments

logger = logging.getLogger(__name__)

CONTROL_FOLDER = "control"


def plan_control(model_args: TextModelArguments, args: RunArguments) -> tuple[TextModelArguments, RunArguments] | None:
    """The arguments of the control run, if the encoder comes from a pre-training run."""
    record = Path(str(model_args.model_name_or_path)) / RUN_FILE
    if not model_args.control or not record.is_file() or "objective" not in (before := read_json(record)["arguments"]):
        return None
    try:
        encoder_config(before["model_name_or_path"], model_args.trust_remote_code)
    except CheckpointError as error:
        logger.warning(f"No control run, so no word on whether pre-training helped. {error}")
        return None
    training = copy.copy(args)
    training.output_dir = str(Path(args.output_dir) / CONTROL_FOLDER)
    training.push_to_hub, training.resume_from_checkpoint = False, None
    layers = model_args.num_layers or before["num_layers"]
    return replace(model_args, model_name_or_path=before["model_name_or_path"], num_layers=layers), training


def compare_with_control(folder: Path) -> dict[str, float]:
    """The control's scores, and on each labelled split the gain in macro-F1 over it, with its interval."""
    theirs, results = read_json(folder / CONTROL_FOLDER / RESULTS_FILE), {}
    for split, prefix in PREFIXES.items():
        if f"{prefix}_macro_f1" not in theirs:
            continue
        for metric in ("accuracy", "f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall"):
            results[f"{prefix}_control_{metric}"] = theirs[f"{prefix}_{metric}"]
        both = zip(read_predictions(folder, split), read_predictions(folder / CONTROL_FOLDER, split), strict=True)
        answers = [(own["label"], own["prediction"], other["prediction"]) for own, other in both if own["label"]]
        gain = macro_f1_gain(*zip(*answers, strict=True))
        results |= {f"{prefix}_gain{part}": value for part, value in zip(("", "_low", "_high"), gain, strict=True)}
    return results
