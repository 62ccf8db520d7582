"""Mine one set with the defaults, beside cosine 0.85 and SemHash. Usage: DATA_DIR SET JSON [ENCODER]

Every pair within a group counts, so wrong merges cost precision. SemHash is measured only where it is installed.
"""

import importlib.util
import os
import sys
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import pairlab
import run_mine
from pairlab.duplicates.encoding import default_encoder
from pairlab.duplicates.store import Store
from pairlab.parsing import as_words
from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained

Pairs = set[tuple[int, int]]

COLUMNS = {"comqa": ["text"], "abt_buy": ["title", "description"], "bq": ["text"], "hadoop": ["title", "body"]}
VERDICT_ROUNDS = 2  # of one review sheet each


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def bank_questions(path: Path) -> pd.DataFrame:
    """Close the positive pairs into clusters. Every third cluster is dev data, and is left out."""
    pairs = read(path)
    texts = pd.Index(sorted({*pairs["sentence1"], *pairs["sentence2"]}))
    same = pairs[pairs["label"] == "1"]
    places = (texts.get_indexer(same["sentence1"]), texts.get_indexer(same["sentence2"]))
    _, clusters = connected_components(coo_array((np.ones(len(same)), places), (len(texts),) * 2), directed=False)
    return pd.DataFrame({"text": texts, "cluster": clusters})[clusters % 3 != 0].reset_index(drop=True)


def load(data_dir: Path, name: str) -> pd.DataFrame:
    if name == "bq":
        return bank_questions(data_dir / "bq" / "pairs.csv")
    return read(data_dir / name / ("tickets.csv" if name == "hadoop" else "test.csv"))


def pairs_within(groups: Any) -> Pairs:
    groups = pd.Series(list(groups), dtype=object).replace("", None)
    return {pair for rows in groups.groupby(groups).groups.values() for pair in combinations(rows, 2)}


def pairwise_scores(table: pd.DataFrame, groups: Any) -> dict[str, float]:
    """Score the groups. A pair from two clusters that share an answer may be a paraphrase, and does not count."""
    true, found = pairs_within(table["cluster"]), pairs_within(groups)
    if "answers" in table:
        answers = [set(cell.split("|")) - {""} for cell in table["answers"]]
        found = {(a, b) for a, b in found if (a, b) in true or not answers[a] & answers[b]}
    right = len(found & true)
    return {
        "precision": right / max(len(found), 1),
        "recall": right / len(true),
        "f1": 2 * right / (len(found) + len(true)),
    }


def top_five_recall(table: pd.DataFrame, pairs: pd.DataFrame) -> float:
    """Return the fraction of true pairs of which one row has the other among its five likeliest duplicates."""
    listed = {(min(rows) - 1, max(rows) - 1) for rows in zip(pairs["row_1"], pairs["row_2"], strict=True)}
    true = pairs_within(table["cluster"])
    return len(true & listed) / len(true)


def after_verdicts(table: pd.DataFrame, scratch: Path, flags: dict[str, Any]) -> dict[str, float]:
    """Answer the review sheets from the clusters, as a person who knows them would."""
    table[flags["text_columns"]].to_csv(scratch / "rows.csv", index=False)
    verdicts = None
    for number in range(VERDICT_ROUNDS + 1):
        files = {"input_file": scratch / "rows.csv", "output_file": scratch / f"round{number}.csv"}
        run_mine.main(as_words(flags | files | {"verdicts_file": verdicts}))
        sheet = read(scratch / f"round{number}_review.csv")
        first, second = (table["cluster"].to_numpy()[sheet[name].astype(int) - 1] for name in ("id_1", "id_2"))
        verdicts = scratch / f"verdicts{number}.csv"
        sheet.assign(verdict=np.where(first == second, "yes", "no")).to_csv(verdicts, index=False)
    return pairwise_scores(table, read(scratch / f"round{VERDICT_ROUNDS}.csv")["group"])


def semhash_groups(texts: Sequence[str], vectors: np.ndarray) -> list[int]:
    """Group the texts as SemHash does at its default threshold, from the same vectors."""
    from semhash import SemHash

    group_of = {}
    result = SemHash.from_embeddings(vectors, list(texts), model=None).self_deduplicate()
    for number, kept in enumerate(result.selected_with_duplicates):
        group_of.update(dict.fromkeys([kept.record, *(text for text, _ in kept.duplicates)], number))
    return [group_of.get(text, -1 - row) for row, text in enumerate(texts)]


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result = Path(argv[0]), argv[1], Path(argv[2])
    table = load(data_dir, name)
    rows = table[COLUMNS[name]]
    encoder = argv[3] if len(argv) > 3 else default_encoder(list(rows.iloc[:, 0]))
    scratch = result.with_suffix("")
    flags: dict[str, Any] = {
        "text_columns": COLUMNS[name],
        "index_dir": scratch / "index",
        "bi_model_name_or_path": encoder,
        "dtype": os.environ.get("DTYPE") or "auto",
    }
    if len(argv) > 3:
        flags["max_vetoed"] = 0

    groups, pairs = pairlab.mine(rows, top_k=5, return_pairs=True, **flags)
    scores = {"default": pairwise_scores(table, groups["group"]) | {"top_five": top_five_recall(table, pairs)}}
    scores["cosine"] = pairwise_scores(table, pairlab.mine(rows, threshold=0.85, **flags)["group"])
    if name == "abt_buy":
        scores["verdicts"] = after_verdicts(table, scratch, flags)
    if importlib.util.find_spec("semhash"):
        stored = Store(scratch / "index").read()
        row_of_fields = {record.fields: row for row, record in enumerate(stored.records)}  # a copy is stored once
        places = [row_of_fields[fields] for fields in rows.itertuples(index=False, name=None)]
        texts = [stored.records[place].text for place in places]
        scores["semhash"] = pairwise_scores(table, semhash_groups(texts, stored.encoded.vectors[places]))
    about = {"encoder": Path(encoder).name, "hardware": hardware(torch.device("cpu")), "rows": len(table)}
    write_json(result, about | scores)


if __name__ == "__main__":
    main(sys.argv[1:])
