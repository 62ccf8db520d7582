"""The table of methods for single texts. The first is the default."""

from dataclasses import dataclass

from modeling import (
    CrnnForSequenceClassification,
    EncoderForSequenceClassification,
    FewShotForSequenceClassification,
    LfcnForSequenceClassification,
)
from pairlab.tasks.arguments import ENCODER_FLAGS
from pairlab.tasks.classification.arguments import TEXT_LENGTH
from pairlab.tasks.classification.models import build_crnn, build_fewshot
from pairlab.tasks.methods import Method
from pairlab.tasks.models import build_on_encoder, restore_model

FINE_TUNING = {"learning_rate": 3e-5, "per_device_train_batch_size": 32, "num_train_epochs": 5.0}


@dataclass(kw_only=True)
class TextMethod(Method):
    """A method for single texts. `build` is given the method, the model's flags, config entries and the training rows.

    Attributes:
        frozen: True if only a linear head is fitted, on frozen encoders and without a Trainer.
    """

    frozen: bool = False


ENCODER = TextMethod(
    name="encoder",
    summary="A pretrained encoder under a small head: BERT for English or Chinese, else XLM-R.",
    model_class=EncoderForSequenceClassification,
    defaults=FINE_TUNING,
    flags=(*ENCODER_FLAGS, "head_dropout"),
    build=build_on_encoder,
    restore=restore_model,
    max_length=TEXT_LENGTH,
)
CRNN = TextMethod(
    name="crnn",
    summary="A convolutional and recurrent network that starts from random weights.",
    model_class=CrnnForSequenceClassification,
    defaults=FINE_TUNING | {"learning_rate": 2e-3},
    build=build_crnn,
    keeps_words="training",
    restore=restore_model,
    max_length=TEXT_LENGTH,
)
LFCN = TextMethod(
    name="lfcn",
    summary="A pretrained encoder with convolutions over its token states.",
    model_class=LfcnForSequenceClassification,
    defaults=FINE_TUNING,
    flags=(*ENCODER_FLAGS, "head_dropout"),
    build=build_on_encoder,
    restore=restore_model,
    max_length=TEXT_LENGTH,
)
FEWSHOT = TextMethod(
    name="fewshot",
    summary="For few labels: frozen sentence vectors and TF-IDF under a linear head. Learns from unlabelled rows.",
    model_class=FewShotForSequenceClassification,
    defaults={},
    flags=(*ENCODER_FLAGS, "second_model_name_or_path", "unlabelled_file", "vector_cache_dir", "dtype"),
    build=build_fewshot,
    max_length=TEXT_LENGTH,
    keeps_words="unlabelled",
    frozen=True,
)
METHODS = {method.name: method for method in (ENCODER, CRNN, LFCN, FEWSHOT)}
