"""Time and score a whole labelling job, from the start of its process to the written sheet."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from recipes.fewshot.data import read
from recipes.processes import timed


def write_sheet(table: pd.DataFrame, labelled: int, path: Path) -> Path:
    """Write the texts, and the labels of the first `labelled` rows."""
    sheet = table[["text", "label"]].reset_index(drop=True)
    sheet.loc[labelled:, "label"] = ""
    sheet.to_csv(path, index=False)
    return path


def output_scores(table: pd.DataFrame, labelled: int, output: Path) -> dict[str, float]:
    """Score a written sheet on the rows that had no label."""
    labels, answers = table["label"].iloc[labelled:], read(output.parent, output.stem)["final_label"].iloc[labelled:]
    macro_f1 = f1_score(labels, answers, average="macro", zero_division=0)
    return {"accuracy": accuracy_score(labels, answers), "macro_f1": macro_f1}


def label(checkout: Path, sheet: Path, output: Path, cache: Path, flags: Sequence[str]) -> tuple[dict[str, float], str]:
    """Run a checkout's `pairlab label`. Returns its time and memory, and what it printed."""
    files = ["--input_file", sheet, "--output_file", output, "--vector_cache_dir", cache]
    return timed(checkout / "run_label.py", *flags, *files)
