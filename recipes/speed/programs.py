"""Short programs that do a whole job with pairlab in Python, or with a peer. Usage: NAME INPUT OUTPUT FLAGS_AS_JSON

Each imports what it needs when it starts, since that is part of its time.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import pairlab

PAIR = ["sentence1", "sentence2"]
Flags = dict[str, Any]


def _pairs(file: str) -> list[list[str]]:
    return pd.read_csv(file)[PAIR].to_numpy().tolist()


def embed(file: str, output: str, flags: Flags) -> None:
    np.save(output, pairlab.load(flags["model_name_or_path"]).embed(list(pd.read_csv(file)["text"])))


def predict(file: str, output: str, flags: Flags) -> None:
    pairlab.load(flags["model_name_or_path"]).predict_table(file).to_csv(output)


def mine(file: str, output: str, flags: Flags) -> None:
    pairlab.mine(file, **flags).to_csv(output)


def query(file: str, output: str, flags: Flags) -> None:
    pairlab.Index.open(flags.pop("index_dir"), **flags).query(file).to_csv(output)


def label(file: str, output: str, flags: Flags) -> None:
    pairlab.label(file, **flags).to_csv(output)


def _training(name: str) -> Callable[[str, str, Flags], object]:
    return lambda file, output, flags: getattr(pairlab, name)(file, output_dir=output, **flags)


def peer_embed(file: str, output: str, flags: Flags) -> None:
    from sentence_transformers import SentenceTransformer

    np.save(output, SentenceTransformer(flags["model_name_or_path"]).encode(list(pd.read_csv(file)["text"])))


def peer_predict(file: str, output: str, flags: Flags) -> None:
    from sentence_transformers import CrossEncoder

    pd.DataFrame(CrossEncoder(flags["model_name_or_path"]).predict(_pairs(file))).to_csv(output)


def peer_mine(file: str, output: str, flags: Flags) -> None:
    from sentence_transformers import SentenceTransformer, util

    model = SentenceTransformer(flags["bi_model_name_or_path"])
    pd.DataFrame(util.paraphrase_mining(model, list(pd.read_csv(file)["text"]))).to_csv(output)


def peer_label(file: str, output: str, flags: Flags) -> None:
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    sheet = pd.read_csv(file)
    vectors = SentenceTransformer(flags["model_name_or_path"]).encode(list(sheet["text"]))
    known = sheet["label"].notna()
    sheet["predicted"] = LogisticRegression().fit(vectors[known], sheet["label"][known]).predict(vectors)
    sheet.to_csv(output)


PROGRAMS: dict[str, Callable[[str, str, Flags], object]] = {
    **{program.__name__: program for program in (embed, predict, mine, query, label)},
    **{program.__name__: program for program in (peer_embed, peer_predict, peer_mine, peer_label)},
    **{name: _training(name) for name in ("train_pairs", "train_relatedness", "train_classifier", "pretrain")},
}

if __name__ == "__main__":
    program, source, target, given = sys.argv[1:]
    PROGRAMS[program](source, target, json.loads(given))
