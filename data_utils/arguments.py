"""The flags that say which data to read."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import DataError
from .formats.memory import as_source

ENCODING_HELP = "The encoding of text files. Default: detected."
COLUMN_NAMES_HELP = "The names of all columns, for files without a header. Default: the header's."
SHEET_HELP = "Which sheet of a workbook to read. Default: the first that is visible and not empty."
SKIP_DOUBTFUL_HELP = "Do not learn labels such as ? and tbd, or rare ones that look like typos."
TEXT_COLUMNS_HELP = "The text columns. Default: a model's own, a pair by its names, else all columns of prose."


def flag(default: Any, text: str) -> Any:
    """Declare a dataclass field as a command-line flag with the help `text`."""
    return field(default=default, metadata={"help": text})


@dataclass
class SourceArguments:
    """Where the training and validation data come from. In Python, a file may also be data in memory."""

    task_name: str | None = flag(None, "A known task, such as mrpc or sst2. It is read from the Hub or --data_dir.")
    data_dir: str | None = flag(None, "The task's folder, or a folder with one for each task. Default: use the Hub.")
    train_file: str | None = flag(None, "Your training data: a CSV, TSV, JSON Lines, Parquet or xlsx file.")
    validation_file: str | None = flag(None, "Your validation data, on which the best epoch is chosen.")
    dataset_name: str | None = flag(None, "The name of a dataset on the Hub.")
    dataset_config_name: str | None = flag(None, "The configuration of --dataset_name. Default: the dataset's own.")
    text_columns: list[str] | None = flag(None, TEXT_COLUMNS_HELP)
    all_text_columns: bool = flag(True, "Read every column of prose. With false, body is read without its title.")
    label_column: str | None = flag(
        None, "The column that holds the label. Default: found by its name, such as label or category."
    )
    encoding: str | None = flag(None, ENCODING_HELP)
    column_names: list[str] | None = flag(None, COLUMN_NAMES_HELP)
    sheet: str | None = flag(None, SHEET_HELP)
    max_train_samples: int | None = flag(None, "Train on a random sample of this many rows. Default: all rows.")
    max_eval_samples: int | None = flag(None, "Validate on a random sample of this many rows. Default: all rows.")
    split_seed: int = flag(42, "The seed of the samples and the validation split, which --seed does not change.")

    def __post_init__(self) -> None:
        self.train_file = as_source(self.train_file, "train_file")
        self.validation_file = as_source(self.validation_file, "validation_file")
        if self.task_name and self.dataset_name:
            raise DataError("Give --task_name or --dataset_name, not both.")
        for name, value in vars(self).items():
            if name.startswith("max_") and value is not None and value < 1:
                raise DataError(f"--{name} must be at least 1.")


@dataclass
class DataArguments(SourceArguments):
    """The data of a supervised run, and how its labels are read."""

    test_file: str | None = flag(None, "Your test data, to predict. Labels are optional.")
    id_column: str | None = flag(
        None, "The column that holds a unique id. Default: found by its name, such as id; else the row number."
    )
    max_predict_samples: int | None = flag(None, "Predict a random sample of this many rows. Default: all rows.")
    validation_fraction: float = flag(
        0.1, "The fraction of the training data to hold out if there is no validation data."
    )
    positive_label: str | None = flag(
        None, "Which of two classes to report F1 for. Default: the one with a name such as 1, yes or duplicate."
    )
    problem_type: Literal["auto", "classification", "regression", "multi_label_classification"] = flag(
        "auto", "Whether the labels are classes, scores or tags. auto tells classes from scores."
    )
    decimal_separator: Literal["auto", "point", "comma"] = flag(
        "auto", "The decimal separator in labels. auto reads both, and stops at a label such as 1,000."
    )
    group_reversed_pairs: bool = flag(True, "Keep (a, b) and (b, a) on the same side of the validation split.")
    skip_doubtful_labels: bool = flag(True, SKIP_DOUBTFUL_HELP)
    tag_columns: list[str] | None = flag(
        None, "For tags, a column for each. Default: all columns of 0 and 1, if there is no label column."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.test_file = as_source(self.test_file, "test_file")
        if self.tag_columns and (self.problem_type != "multi_label_classification" or self.label_column):
            raise DataError("--tag_columns needs --problem_type multi_label_classification, and no --label_column.")
        if not 0 <= self.validation_fraction < 1:
            raise DataError("--validation_fraction must be at least 0 and below 1.")

    def sample_sizes(self) -> dict[str, int | None]:
        """Return the largest number of rows to use of each split. None means all."""
        return {"train": self.max_train_samples, "validation": self.max_eval_samples, "test": self.max_predict_samples}
