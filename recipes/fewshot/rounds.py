"""Check the claims of `pairlab label` over rounds by `label_next`. Usage: DATA_DIR TASK JSON [FLAG ...]"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import f1_score

from pairlab.labelling import claims
from pairlab.labelling.findings import Findings
from pairlab.runs.files import write_json
from recipes.fewshot.data import DRAWS, describe, is_stray, load_sheet, random_rows, set_up_fewshot
from recipes.fewshot.person import label, with_labels
from recipes.mistakes import explained

LABELS = (40, 80, 120, 160, 200, 400)  # after each round; the first are drawn at random
PRECISIONS = (0.95, 0.9, 0.8)


def macro_f1(truth: pd.DataFrame, table: pd.DataFrame) -> float:
    """Score the whole sheet without its strays. Unlike accuracy, this shows when a rare class vanishes."""
    fits = ~is_stray(truth)
    return f1_score(truth["label"][fits], table["final_label"][fits], average="macro", zero_division=0)


def check_claims(truth: pd.DataFrame, table: pd.DataFrame, found: Findings) -> dict[str, Any]:
    """Set one round's claims beside the truth."""
    right = (table["final_label"] == truth["label"]).to_numpy(bool)
    unlabelled = ~found.audit.labelled
    estimate = claims.expected_accuracy(found.audit)
    checked: dict[str, Any] = {
        "labels": int(found.audit.labelled.sum()),
        "audited": int(found.audit.sampled.sum()),
        "unlabelled": int(unlabelled.sum()),
        "sheet_accuracy": right.mean(),
        "accuracy": right[unlabelled].mean(),
        "macro_f1": macro_f1(truth, table),
        "estimate": estimate and list(estimate),
    }
    for precision in PRECISIONS:
        accepted = claims.accepted(found.audit, precision)
        checked[f"accepted_{precision}"] = [int(accepted.sum()), int(right[accepted].sum())]
    if shares := claims.class_shares(found.audit, found.given, found.guessed):
        names = found.records[0]["probabilities"]
        true_shares = [(truth["label"] == name).mean() for name in names]
        held = [
            low <= share + 1e-9 and share - 1e-9 <= high
            for share, (_, low, high) in zip(true_shares, shares, strict=True)
        ]
        checked["shares_held"] = [int(sum(held)), len(held)]
    return checked


def label_more(truth: pd.DataFrame, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Work down `label_next` until `count` rows have a label."""
    ranked = table["label_next"].dropna().sort_values().index
    fitting = ranked[~is_stray(truth.loc[ranked])]
    chosen = fitting[: count - (table["label"] != "").sum()]
    return table.assign(label=table["label"].mask(table.index.isin(chosen), truth["label"]))


def simulate(truth: pd.DataFrame, flags: list[str], seed: int) -> dict[str, Any]:
    """Go through the rounds, and for comparison label as many rows at random."""
    first, *later = LABELS
    table, found = label(with_labels(truth, random_rows(truth, first, seed)), flags, seed)
    rounds = [check_claims(truth, table, found)]
    for count in filter(lambda count: count < len(truth), later):
        table, found = label(label_more(truth, table, count), flags, seed)
        rounds.append(check_claims(truth, table, found))
    at_random, _ = label(with_labels(truth, random_rows(truth, LABELS[-2], seed)), flags, seed)
    return {
        "rounds": rounds,
        "sheet_accuracy_at_random": (at_random["final_label"] == truth["label"]).mean(),
        "macro_f1_at_random": macro_f1(truth, at_random),
    }


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, task, result, *flags = argv
    truth = load_sheet(Path(data_dir), task)
    draws = [simulate(truth, flags, seed) for seed in range(DRAWS)]
    write_json(
        Path(result),
        describe(set_up_fewshot(truth, truth[:0], flags, problem_type="classification"))
        | {"rows": len(truth), "draws": draws},
    )


if __name__ == "__main__":
    main(sys.argv[1:])
