"""Testing systems against each other: over seeds, as the CROBI paper does, and over examples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pairlab.evaluation.runs import Records, SavedRun
from pairlab.evaluation.scores import languages, weighted_metrics
from pairlab.evaluation.significance import bootstrap_test, holm, mcnemar_test, resamples, signed_rank_test
from pairlab.evaluation.systems import System

ALPHA = 0.05
TESTS = ("wilcoxon", "bootstrap", "mcnemar")


def _resampled(systems: Sequence[System], records: Mapping[SavedRun, Records], metric: str, count: int) -> Any:
    """For each system, the mean of its seeds' scores in each resample. All systems get the same resamples."""
    blocks = defaultdict(list)
    for weights in resamples(list(languages(records[systems[0].runs[0]]).values()), count):
        for system in systems:
            values = [weighted_metrics(run, records[run], weights)[metric] for run in system.runs]
            blocks[system].append(np.mean(values, 0))
    return {system: np.concatenate(parts) for system, parts in blocks.items()}


def compare(
    pairs: Sequence[tuple[System, System]],
    records: Mapping[SavedRun, Records],
    scores: Mapping[SavedRun, Mapping[str, float]],
    metric: str,
    count: int,
) -> list[dict[str, Any]]:
    """Three tests for each pair, from joined `records`. Holm's correction runs over the pairs, for each test."""
    systems = list(dict.fromkeys(system for pair in pairs for system in pair))
    resampled, rows = _resampled(systems, records, metric, count) if pairs else {}, []
    for first, second in pairs:
        means = [np.mean([scores[run][metric] for run in system.runs]) for system in (first, second)]
        row: dict[str, Any] = {"first": first.name, "second": second.name, "difference": float(means[0] - means[1])}
        row["bootstrap"] = bootstrap_test(resampled[first] - resampled[second])
        paired = [(one, other) for one in first.runs for other in second.runs if one.seed == other.seed is not None]
        if len(paired) > 1 and np.isfinite(means).all():
            p, floor = signed_rank_test(*([scores[run][metric] for run in side] for side in zip(*paired, strict=True)))
            row["wilcoxon"] = {"seeds": len(paired), "p": p, "smallest_p": floor}
        if first.runs[0].classes:
            runs = paired[0] if paired else (first.runs[0], second.runs[0])
            right = (np.array([one["prediction"] == one["label"] for one in records[run]]) for run in runs)
            row["mcnemar"] = {"seeds": [run.seed for run in runs], **mcnemar_test(*right)}
        rows.append(row)
    for test in TESTS:
        made = [row[test] for row in rows if test in row]
        for one, adjusted in zip(made, holm([one["p"] for one in made]), strict=True):
            one["p_holm"] = adjusted
    for row in rows:
        clear = row["bootstrap"]["p_holm"] < ALPHA
        row["better"] = (row["first"] if row["difference"] > 0 else row["second"]) if clear else None
    return rows
