"""The flags of labelling."""

from dataclasses import dataclass
from typing import Literal

from data_utils.arguments import SKIP_DOUBTFUL_HELP, flag
from pairlab.errors import UsageError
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
    classes: list[str] | None = flag(None, "Classes that need no labelled row: NAME, or 'NAME=a short description'.")
    target_precision: float = flag(0.95, "The fraction of the rows marked accept that must be right.")
    review: bool = flag(False, "First label rows on a page in your browser. Needs the extra named serve.")
    class_weights: list[str] | None = flag(None, "Favour some classes by CLASS=WEIGHT, or the rare ones by balanced.")
    output_dir: str | None = flag(None, "Also save the model in this folder. A later round replaces it.")
    model_name_or_path: str | None = flag(None, "A sentence encoder. Default: one or two that suit the language.")
    second_model_name_or_path: str | None = flag(None, "A second encoder, beside --model_name_or_path.")
    prompt: str | None = flag(None, "A prefix for each text that the first encoder reads, such as 'query: ' for E5.")
    max_seq_length: int | None = flag(None, "Read only this many tokens of a text. Default: up to 4,096, in chunks.")
    fold_case: bool = flag(True, "Lower-case the texts whose capitals would blind the model.")
    estimate_easy_rows: bool = flag(True, "From 10,000 texts on a CPU, answer easy rows without the first encoder.")
    vector_cache_dir: str | None = flag(None, "Where to keep the texts' vectors. Default: $HF_HOME/pairlab.")
    seed: int = flag(42, "Seeds the folds, and the draw of audit rows. Keep it from round to round.")
    use_cpu: bool = flag(False, "Do not use a GPU.")
    dtype: Dtype = flag("auto", DTYPE_HELP)
    trust_remote_code: bool = flag(False, "Run the code that comes with an encoder.")

    def __post_init__(self) -> None:
        if not 0 < self.target_precision < 1:
            raise UsageError("--target_precision must be above 0 and below 1, such as 0.95.")
        if not all(self.described_classes):
            raise UsageError("--classes takes NAME or 'NAME=a short description', and a name is empty.")

    @property
    def described_classes(self) -> dict[str, str]:
        """Map each of `classes` to the text that stands for it."""
        described = {}
        for entry in self.classes or ():
            name, _, description = (part.strip() for part in entry.partition("="))
            described[name] = description or name.replace("_", " ")
        return described
