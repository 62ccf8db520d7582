"""Random encoders of the paper's sizes, and pairs of about MRPC's length, for where nothing can be downloaded."""

import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from transformers import BertConfig, BertModel

from recipes.smoke_inputs import read, sample_tokenizer, write

# Layers, width and vocabulary of roberta-large and bert-base-uncased.
SHAPES = {"random-large": (24, 1024, 50265), "random-base": (12, 768, 30522)}
ROWS = {"train": 3668, "dev": 408, "test": 1725}


def write_stand_ins(folder: Path) -> None:
    tokenizer, draws = sample_tokenizer(), random.Random(0)
    for name, (layers, width, words) in SHAPES.items():
        sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": width // 64}
        BertModel(BertConfig(vocab_size=words, num_hidden_layers=layers, **sizes)).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    vocabulary = [word for row in read("pairs_train.csv") for word in row[1].split()]
    for split, count in ROWS.items():
        lengths = (draws.randint(9, 21) for _ in range(count))  # in words, for about 53 tokens in a pair
        pairs = ([" ".join(draws.choices(vocabulary, k=length)) for _ in range(2)] for length in lengths)
        rows = [(*pair, draws.randrange(2)) for pair in pairs]
        write(folder / "data" / "mrpc" / f"{split}.csv", ["sentence1", "sentence2", "label"], rows)


def main(argv: Sequence[str]) -> None:
    (target := Path(argv[0])).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:  # so that the folder appears whole
        write_stand_ins(Path(scratch, "inputs"))
        Path(scratch, "inputs").rename(target)


if __name__ == "__main__":
    main(sys.argv[1:])
