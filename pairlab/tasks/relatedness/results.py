"""Predict and score the splits of a relatedness run."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from data_utils.checks import in_train, text_key
from pairlab.evaluation.relatedness import flat_results, language_scores
from pairlab.evaluation.significance import spearman
from pairlab.runs.files import write_predictions
from pairlab.runs.folder import Run
from pairlab.runs.summary import PREFIXES
from pairlab.tasks.relatedness.counted import fit_lexical
from pairlab.tasks.relatedness.scoring import Rows, Scorer

KEPT_FIELDS = ("id", "texts", "label", "language")


def scored_records(fitted: Scorer, splits: Mapping[str, Rows], rows: Rows) -> dict[str, list[dict[str, Any]]]:
    """Score each row of `splits` by the `fitted` scorer, and by character TF-IDF counted on `rows`."""
    baseline = Scorer(*fit_lexical(rows), fitted.args)
    records: dict[str, list[dict[str, Any]]] = {}
    for split, part in splits.items():
        records[split] = []
        held_out = fitted.held_out.get(split, {})
        scores = iter(fitted.scores([row for row in part if row["id"] not in held_out]))
        for row, lexical in zip(part, baseline.scores(part), strict=True):
            record = {name: row[name] for name in KEPT_FIELDS if name in row}
            record["prediction"] = held_out[row["id"]] if row["id"] in held_out else next(scores)
            record["lexical"] = lexical
            members = {name: own[row["texts"]] for name, own in fitted.member_scores.items() if row["texts"] in own}
            if members and split != "folds":  # the members have been fitted on those rows
                record["members"] = members
            records[split].append(record)
    return records


def _leaks(records: Rows, train: Rows, prefix: str) -> dict[str, float]:
    """If some labelled pairs are in `train`, count them and score the others.

    That score gives way to the stricter one on pairs without any seen sentence, where there are enough of those.
    """
    labelled = [record for record in records if record["label"] is not None]
    others = [record for record, seen in zip(labelled, in_train(labelled, train), strict=True) if not seen]
    if len(others) == len(labelled):
        return {}
    results: dict[str, float] = {
        f"{prefix}_seen_rows": len(labelled) - len(others),
        f"{prefix}_unseen_rows": len(others),
    }
    if others:
        predictions = [record["prediction"] for record in others]
        results[f"{prefix}_unseen_spearman"] = spearman(predictions, [record["label"] for record in others])
    return results


def write_and_score(run: Run, records: Mapping[str, Rows], train: Rows, scored_on_dev: str | None) -> dict[str, float]:
    """Write each split's predictions, and return its scores by language.

    Args:
        run: The run to write to.
        records: The predictions, by split.
        train: The training rows, to tell how many texts of a split were seen in them.
        scored_on_dev: A language whose dev set counts as its test set, and not for validation.
    """
    seen = Counter(text for row in train for text in set(map(text_key, row["texts"])))
    seen_across_folds = set()
    if not run.record["arguments"].get("group_folds"):
        seen_across_folds = {text for text, pairs in seen.items() if pairs > 1}
    scores = {}
    leaks: dict[str, float] = {}
    for split, part in records.items():
        if split != "folds":
            leaks |= _leaks(part, train, PREFIXES[split])
        scores[PREFIXES[split]] = language_scores(part, seen_across_folds if split == "folds" else seen, split)
        if run.args.should_save:
            write_predictions(run.folder, split, part)
    if scored_on_dev and scored_on_dev in scores.get("eval", {}):
        scores.setdefault("test", {})[f"{scored_on_dev} (dev)"] = scores["eval"].pop(scored_on_dev)
    return leaks | flat_results(scores)
