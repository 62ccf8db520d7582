"""Mine one set with the defaults, beside trigram TF-IDF. Usage: DATA_DIR SET JSON [PRIORS_FOLDER | ENCODER]

Every pair within a group counts, so wrong merges cost precision. With the folder that `prior.py` has written, the
set is also mined with the prior that was fitted without it.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import cast
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from data_utils.inputs import InputArguments, OutputArguments
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.inputs import read_inputs
from pairlab.duplicates.matcher import prior_weights
from pairlab.duplicates.mining import Miner
from pairlab.duplicates.outputs import choose_files, write_files
from pairlab.inference.arguments import Dtype
from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.duplicates import sets
from recipes.mistakes import explained

VERDICT_ROUNDS = 2  # of one review sheet each
TRIGRAM_COSINES = {"one table": 0.7, "two tables": 0.5}


def trigram_pairs(data: sets.RecordSet) -> sets.Pairs:
    """Match by the cosine of the whole records' trigrams: connected pairs in one table, and mutual best ones in two."""
    texts = data.table[data.columns].agg(" ".join, axis=1)
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(texts)
    if data.is_input is None:
        return sets.pairs_within(connected_components(vectors @ vectors.T >= TRIGRAM_COSINES["one table"])[1])
    left, right = np.flatnonzero(data.is_input), np.flatnonzero(~data.is_input)
    cosines = (vectors[left] @ vectors[right].T).toarray()
    best = cosines.argmax(1)
    is_match = (cosines.argmax(0)[best] == np.arange(len(left))) & (cosines.max(1) >= TRIGRAM_COSINES["two tables"])
    return {(min(pair), max(pair)) for pair in zip(left[is_match], right[best[is_match]], strict=True)}


def top_five_recall(table: pd.DataFrame, pairs: pd.DataFrame) -> float:
    """Return the fraction of true pairs of which one row has the other among its five likeliest duplicates."""
    listed = {(min(rows), max(rows)) for rows in pairs[["id_1", "id_2"]].astype(int).to_numpy().tolist()}
    true = sets.true_pairs(table)
    return len(true & listed) / len(true)


def found_pairs(output: pd.DataFrame) -> sets.Pairs:
    if "match_id" not in output:
        return sets.pairs_within(output["group"])
    matches = output.loc[output["match_id"] != "", ["id", "match_id"]].astype(int)
    return {(min(rows), max(rows)) for rows in matches.to_numpy().tolist()}


def verdict_on(table: pd.DataFrame, first: int, second: int) -> str:
    if table["cluster"][first] == table["cluster"][second]:
        return "yes"
    return "unsure" if sets.share_an_answer(table, first, second) else "no"


def prepare(data: sets.RecordSet, folder: Path, encoder: str | None) -> tuple[Miner, InputArguments]:
    """Write the tables with their row numbers as ids, and read them as the command does."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, is_input = data.table[data.columns].rename_axis("id"), data.is_input
    args = MineArguments(
        bi_model_name_or_path=encoder, id_column="id", dtype=cast(Dtype, os.environ.get("DTYPE") or "float32")
    )
    (rows if is_input is None else rows[is_input]).to_csv(folder / "input.csv")
    if is_input is not None:
        args.against_file = str(folder / "against.csv")
        rows[~is_input].to_csv(args.against_file)
    settings = DuplicateSettings(top_k=5, one_to_one=is_input is not None, max_vetoed=0 if encoder else None)
    source = InputArguments(str(folder / "input.csv"), data.columns)
    return Miner(read_inputs(source, args, settings)), source


def rounds(data: sets.RecordSet, miner: Miner, source: InputArguments, output: Path) -> dict[str, dict[str, float]]:
    """Mine, and answer the review sheets from the clusters, as a person who knows them would."""
    for sheet in output.parent.glob(f"{output.stem}_review*"):
        sheet.unlink()
    scores = []
    for _ in range(VERDICT_ROUNDS + 1):
        files = choose_files(miner.inputs, source, OutputArguments(str(output)))
        print(write_files(files, miner.inputs, *miner.mine(files.sheets)), file=sys.stderr)
        top_five = {"top_five": top_five_recall(data.table, sets.read(files.pairs))}
        scores.append(sets.pairwise_scores(data.table, found_pairs(sets.read(output))) | top_five)
        sheet_rows = sets.read(files.review)
        is_new = sheet_rows["verdict"] == ""
        asked = sheet_rows.loc[is_new, ["id_1", "id_2"]].astype(int).to_numpy()
        sheet_rows.loc[is_new, "verdict"] = [verdict_on(data.table, *pair) for pair in asked]
        sheet_rows.to_csv(files.review, index=False)
    return {"no_labels": scores[0], "verdicts": scores[-1]}


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, name, result = Path(argv[0]), argv[1], Path(argv[2])
    extra = Path(argv[3]) if len(argv) > 3 else None
    has_priors = extra is not None and (extra / "prior.json").is_file()
    data, scratch = sets.load(data_dir, name), result.with_suffix("")
    miner, source = prepare(data, scratch, str(extra) if extra and not has_priors else None)
    scores: dict[str, object] = {
        "trigrams": sets.pairwise_scores(data.table, trigram_pairs(data)),
        "default": rounds(data, miner, source, scratch / "default.csv"),
    }
    if extra and (without := extra / f"prior-without-{name}.json").is_file():
        with patch.dict(prior_weights(), json.loads(without.read_text())):
            scores["left_out"] = rounds(data, miner, source, scratch / "left_out.csv")
    encoder = Path(miner.models.encoder.model.members[0].name).name
    write_json(
        result, {"encoder": encoder, "hardware": hardware(torch.device("cpu")), "rows": len(data.table)} | scores
    )


if __name__ == "__main__":
    main(sys.argv[1:])
