"""Score relatedness predictions language by language."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from data_utils.checks import text_key
from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.records import column
from pairlab.evaluation.significance import bootstrap, percentile_interval, spearman
from pairlab.evaluation.weighted import correlations

logger = logging.getLogger(__name__)
Records = Sequence[Mapping[str, Any]]

AVERAGED = ("spearman", "pearson", "lexical_spearman")  # over languages
MEMBER = "member_spearman_"  # and then its name
FEWEST_UNSEEN = 10


def _has_seen_text(record: Mapping[str, Any], seen: Collection[str]) -> bool:
    return any(text_key(text) in seen for text in record["texts"])


def _score_language(records: Records, seen: Collection[str], name: str) -> dict[str, float]:
    labels = column(records, "label")
    predictions = column(records, "prediction")
    scores = compute_metrics(predictions, labels, None)
    if math.isnan(scores["spearman"]):
        constant = "given scores" if len(set(labels)) < 2 else "predictions"
        logger.warning(f"Correlation is undefined on {name}: its {len(records)} {constant} are all equal.")

    def weighted_spearman(weights: np.ndarray) -> np.ndarray:
        return correlations(labels, predictions, weights)["spearman"]

    low, high = percentile_interval(bootstrap(weighted_spearman, [np.arange(len(records))]))
    lengths = [sum(map(len, record["texts"])) for record in records]
    unseen = [record for record in records if not _has_seen_text(record, seen)]
    if seen and len(unseen) >= FEWEST_UNSEEN:
        scores["unseen_spearman"] = spearman(column(unseen, "prediction"), column(unseen, "label"))
    if all("members" in record for record in records):
        for member in records[0]["members"]:
            scores[MEMBER + member] = spearman(column(column(records, "members"), member), labels)
    return scores | {
        "spearman_low": low,
        "spearman_high": high,
        "pairs": len(records),
        "lexical_spearman": spearman(column(records, "lexical"), labels),
        "length_label_spearman": spearman(lengths, labels),
        "length_prediction_spearman": spearman(lengths, predictions),
        "seen_share": (len(records) - len(unseen)) / len(records),
    }


def language_scores(records: Records, seen: Collection[str], split: str) -> dict[str, dict[str, float]]:
    """Compute each language's metrics and diagnostics from its labelled records.

    Args:
        records: Prediction records, each with the TF-IDF baseline's score as `lexical`.
        seen: The training sentences, as `text_key` gives them.
        split: The name of the split, for warnings.
    """
    by_language = defaultdict(list)
    for record in records:
        if record["label"] is not None:
            by_language[record.get("language", "all")].append(record)
    scores = {}
    for language, group in by_language.items():
        scores[language] = _score_language(group, seen, f"{split} ({language})")
    return scores


def flat_results(scores: Mapping[str, Mapping[str, Mapping[str, float]]]) -> dict[str, float]:
    """Flatten `scores["test"]["eng"]["spearman"]` to `test_spearman/eng`, and add the mean as `test_spearman`."""
    results = {}
    for prefix, by_language in scores.items():
        if not by_language:
            continue
        shared = set.intersection(*map(set, by_language.values()))
        optional = sorted(name for name in shared if name.startswith((MEMBER, "unseen_")))
        for name in (*AVERAGED, *optional):
            results[f"{prefix}_{name}"] = float(np.mean([metrics[name] for metrics in by_language.values()]))
        for language, metrics in by_language.items():
            for name, value in metrics.items():
                results[f"{prefix}_{name}/{language}"] = value
    return results
