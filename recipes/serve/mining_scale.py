"""Time run_mine.py on more texts than the tasks have. Usage: RETRIEVER DATA_DIR TEXTS JSON

The encoder is the retriever's embeddings without its layers, so the time is that of everything but encoding.
"""

import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch
from transformers import AutoModel, AutoTokenizer

from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.processes import ROOT, timed
from recipes.serve.texts import task_texts, write_texts

PLANTED_EVERY = 20  # texts
RUN = 3  # words
FEWEST_WORDS = 9


def spliced_texts(sources: Sequence[str], size: int) -> list[str]:
    """Make texts of the sources' lengths from short runs of their words. Some are the text before, less its first word.

    With longer runs, texts would be alike by chance, and a larger file would have more duplicates for each text.
    """
    generator = random.Random(0)
    stream = " ".join(sources).split()
    texts: list[str] = []
    for number in range(1, size + 1):
        if number % PLANTED_EVERY == 0:
            words = texts[-1].split()[1:]
        else:
            length = max(FEWEST_WORDS, len(generator.choice(sources).split()))
            starts = [generator.randrange(len(stream)) for _ in range(round(length / RUN))]
            words = [word for start in starts for word in stream[start : start + RUN]]
        texts.append(" ".join(words))
    return texts


def save_without_layers(retriever: str, folder: Path) -> None:
    AutoModel.from_pretrained(retriever, num_hidden_layers=0).save_pretrained(folder)
    AutoTokenizer.from_pretrained(retriever).save_pretrained(folder)


def planted_recall(output: Path) -> float:
    """Return the fraction of the shortened texts that are in the group of the text before them."""
    groups = pd.read_csv(output, usecols=["group"])["group"]
    return float((groups == groups.shift())[PLANTED_EVERY - 1 :: PLANTED_EVERY].mean())


def main(argv: Sequence[str]) -> None:
    retriever, data_dir, size, target = argv
    with tempfile.TemporaryDirectory() as folder:
        file, encoder, output = (Path(folder, name) for name in ("texts.jsonl", "encoder", "out.csv"))
        write_texts(file, spliced_texts(task_texts(data_dir), int(size)))
        save_without_layers(retriever, encoder)
        models = ("--bi_model_name_or_path", encoder, "--max_vetoed", 0)
        figures, printed = timed(ROOT / "run_mine.py", *models, "--input_file", file, "--output_file", output)
        figures["planted_recall"] = planted_recall(output)
    write_json(
        Path(target),
        {
            "texts": int(size),
            "hardware": hardware(torch.device("cpu")),
            **figures,
            "summary": printed.splitlines()[:-1],
        },
    )


if __name__ == "__main__":
    main(sys.argv[1:])
