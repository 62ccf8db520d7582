"""Tell whether pre-training helped. The control is the same fine-tuning of the encoder that pre-training began from."""

import logging
from dataclasses import replace
from pathlib import Path

from modeling import CheckpointError
from modeling.backbones import encoder_config
from pairlab.evaluation.significance import macro_f1_gain
from pairlab.runs.files import RESULTS_FILE, read_json, read_predictions, read_record
from pairlab.runs.sub_runs import CONTROL_FOLDER, sub_run_arguments
from pairlab.runs.summary import METRICS, PREFIXES
from pairlab.tasks.classification.setup import TextSetup

logger = logging.getLogger(__name__)


def set_up_control(setup: TextSetup) -> TextSetup | None:
    """Make the control run, or return None unless the encoder comes from a pre-training run."""
    model_args, args = setup.model_args, setup.training_args
    record = read_record(model_args.model_name_or_path)
    if not setup.compares or not model_args.control or record is None or "objective" not in record["arguments"]:
        return None
    pretraining = record["arguments"]
    original = pretraining["model_name_or_path"]
    try:
        encoder_config(original, model_args.trust_remote_code)
    except CheckpointError as error:
        logger.warning(f"No control run, so no word on whether pre-training helped. {error}")
        return None
    logger.info("First the control: the same fine-tuning without pre-training (--control false skips it).")
    layers = model_args.num_layers or pretraining["num_layers"]
    return replace(
        setup,
        model_args=replace(model_args, model_name_or_path=original, num_layers=layers),
        training_args=sub_run_arguments(args, Path(str(args.output_dir)) / CONTROL_FOLDER),
        compares=False,
        data_check=None,
    )


def _gain(folder: Path, split: str) -> tuple[float, float, float]:
    labels, ours, theirs = [], [], []
    control_records = read_predictions(folder / CONTROL_FOLDER, split)
    for record, control_record in zip(read_predictions(folder, split), control_records, strict=True):
        if record["label"]:
            labels.append(record["label"])
            ours.append(record["prediction"])
            theirs.append(control_record["prediction"])
    return macro_f1_gain(labels, ours, theirs)


def compare_with_control(folder: Path) -> dict[str, float]:
    """Return the control's scores, and on each labelled split the gain in macro-F1 over it, with its interval."""
    control = read_json(folder / CONTROL_FOLDER / RESULTS_FILE)
    results = {}
    for split, prefix in PREFIXES.items():
        if f"{prefix}_macro_f1" not in control:
            continue
        for metric in METRICS:
            if f"{prefix}_{metric}" in control:
                results[f"{prefix}_control_{metric}"] = control[f"{prefix}_{metric}"]
        if f"{prefix}_micro_f1" in control:  # the report has the paired test for tags
            continue
        gain, low, high = _gain(folder, split)
        results |= {f"{prefix}_gain": gain, f"{prefix}_gain_low": low, f"{prefix}_gain_high": high}
    return results
