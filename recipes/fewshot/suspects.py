"""Test `suspect` on labels of which some are flipped. Usage: DATA_DIR TASK JSON [FLAG ...]"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pairlab.runs.files import write_json
from recipes.fewshot.data import DRAWS, describe, load_sheet, random_rows, set_up_fewshot
from recipes.fewshot.person import label, with_labels
from recipes.mistakes import explained

LABELS = 500
FLIPPED = 0.1


def find_flips(truth: pd.DataFrame, flags: list[str], seed: int) -> dict[str, float]:
    rows = random_rows(truth, LABELS, seed)
    sheet = with_labels(truth, rows)
    flipped = rows[: max(1, int(FLIPPED * len(rows)))]
    generator = np.random.default_rng(seed)
    classes = set(sheet["label"][rows])
    sheet.loc[flipped, "label"] = [generator.choice(sorted(classes - {own})) for own in sheet["label"][flipped]]
    marked = label(sheet, flags, seed)[0]["suspect"].fillna(False)
    found = int(marked[flipped].sum())
    return {"precision": found / max(int(marked.sum()), 1), "recall": found / len(flipped)}


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, task, result, *flags = argv
    truth = load_sheet(Path(data_dir), task)
    draws = [find_flips(truth, flags, seed) for seed in range(DRAWS)]
    write_json(
        Path(result),
        describe(set_up_fewshot(truth, truth[:0], flags, problem_type="classification"))
        | {"labels": LABELS, "draws": draws},
    )


if __name__ == "__main__":
    main(sys.argv[1:])
