"""Time run_mine.py and paraphrase_mining on the same texts. Usage: ENCODER DATA_DIR TEXTS [FLAG ...] JSON

ENCODER is the peer's. run_mine.py gets no flags but the files and those that are given.
"""

import random
import sys
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch

from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.processes import ROOT, timed
from recipes.serve.texts import task_texts, write_texts

PEER = """import json, sys
from sentence_transformers import SentenceTransformer, util
util.paraphrase_mining(SentenceTransformer(sys.argv[1]), [json.loads(line)["text"] for line in open(sys.argv[2])])"""


def main(argv: Sequence[str]) -> None:
    encoder, data_dir, size, *flags, target = argv
    distinct = task_texts(data_dir)
    if int(size) > len(distinct):
        raise SystemExit(f"The tasks have only {len(distinct):,} distinct texts. Lower SIZES.")
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "texts.jsonl"), Path(folder, "out.csv")
        write_texts(file, random.Random(0).sample(distinct, int(size)))
        ours, printed = timed(ROOT / "run_mine.py", *flags, "--input_file", file, "--output_file", output)
        theirs, _ = timed("-c", PEER, encoder, file)
    setting = {
        "texts": int(size),
        "encoder": Path(encoder).name,
        "hardware": hardware(torch.device("cpu")),
        "sentence_transformers": version("sentence-transformers"),
    }
    figures = {"pairlab": ours, "paraphrase_mining": theirs, "summary": printed.splitlines()[:-1]}
    write_json(Path(target), setting | figures)


if __name__ == "__main__":
    main(sys.argv[1:])
