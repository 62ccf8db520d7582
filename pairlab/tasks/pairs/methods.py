"""The table of methods for pairs. The first is the default."""

from collections.abc import Callable
from dataclasses import dataclass

from modeling import BiEncoderForSequenceClassification, CrobiForSequenceClassification
from pairlab.tasks.arguments import ENCODER_FLAGS, HEAD_FLAGS
from pairlab.tasks.methods import Method
from pairlab.tasks.pairs import models
from pairlab.tasks.pairs.arguments import BI_ENCODER, CROSS_ENCODER, PAIR_LENGTH, SENTENCE_LENGTH
from pairlab.training.probing import start_crobi_head

PAPER_SETTINGS = {"learning_rate": 2e-5, "per_device_train_batch_size": 16, "num_train_epochs": 10.0}


@dataclass(kw_only=True)
class PairMethod(Method):
    """A method for pairs. `build` is given the method, the model's flags, and entries for the model's config.

    Attributes:
        two_encoders: True if it has a bi-encoder beside its cross-encoder.
        start_head: What `--reuse_head` does to a new model, if anything.
    """

    two_encoders: bool = False
    start_head: Callable[..., None] | None = None


CROBI = PairMethod(
    name="crobi",
    summary=f"Sentence-CROBI: a cross-encoder ({CROSS_ENCODER}) and a bi-encoder under one head.",
    model_class=CrobiForSequenceClassification,
    defaults=PAPER_SETTINGS,
    flags=(*ENCODER_FLAGS, "bi_model_name_or_path", "bi_max_seq_length", *HEAD_FLAGS),
    build=models.build_crobi,
    restore=models.restore_crobi,
    max_length=PAIR_LENGTH,
    joins_pairs=True,
    two_encoders=True,
    start_head=start_crobi_head,
)
CROSS = PairMethod(
    name="cross",
    summary=f"A stock sequence classifier of any architecture ({CROSS_ENCODER}).",
    model_class=None,
    defaults=PAPER_SETTINGS,
    flags=("num_layers",),
    build=models.build_cross,
    restore=models.restore_cross,
    max_length=PAIR_LENGTH,
    joins_pairs=True,
)
BI = PairMethod(
    name="bi",
    summary=f"A bi-encoder ({BI_ENCODER}), which embeds each text on its own.",
    model_class=BiEncoderForSequenceClassification,
    defaults=PAPER_SETTINGS,
    flags=(*ENCODER_FLAGS, "bi_model_name_or_path", "bi_max_seq_length"),
    build=models.build_bi,
    restore=models.restore_bi,
    max_length=SENTENCE_LENGTH,
)
ROWS = [CROBI, CROSS, BI]
METHODS = {method.name: method for method in ROWS}
