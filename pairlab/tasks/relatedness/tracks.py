"""Enforce the rule of SemEval's Tracks B and C: no encoder may have learnt from labelled pairs."""

import re
from pathlib import Path

from modeling.backbones import load_config
from modeling.sentence_encoder import stored_pooling
from pairlab.errors import UsageError
from pairlab.runs.files import read_record
from pairlab.tasks.relatedness.arguments import MASKED_MODEL

LABEL_FREE_TRACKS = ("b", "c")
MODEL_FLAGS = ("model_name_or_path", "bi_model_name_or_path", "second_model_name_or_path", "guide_model_name_or_path")
TUNED_NAME = re.compile(
    r"labse|sbert|simcse|sentence|paraphrase|cross-encoder|(?<![a-z])(e5|gte|bge|[a-z]?nli|stsb?)(?![a-z])"
)


def saw_labels(name: str, trust_remote_code: bool) -> bool:
    """True if an encoder was tuned on labelled pairs, to judge by its run record, its name or its files."""
    path = Path(name)
    record = read_record(path)
    if not record and path.name == "encoder":  # the stock encoder inside a run
        record = read_record(path.parent)
    if record:
        if "train" in record["data"] and record["data"]["train"].get("uses_labels", True):
            return True
        sources = [record["arguments"].get(flag) for flag in MODEL_FLAGS]
        return any(saw_labels(source, trust_remote_code) for source in sources if source)
    own_name = path.name if path.is_dir() else name
    if TUNED_NAME.search(own_name.lower()):
        return True
    is_classifier = "Classification" in str(load_config(name, trust_remote_code).architectures)
    return is_classifier or stored_pooling(name) is not None


def check_allowed(name: str, track: str | None, trust_remote_code: bool) -> None:
    """Refuse the encoder `name` if the track does not allow it."""
    if track in LABEL_FREE_TRACKS and saw_labels(name, trust_remote_code):
        raise UsageError(
            f"Track {str(track).upper()} allows no model that has learnt from labelled pairs, as {name} has. "
            f"Name a masked language model such as {MASKED_MODEL}, or a label-free pre-training run of one."
        )
