"""Count how often `accept` errs on made-up sheets that just miss its target. Usage: DATA_DIR SHEETS JSON

No data is read. The errors are evenly spaced in the order of confidence, from the surest row on, and as many as the
target allows. So no cut in confidence is better than the target, and a lucky sample leaves the other rows below it.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pairlab.labelling import claims
from pairlab.runs.files import write_json
from recipes.mistakes import explained

ROWS = 1500
AUDITED = range(30, 301, 30)  # after each round
PRECISIONS = (0.95, 0.9, 0.8)


def missed_rounds(precision: float, seed: int) -> list[bool]:
    """Say for each round on one sheet whether its accepted rows miss the target."""
    ranks = np.random.default_rng(seed).permutation(ROWS)
    wrong = ranks % round(1 / (1 - precision)) == 0
    missed = []
    for size in AUDITED:
        sampled = np.arange(ROWS) < size
        audit = claims.Audit(sampled, sampled, sampled & wrong, 1 - ranks / ROWS, np.ones(ROWS, bool))
        accepted = claims.accepted(audit, precision)
        missed.append(bool(accepted.any() and (~wrong[accepted]).mean() < precision))
    return missed


@explained()
def main(argv: Sequence[str]) -> None:
    _, sheets, result, *_ = argv
    rates = {}
    for precision in PRECISIONS:
        missed = np.array([missed_rounds(precision, seed) for seed in range(int(sheets))])
        rates[str(precision)] = {"each_round": missed.mean(0).tolist(), "any_round": missed.any(1).mean()}
    write_json(Path(result), {"rows": ROWS, "sheets": int(sheets), "audited": list(AUDITED), "missed": rates})


if __name__ == "__main__":
    main(sys.argv[1:])
