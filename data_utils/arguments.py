"""The flags that say which data to read."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import DataError
from .formats.memory import as_source


def flag(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class SourceArguments:
    task_name: str | None = flag(None, "A known task, read from the Hub or from --data_dir.")
    data_dir: str | None = flag(None, "The task's folder, or a folder that has one folder per task.")
    train_file: str | None = flag(None, "Your own CSV, TSV, JSON Lines, Parquet or xlsx file.")
    validation_file: str | None = flag(None, "Rows to choose the best epoch on.")
    dataset_name: str | None = flag(None, "Any data set on the Hub.")
    dataset_config_name: str | None = flag(None, "The configuration of --dataset_name.")
    text_columns: list[str] | None = flag(None, "The columns with the texts, where the header is ambiguous.")
    label_column: str | None = flag(None, "The column with the label, where the header is ambiguous.")
    encoding: str | None = flag(None, "The encoding of text files, where it cannot be told.")
    column_names: list[str] | None = flag(None, "The names of all columns, for files without a header.")
    sheet: str | None = flag(None, "The sheet of a workbook, if not its first.")
    max_train_samples: int | None = flag(None, "Train on a seeded sample of this size.")
    max_eval_samples: int | None = flag(None, "Validate on a seeded sample of this size.")
    split_seed: int = flag(42, "Seeds samples and the validation split, so that runs with any --seed share them.")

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
    test_file: str | None = flag(None, "Rows to predict; labels are optional.")
    id_column: str | None = flag(None, "The column with a unique id, where the header is ambiguous.")
    max_predict_samples: int | None = flag(None, "Predict a seeded sample of this size.")
    validation_fraction: float = flag(0.1, "The share of train held out when there is no validation data.")
    positive_label: str | None = flag(None, "Of two classes, the one whose F1 is reported.")
    problem_type: Literal["auto", "classification", "regression"] = flag(
        "auto", "Whether labels are classes or scores."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.test_file = as_source(self.test_file, "test_file")
        if not 0 <= self.validation_fraction < 1:
            raise DataError("--validation_fraction must be at least 0 and below 1.")
