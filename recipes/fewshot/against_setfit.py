"""Race `pairlab label` and SetFit on the same sheets and encoder. Usage: DATA_DIR CASE JSON [FLAG ...]

A sheet is one draw of labelled rows, and the test rows without their labels. Each job is a process of its own, and
finds no vector cached. SetFit runs in the Python that SETFIT_PYTHON names, and without that is left out.
"""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pairlab.runs.files import write_json
from recipes.fewshot.data import describe, load_case, set_up_fewshot
from recipes.fewshot.jobs import label, output_scores, write_sheet
from recipes.mistakes import explained
from recipes.processes import ROOT, timed

SETFIT_SETTINGS = {"num_iterations": 20, "num_epochs": 1, "batch_size": 16}  # those of Tunstall et al. 2022


def race(table: pd.DataFrame, labelled: int, encoder: str, flags: Sequence[str], folder: Path) -> dict[str, Any]:
    sheet = write_sheet(table, labelled, folder / "sheet.csv")
    ours, theirs = folder / "ours.csv", folder / "theirs.csv"
    cost, _ = label(ROOT, sheet, ours, folder / "cache", flags)
    found: dict[str, Any] = {"fewshot": cost | output_scores(table, labelled, ours)}
    if python := os.environ.get("SETFIT_PYTHON"):
        job = Path(__file__).with_name("setfit_job.py")
        cost, printed = timed(job, encoder, sheet, theirs, json.dumps(SETFIT_SETTINGS), python=python)
        found["setfit"] = cost | output_scores(table, labelled, theirs) | {"version": printed.split()[-1]}
    return found


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result, *flags = argv
    case = load_case(Path(data_dir), name)
    setup = set_up_fewshot(case.draws[0], case.test, flags)
    draws = []
    for seed, labelled in enumerate(case.draws[: int(os.environ.get("DRAWS", len(case.draws)))]):
        with tempfile.TemporaryDirectory() as folder:
            table = pd.concat([labelled, case.test])
            found = race(table, len(labelled), str(setup.model_args.model_name_or_path), flags, Path(folder))
        draws.append({"seed": seed} | found)
        print(name, draws[-1], file=sys.stderr)
    rows = {"data": name, "labelled": len(labelled), "unlabelled": len(case.test)}
    write_json(Path(result), describe(setup) | rows | {"setfit_settings": SETFIT_SETTINGS, "draws": draws})


if __name__ == "__main__":
    main(sys.argv[1:])
