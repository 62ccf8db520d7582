"""Test what `pairlab label` tells a person: suspects, the rank and the interval. Usage: DATA_DIR TASK JSON [FLAG ...]

The sheet is the task's training pool, and the simulated person knows its labels.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairlab.labelling import fewshot
from pairlab.labelling.findings import Review
from pairlab.runs.files import write_json
from recipes.fewshot.data import describe, set_up_fewshot, training_pool
from recipes.mistakes import explained

FLIPPED = 0.1
ROUNDS = 5
# Labels in one round, labels to look for suspects in, and draws. With many classes, a fit takes much longer.
FEW_CLASSES = (20, 500, 5)
MANY_CLASSES = (150, 1000, 1)


class Simulation:
    """Labels some rows of a sheet, and scores the answers for the others."""

    def __init__(self, sheet: pd.DataFrame, flags: list[str]) -> None:
        self.sheet = sheet.drop_duplicates("text").reset_index(drop=True)
        self.flags = flags
        self.covered: list[bool] = []

    def review(self, labelled: pd.DataFrame) -> Review:
        self.setup = set_up_fewshot(
            labelled, self.sheet.drop(labelled.index), self.flags, problem_type="classification"
        )
        return Review.of(fewshot.fit(self.setup))

    def accuracy(self, review: Review, labelled: pd.DataFrame) -> float:
        """Score the unlabelled rows, and note whether the printed interval holds that score."""
        predictions = [record["prediction"] for record in review.predicted]
        accuracy = float((self.sheet.drop(labelled.index)["label"] == predictions).mean())
        self.covered.append(review.accuracy.low <= accuracy <= review.accuracy.high)
        return accuracy

    def suspects(self, size: int, seed: int) -> dict[str, float]:
        labelled = self.sheet.sample(min(size, len(self.sheet) // 2), random_state=seed)
        generator = np.random.default_rng(seed)
        flipped = np.arange(len(labelled)) < FLIPPED * len(labelled)
        classes = set(labelled["label"])
        labelled.loc[flipped, "label"] = [
            generator.choice(sorted(classes - {own})) for own in labelled["label"][flipped]
        ]
        marked = self.review(labelled).suspects
        found = (marked & flipped).sum()
        return {"precision": found / max(marked.sum(), 1), "recall": found / flipped.sum()}

    def rounds(self, step: int, seed: int, by_rank: bool) -> list[float]:
        """Label `step` rows in each round. Accuracy is over the whole sheet, as its owner gets it."""
        shuffled = self.sheet.sample(frac=1, random_state=seed)
        step = min(step, len(shuffled) // (ROUNDS + 1))
        labelled = shuffled[: max(step, 1 + (shuffled["label"] != shuffled["label"].iloc[0]).argmax())]  # two classes
        accuracies = []
        for _ in range(ROUNDS):
            review = self.review(labelled)
            wrong = (1 - self.accuracy(review, labelled)) * len(review.predicted)
            accuracies.append(1 - wrong / len(self.sheet))
            others = (
                self.sheet.drop(labelled.index).iloc[review.ranks.argsort()] if by_rank else shuffled[len(labelled) :]
            )
            labelled = pd.concat([labelled, others[:step]])
        return accuracies


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, task, result, *flags = argv
    simulation = Simulation(training_pool(Path(data_dir) / task), flags)
    step, size, draws = FEW_CLASSES if simulation.sheet["label"].nunique() < 10 else MANY_CLASSES
    found: dict[str, Any] = {"labels_a_round": step, "labels_with_flips": size, "rows": len(simulation.sheet)}
    found["suspects"] = [simulation.suspects(size, seed) for seed in range(draws)]
    for name, by_rank in (("at_random", False), ("by_rank", True)):
        simulation.covered = []
        found[name] = {"accuracy": [simulation.rounds(step, seed, by_rank) for seed in range(draws)]}
        found[name]["covered"] = simulation.covered
    write_json(Path(result), describe(simulation.setup) | found)


if __name__ == "__main__":
    main(sys.argv[1:])
