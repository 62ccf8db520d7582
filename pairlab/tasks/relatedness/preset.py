"""`--preset cpu` for relatedness: a stack on two frozen sentence encoders, which trains no network unless asked to."""

from typing import Any

from data_utils.languages import common_language
from data_utils.loading import Data
from pairlab.runs.files import read_record
from pairlab.tasks.relatedness.arguments import MASKED_MODEL
from pairlab.tasks.relatedness.methods import METHODS, STACK
from pairlab.tasks.relatedness.records import ScorerMethod
from pairlab.tasks.relatedness.tracks import LABEL_FREE_TRACKS
from pairlab.training.presets import RELATEDNESS_ENCODERS, pair_epochs

# Track C has to learn from other languages, with an encoder that has seen no labels.
TRANSFER = {
    "siamese": True,
    "model_name_or_path": MASKED_MODEL,
    "num_layers": 4,
    "learning_rate": 1e-4,
    "num_train_epochs": 1.0,
}


def _asks_for_a_network(given: Any) -> bool:
    """True if the user's flags want the stack to tune an encoder."""
    if given.cross_encoder is None:
        return bool(given.siamese or given.model_name_or_path)
    return given.cross_encoder


def needs_validation(given: Any) -> bool:
    """False for a stack without a tuned member: it cross-validates itself, and so can learn from all pairs."""
    if not METHODS.get(given.model, STACK).blends or _asks_for_a_network(given):
        return True
    return read_record(given.second_model_name_or_path) is not None


def cpu_settings(method: ScorerMethod, given: Any, data: Data) -> dict[str, Any]:
    """Return the preset's flags for a new scorer. `given` holds the user's own flags."""
    labelled = "train" in data.splits
    if not method.has_encoder:
        return {}
    settings: dict[str, Any] = {"freeze_embeddings": not given.extend_vocabulary}
    if method.tunes_encoder:
        settings |= {"learning_rate": 5e-5, "num_train_epochs": pair_epochs(len(data.splits.get("train", [])))}
    track = given.track and given.track.lower()
    if track == "c" and method.blends and given.cross_encoder is not False and not _asks_for_a_network(given):
        return settings | TRANSFER
    if track in LABEL_FREE_TRACKS:
        return settings

    language = common_language([text for row in data.texts() for text in row["texts"]])
    first, second, weight = RELATEDNESS_ENCODERS.get(language, RELATEDNESS_ENCODERS["other"])
    if not method.blends:
        return settings | {"model_name_or_path": first}
    tunes = labelled and _asks_for_a_network(given)
    if not given.bi_model_name_or_path and (tunes or not given.model_name_or_path):  # else the user names the encoder
        settings |= {"bi_model_name_or_path": first, "second_model_name_or_path": second, "encoder_weight": weight}
    if tunes and given.siamese:
        settings["model_name_or_path"] = given.bi_model_name_or_path or first
    if labelled and not tunes:
        settings["cross_encoder"] = False
    return settings
