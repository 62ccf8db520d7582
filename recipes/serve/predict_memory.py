"""run_predict.py on a file of distinct pairs, drawn from the texts of the run's test set. Usage: RUN ROWS JSON"""

import csv
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pairlab.runs.files import read_predictions, write_json
from recipes.mistakes import explained
from recipes.processes import ROOT, timed


@explained()
def main(argv: Sequence[str]) -> None:
    run, rows, target = argv
    texts, draws = [text[:40] for one in read_predictions(Path(run), "test") for text in one["texts"]], random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        with (source := Path(folder, "in.csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(["text1", "text2"])
            csv.writer(file).writerows(
                (f"{number} {draws.choice(texts)}", draws.choice(texts)) for number in range(int(rows))
            )
        files = ("--input_file", source, "--output_file", Path(folder, "out.csv"))
        figures, _ = timed(ROOT / "run_predict.py", "--model_name_or_path", run, *files)
    write_json(Path(target), {"rows": int(rows), **figures})


if __name__ == "__main__":
    main(sys.argv[1:])
