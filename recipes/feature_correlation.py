"""Figure 3 of the IITK paper: how a metric_mlp run's 42 features correlate on its test pairs. Usage: RUN FOLDER"""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from modeling import load_checkpoint
from modeling.modeling_metric_mlp import FEATURES
from pairlab.runs.files import read_predictions
from pairlab.tasks.relatedness.scoring import at_most, batches
from recipes.mistakes import explained

MOST_PAIRS = 1000


@torch.no_grad()
@explained()
def main(argv: Sequence[str]) -> None:
    run, folder = map(Path, argv)
    model, processor = load_checkpoint(str(run))
    rows = at_most([one for one in read_predictions(run, "test") if one["label"] is not None], MOST_PAIRS)
    parts = [model.standardised(model.features(**model.signals(**batch))) for batch in batches(processor, rows, 32)]
    matrix = np.corrcoef(np.column_stack([torch.cat(parts), [row["label"] for row in rows]]).T)
    names = [*FEATURES, "gold score"]
    order = sorted(range(len(names)), key=lambda place: (place >= 40, names[place].split()[0] if place < 40 else ""))
    matrix, names = matrix[np.ix_(order, order)], [names[place] for place in order]

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "feature_correlation.csv").open("w", encoding="utf-8", newline="") as file:
        table = [[name, *values] for name, values in zip(names, matrix.round(4), strict=True)]
        csv.writer(file).writerows([["", *names], *table])
    figure = Figure((9, 8), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1), label=f"Pearson's r on {len(rows)} pairs")
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    axes.set_yticks(range(len(names)), names, size=7)
    figure.savefig(folder / "feature_correlation.png", dpi=120)
    print(folder / "feature_correlation.png")


if __name__ == "__main__":
    main(sys.argv[1:])
