"""Time an index with this checkout, and with a release's. Usage: RETRIEVER DATA_DIR RELEASE_DIR RECORDS JSON

Each builds its own index from the same texts, and uses it in a fresh process. The encoder is the retriever's
embeddings without its layers, and there is no NLI model, so the times are those of the index itself.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.processes import ROOT
from recipes.serve.index_steps import UNSEEN
from recipes.serve.mining_scale import save_without_layers, spliced_texts
from recipes.serve.texts import task_texts


def run_step(checkout: Path, *arguments: object) -> dict[str, float]:
    """Run one of `index_steps.py` with the pairlab of a checkout, and return its figures."""
    command = [sys.executable, str(Path(__file__).with_name("index_steps.py")), *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def main(argv: Sequence[str]) -> None:
    retriever, data_dir, release, size, target = argv
    checkouts = {"this checkout": ROOT}
    if release:
        checkouts["release"] = Path(release).resolve()
        if not (checkouts["release"] / "pairlab").is_dir():
            raise SystemExit(f"error: RELEASE_DIR names {release}, which is no checkout of pairlab.")
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        texts, encoder = Path(folder, "texts.json"), Path(folder, "encoder")
        texts.write_text(json.dumps(spliced_texts(task_texts(data_dir), int(size) + UNSEEN)))
        save_without_layers(retriever, encoder)
        for name, checkout in checkouts.items():
            index = Path(folder, name)
            built = run_step(checkout, "build", texts, index, encoder)
            figures[name] = built | run_step(checkout, "use", texts, index)
    about = {"records": int(size), "encoder": f"{Path(retriever).name} without its layers"}
    write_json(Path(target), about | {"hardware": hardware(torch.device("cpu")), "checkouts": figures})


if __name__ == "__main__":
    main(sys.argv[1:])
