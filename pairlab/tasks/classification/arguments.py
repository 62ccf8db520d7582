"""The flags that choose a classifier of single texts."""

from dataclasses import dataclass

from data_utils.arguments import flag
from pairlab.inference.arguments import Dtype
from pairlab.tasks.arguments import BackboneArguments

# By the language of the training texts.
ENCODERS = {
    "en": "google-bert/bert-base-uncased",
    "zh": "google-bert/bert-base-chinese",
    "other": "FacebookAI/xlm-roberta-base",
}
TEXT_LENGTH = 512


@dataclass
class TextModelArguments(BackboneArguments):
    """The flags that choose a classifier of single texts."""

    model: str | None = flag(None, "The method. Default: that of a given run folder, else by --preset.")
    aeda: bool = flag(False, "Insert random punctuation into half of the training texts, afresh in each epoch.")
    class_weights: list[str] | None = flag(None, "Weigh the loss: balanced, or CLASS=WEIGHT for some classes.")
    control: bool = flag(True, "After pre-training, also fine-tune the original encoder, and say which did better.")
    tfidf_baseline: bool = flag(True, "Also fit logistic regression on character TF-IDF, and print its scores.")
    head_dropout: float | None = flag(None, "The dropout before the head. Default: 0.1.")
    second_model_name_or_path: str | None = flag(None, "For fewshot, a second encoder beside --model_name_or_path.")
    unlabelled_file: str | None = flag(None, "For fewshot, further texts to learn from. Labels in it are not read.")
    vector_cache_dir: str | None = flag(None, "Where fewshot keeps the texts' vectors. Default: $HF_HOME/pairlab.")
    dtype: Dtype | None = flag(None, "How fewshot runs its encoders. int8 is faster on a CPU. Default: half on CUDA.")
