"""The methods for single texts, and their flags."""

from dataclasses import dataclass

from data_utils.arguments import DataArguments, flag
from pairlab.inference.arguments import Dtype
from pairlab.tasks.methods import BUILD_ON_ENCODER, ENCODER_FLAGS, RESTORE, Method, deferred, method_flag
from pairlab.training.flags import BackboneArguments
from pairlab.training.presets import PresetArguments

# By the language of the training texts.
ENCODERS = {
    "en": "google-bert/bert-base-uncased",
    "zh": "google-bert/bert-base-chinese",
    "other": "FacebookAI/xlm-roberta-base",
}
TEXT_LENGTH = 512
FINE_TUNING = {"learning_rate": 3e-5, "per_device_train_batch_size": 32, "num_train_epochs": 5.0}

# `build` is given the method, the model's flags, the config entries that describe the labels, and the training rows.
_ROWS = (
    Method(
        name="encoder",
        summary="A pretrained encoder under a small head: BERT for English or Chinese, else XLM-R.",
        model_type="pairlab-encoder",
        defaults=FINE_TUNING,
        flags=ENCODER_FLAGS,
        build=BUILD_ON_ENCODER,
        restore=RESTORE,
        max_length=TEXT_LENGTH,
    ),
    Method(
        name="crnn",
        keeps_words="training",
        summary="A convolutional and recurrent network that starts from random weights.",
        model_type="pairlab-crnn",
        defaults=FINE_TUNING | {"learning_rate": 2e-3},
        build=deferred("classification.models:build_crnn"),
        restore=RESTORE,
        max_length=TEXT_LENGTH,
    ),
    Method(
        name="lfcn",
        summary="A pretrained encoder with convolutions over its token states.",
        model_type="pairlab-lfcn",
        defaults=FINE_TUNING,
        flags=ENCODER_FLAGS,
        build=BUILD_ON_ENCODER,
        restore=RESTORE,
        max_length=TEXT_LENGTH,
    ),
    Method(
        name="fewshot",
        keeps_words="unlabelled",
        summary="For few labels: frozen sentence vectors and TF-IDF under a linear head. Learns from unlabelled rows.",
        model_type="pairlab-fewshot",
        defaults={},
        flags=(*ENCODER_FLAGS, "second_model_name_or_path", "unlabelled_file", "vector_cache_dir", "dtype"),
        build=deferred("classification.fewshot:build_fewshot"),
        max_length=TEXT_LENGTH,
    ),
)
METHODS = {method.name: method for method in _ROWS}


@dataclass
class TextModelArguments(BackboneArguments):
    """The flags that choose a classifier of single texts."""

    model: str | None = method_flag(METHODS, "The method. Default: that of a given run folder, else by --preset.")
    aeda: bool = flag(False, "Insert random punctuation into half of the training texts, afresh in each epoch.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")
    control: bool = flag(True, "After pre-training, also fine-tune the original encoder, and say which did better.")
    tfidf_baseline: bool = flag(True, "Also fit logistic regression on character TF-IDF, and print its scores.")
    second_model_name_or_path: str | None = flag(None, "For fewshot, a second encoder beside --model_name_or_path.")
    unlabelled_file: str | None = flag(None, "For fewshot, further texts to learn from. Labels in it are not read.")
    vector_cache_dir: str | None = flag(None, "Where fewshot keeps the texts' vectors. Default: $HF_HOME/pairlab.")
    dtype: Dtype | None = flag(None, "How fewshot runs its encoders. int8 is faster on a CPU. Default: half on CUDA.")


FLAG_GROUPS = (PresetArguments, TextModelArguments, DataArguments)
