"""The flags of labelling."""

from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import SKIP_DOUBTFUL_HELP, flag
from pairlab.inference.arguments import DTYPE_HELP, Dtype


@dataclass
class LabelArguments:
    """Where the labels are, and which model learns from them."""

    label_column: str | None = flag(None, "The column with your labels. Default: the one that is partly filled.")
    tag_columns: list[str] | None = flag(None, "For tags, a column for each. Default: all columns of 0 and 1.")
    problem_type: Literal["auto", "classification", "multi_label_classification"] = flag(
        "auto", "Whether a row has one class or any number of tags. auto tells them apart by the labels."
    )
    skip_doubtful_labels: bool = flag(True, SKIP_DOUBTFUL_HELP)
    class_weights: list[str] | None = flag(None, "Favour some classes: balanced, or CLASS=WEIGHT.")
    output_dir: str | None = flag(None, "Also save the model in this folder. A later round replaces it.")
    model_name_or_path: str | None = flag(None, "A sentence encoder. Default: one or two that suit the language.")
    second_model_name_or_path: str | None = flag(None, "A second encoder, beside --model_name_or_path.")
    prompt: str | None = flag(None, "A prefix for each text that the first encoder reads, such as 'query: ' for E5.")
    max_seq_length: int | None = flag(None, "Read only this many tokens of a text. Default: up to 4,096, in chunks.")
    fold_case: bool = flag(True, "Lower-case the texts whose capitals would blind the model.")
    vector_cache_dir: str | None = flag(None, "Where to keep the texts' vectors. Default: $HF_HOME/pairlab.")
    seed: int = flag(42, "Seeds the folds of the cross-validation.")
    use_cpu: bool = flag(False, "Do not use a GPU.")
    dtype: Dtype = flag("auto", DTYPE_HELP)
    trust_remote_code: bool = flag(False, "Run the code that comes with an encoder.")
