"""Scoring relatedness language by language."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pairlab.evaluation.metrics import compute_metrics
from pairlab.evaluation.significance import bootstrap_interval, spearman

logger = logging.getLogger(__name__)
Records = Sequence[Mapping[str, Any]]


def _by_language(records: Records) -> dict[str, list[Mapping[str, Any]]]:
    groups = defaultdict(list)
    for record in records:
        groups[record.get("language", "all")].append(record)
    return groups


def language_scores(records: Records, seen: Collection[str], split: str) -> dict[str, dict[str, float]]:
    """Each language's figures, from its labelled records. `seen` holds the training sentences."""
    scores = {}
    for language, group in _by_language([record for record in records if record["label"] is not None]).items():
        labels, guesses, lexical = ([record[part] for record in group] for part in ("label", "prediction", "lexical"))
        lengths = [sum(map(len, record["texts"])) for record in group]
        figures = compute_metrics(guesses, labels, None)
        if math.isnan(figures["spearman"]):
            cause = "given scores are" if len(set(labels)) < 2 else "predictions are"
            logger.warning(f"Correlation is undefined on {split} ({language}): its {len(group)} {cause} all equal.")
        figures["spearman_low"], figures["spearman_high"] = bootstrap_interval(spearman, guesses, labels)
        scores[language] = figures | {
            "pairs": len(group),
            "lexical_spearman": spearman(lexical, labels),
            "length_label_spearman": spearman(lengths, labels),
            "length_prediction_spearman": spearman(lengths, guesses),
            "seen_share": float(np.mean([any(text in seen for text in record["texts"]) for record in group])),
        }
    return scores


def flat_results(scores: Mapping[str, Mapping[str, Mapping[str, float]]]) -> dict[str, float]:
    """From prefix, language and figure to `test_spearman/eng`, with the mean over languages as `test_spearman`."""
    results = {}
    for prefix, languages in scores.items():
        for name in ("spearman", "pearson", "lexical_spearman") if languages else ():
            results[f"{prefix}_{name}"] = float(np.mean([figures[name] for figures in languages.values()]))
        for language, figures in languages.items():
            results |= {f"{prefix}_{name}/{language}": value for name, value in figures.items()}
    return results
