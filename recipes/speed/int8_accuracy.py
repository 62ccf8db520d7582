"""Compare `--dtype int8` and `half` with a run's own predictions, on all of its test rows. Usage: RUN DATA_DIR JSON"""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch

import pairlab
from pairlab.runs.files import read_predictions, write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained


@explained()
def main(argv: Sequence[str]) -> None:
    run, _, result = argv
    records = read_predictions(Path(run), "test")
    figures = {"float32_accuracy": fmean(record["prediction"] == record["label"] for record in records)}
    for dtype in ("half", "int8"):
        answers = pairlab.load(run, "cpu", dtype=dtype).predict([record["texts"] for record in records], plain=True)
        both = list(zip(records, answers, strict=True))
        figures[f"{dtype}_agreement"] = fmean(record["prediction"] == answer["prediction"] for record, answer in both)
        figures[f"{dtype}_accuracy"] = fmean(answer["prediction"] == record["label"] for record, answer in both)
    about = {"model": Path(run).name, "rows": len(records), "hardware": hardware(torch.device("cpu"))}
    write_json(Path(result), about | figures)


if __name__ == "__main__":
    main(sys.argv[1:])
