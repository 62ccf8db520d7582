"""Time whole `pairlab predict` processes from a run and from its exports. Usage: RUN DATA_DIR JSON"""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import torch

from data_utils.arguments import DataArguments
from data_utils.loading import load_data
from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained
from recipes.processes import ROOT, timed

ROWS = 100
ROUNDS = 3
FOLDERS = {"run folder": "", "ONNX": "-onnx", "ONNX, int8": "-int8"}  # what each adds to the run's name


@explained()
def main(argv: Sequence[str]) -> None:
    run, data_dir, result = argv
    rows = load_data(DataArguments(task_name="mrpc", data_dir=data_dir or None), 2, ["test"]).splits["test"][:ROWS]
    seconds: dict[str, list[float]] = {name: [] for name in FOLDERS}
    with tempfile.TemporaryDirectory() as scratch:
        pairs = Path(scratch, "pairs.jsonl")
        lines = (json.dumps({"sentence1": row["texts"][0], "sentence2": row["texts"][1]}) for row in rows)
        pairs.write_text("\n".join(lines))
        for number in range(ROUNDS):
            for name, suffix in FOLDERS.items():
                files = ("--input_file", pairs, "--output_file", Path(scratch, f"{number}{suffix}.csv"))
                figures, _ = timed(ROOT / "run_predict.py", "--model_name_or_path", run + suffix, *files)
                seconds[name].append(figures["seconds"])
    about = {"model": Path(run).name, "rows": len(rows), "hardware": hardware(torch.device("cpu"))}
    write_json(Path(result), about | {"seconds": {name: median(own) for name, own in seconds.items()}})


if __name__ == "__main__":
    main(sys.argv[1:])
