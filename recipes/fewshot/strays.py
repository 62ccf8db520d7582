"""Test `unfamiliar` with each class left unlabelled in turn, and `--classes`. Usage: DATA_DIR TASK JSON [FLAG ...]"""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pairlab.runs.files import write_json
from recipes.fewshot.data import describe, is_stray, load_sheet, random_rows, set_up_fewshot
from recipes.fewshot.person import label, with_labels
from recipes.mistakes import explained

LABELS = 50


def marked_unfamiliar(truth: pd.DataFrame, left_out: str, flags: list[str], seed: int) -> dict[str, float]:
    """Measure which fraction of each kind of unlabelled row is marked, and whether the missing class shows early."""
    table, _ = label(with_labels(truth, random_rows(truth[truth["label"] != left_out], LABELS, seed)), flags, seed)
    kinds = truth["label"].where(is_stray(truth), "rest").mask(truth["label"] == left_out, "left_out")
    marked = table["unfamiliar"][table["label"] == ""].groupby(kinds).mean().to_dict()
    return marked | {"first_rank": int(table["label_next"][kinds == "left_out"].min())}


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, task, result, *flags = argv
    truth = load_sheet(Path(data_dir), task)
    clean = truth[~is_stray(truth)]
    classes = sorted(set(clean["label"]))
    draws = [marked_unfamiliar(truth, name, flags, seed) for seed, name in enumerate(classes * 2)]
    named, _ = label(clean[["text"]].assign(label=""), ["--classes", *classes, *flags], seed=0)
    from_names = {"accuracy": (named["final_label"] == clean["label"]).mean(), "confidence": named["confidence"].mean()}
    write_json(
        Path(result),
        describe(set_up_fewshot(truth, truth[:0], flags, problem_type="classification"))
        | {"draws": draws, "from_names": from_names},
    )


if __name__ == "__main__":
    main(sys.argv[1:])
