"""Load, split, fingerprint and check a CSV file of distinct pairs made from the shipped samples. Usage: PAIRS JSON"""

import csv
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pairlab.runs.files import write_json
from recipes.processes import ROOT, timed

LOAD = """import sys
from data_utils.arguments import DataArguments
from data_utils.checks import check_data
from data_utils.loading import load_data
data = load_data(DataArguments(train_file=sys.argv[1]), texts=2)
data.describe(), check_data(data.splits, data.label_names, None)"""


def main(argv: Sequence[str]) -> None:
    size, target, draws = int(argv[0]), Path(argv[1]), random.Random(0)
    with (ROOT / "data_utils/samples/pairs_train.csv").open(encoding="utf-8", newline="") as file:
        header, *samples = csv.reader(file)
    with tempfile.TemporaryDirectory() as folder:
        with (source := Path(folder, "pairs.csv")).open("w", encoding="utf-8", newline="") as file:
            rows = (
                (n, f"{n} {a}", f"{b} {n}", label) for n in range(size) for _, a, b, label in [draws.choice(samples)]
            )
            csv.writer(file).writerow(header)
            csv.writer(file).writerows(rows)
        figures = {"pairs": size, "megabytes": round(source.stat().st_size / 1e6), **timed("-c", LOAD, source)[0]}
    target.parent.mkdir(parents=True, exist_ok=True)
    write_json(target, figures)


if __name__ == "__main__":
    main(sys.argv[1:])
