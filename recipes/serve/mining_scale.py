"""Time run_mine.py on more texts than the tasks have. Usage: RETRIEVER DATA_DIR TEXTS JSON

The encoder is the retriever's embeddings without its layers, so the time is that of everything but encoding.
"""

import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from transformers import AutoModel, AutoTokenizer

from pairlab.runs.files import write_json
from recipes.processes import ROOT, timed
from recipes.serve.texts import task_texts, write_texts

PLANTED_EVERY = 20  # texts


def spliced_texts(sources: Sequence[str], size: int) -> list[str]:
    """Join the first half of one text to the second half of another. Some are the text before, less its first word."""
    generator = random.Random(0)
    texts: list[str] = []
    for number in range(1, size + 1):
        if number % PLANTED_EVERY == 0:
            words = texts[-1].split()[1:]
        else:
            first, second = (text.split() for text in generator.sample(sources, 2))
            words = first[: (len(first) + 1) // 2] + second[len(second) // 2 :]
        texts.append(" ".join(words))
    return texts


def planted_recall(output: Path) -> float:
    """Return the fraction of the shortened texts that are in the group of the text before them."""
    groups = pd.read_csv(output, usecols=["group"])["group"]
    return float((groups == groups.shift())[PLANTED_EVERY - 1 :: PLANTED_EVERY].mean())


def main(argv: Sequence[str]) -> None:
    retriever, data_dir, size, target = argv
    with tempfile.TemporaryDirectory() as folder:
        file, encoder, output = (Path(folder, name) for name in ("texts.jsonl", "encoder", "out.csv"))
        write_texts(file, spliced_texts(task_texts(data_dir), int(size)))
        AutoModel.from_pretrained(retriever, num_hidden_layers=0).save_pretrained(encoder)
        AutoTokenizer.from_pretrained(retriever).save_pretrained(encoder)
        models = ("--bi_model_name_or_path", encoder, "--max_vetoed", 0)
        figures, printed = timed(ROOT / "run_mine.py", *models, "--input_file", file, "--output_file", output)
        figures["planted_recall"] = planted_recall(output)
    write_json(Path(target), {"texts": int(size), **figures, "summary": printed.splitlines()[:-1]})


if __name__ == "__main__":
    main(sys.argv[1:])
