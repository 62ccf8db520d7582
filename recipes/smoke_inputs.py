"""Make what the smoke profile runs on: a tiny random encoder, and each task's files cut from the shipped samples."""

import csv
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from data_utils.semrel import TRACK_LANGUAGES
from pairlab.training.vocabulary import build_tokenizer

SAMPLES = Path(__file__).parents[1] / "data_utils" / "samples"
SPLITS = {"train": slice(24), "dev": slice(24, 36), "test": slice(36, 48)}
Rows = Sequence[Sequence[Any]]


def read(name: str) -> list[list[str]]:
    with (SAMPLES / name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def write(path: Path, header: Sequence[str], rows: Rows) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def write_tasks(folder: Path) -> None:
    """Scores are made up from the classes and the texts' lengths."""
    pairs = [(key, one, other, int(label == "paraphrase")) for key, one, other, label in read("pairs_train.csv")]
    scored = [(key, one, other, 0.5 * label + len(one) % 10 / 25) for key, one, other, label in pairs]
    reviews = read("reviews_zh.csv")
    graded = [(key, text, 2 * (label == "positive") + len(text) % 2) for key, text, label in reviews]
    tasks: dict[str, Rows] = {"mrpc": pairs, "paws": pairs[48:], "qqp": pairs[96:], "mnli": read("nli.csv")}
    tasks |= {"stsb": scored, "takeaway": reviews, "food": reviews[48:], "film": graded, "sst2": read("reviews_en.csv")}
    tasks["rte"] = pairs[144:]
    write(folder / "bq" / "pairs.csv", ["sentence1", "sentence2", "label"], [row[1:] for row in pairs[:80]])
    for split, part in SPLITS.items():
        for task, rows in tasks.items():
            texts = ["text"] if len(rows[0]) == 3 else ["sentence1", "sentence2"]
            if (task, split) == ("qqp", "test"):  # hidden, as in GLUE
                write(folder / task / "test.csv", ["id", *texts], [(n, *row[1:3]) for n, row in enumerate(rows[part])])
            else:
                write(folder / task / f"{split}.csv", ["id", *texts, "label"], rows[part])
        for track, languages in TRACK_LANGUAGES.items():
            for number, language in enumerate(languages if track == "a" or split != "train" else ()):
                rows = [(f"{language}-{key}", f"{a}\n{b}", score) for key, a, b, score in scored[18 * number :][part]]
                name = f"{language}_{split}{'' if split == 'train' else '_with_labels'}.csv"
                write(folder / "semrel" / f"Track {track.upper()}" / language / name, ["PairID", "Text", "Score"], rows)


def sample_tokenizer() -> Any:
    pieces = build_tokenizer(path.read_text("utf-8") for path in sorted(SAMPLES.glob("*.csv")))
    return BertTokenizer(vocab={**pieces.get_vocab(), "[MASK]": len(pieces)})


def write_encoder(folder: Path) -> None:
    tokenizer = sample_tokenizer()
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main(argv: Sequence[str]) -> None:
    target = Path(argv[0])
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:  # so that the folder appears whole
        write_tasks(Path(scratch, "inputs", "data"))
        write_encoder(Path(scratch, "inputs", "tiny"))
        Path(scratch, "inputs").rename(target)


if __name__ == "__main__":
    main(sys.argv[1:])
