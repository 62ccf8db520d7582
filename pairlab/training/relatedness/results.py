"""Predicting and scoring the splits of a relatedness run."""

from collections.abc import Mapping
from typing import Any

from pairlab.evaluation.records import write_predictions
from pairlab.evaluation.relatedness import flat_results, language_scores
from pairlab.evaluation.summary import PREFIXES
from pairlab.training.relatedness.counted import fit_lexical
from pairlab.training.relatedness.scoring import Fitted, Rows
from pairlab.training.run_folder import Run


def scored_records(fitted: Fitted, splits: Mapping[str, Rows], rows: Rows) -> dict[str, list[dict[str, Any]]]:
    """The prediction for each row of `splits`, with that of character TF-IDF counted on `rows`."""
    baseline, records = Fitted(*fit_lexical(rows), fitted.args), {}
    for split, part in splits.items():
        records[split] = [
            {name: row[name] for name in ("id", "texts", "label", "language") if name in row}
            | {"prediction": score, "lexical": lexical}
            for row, score, lexical in zip(part, fitted.scores(part), baseline.scores(part), strict=True)
        ]
    return records


def write_and_score(run: Run, records: Mapping[str, Rows], train: Rows, scored_on_dev: str | None) -> dict[str, float]:
    """The dev set of the language `scored_on_dev` counts as its test set, and is left out of the validation scores."""
    seen = {text for row in train for text in row["texts"]}
    scores = {}
    for split, part in records.items():
        scores[PREFIXES[split]] = language_scores(part, () if split == "folds" else seen, split)
        if run.args.should_save:
            write_predictions(run.folder, split, part)
    if scored_on_dev in scores.get("eval", {}):
        scores.setdefault("test", {})[f"{scored_on_dev} (dev)"] = scores["eval"].pop(str(scored_on_dev))
    return flat_results(scores)
