"""Show a run's results as tables, for the terminal and the model card."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from pairlab.markdown import markdown_table

Results = Mapping[str, Any]

PREFIXES = {"folds": "cv", "validation": "eval", "test": "test"}  # of each split's keys in the results
CLASS_METRICS = ("accuracy", "f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall")
SCORE_METRICS = ("spearman", "pearson")
MICRO_METRICS = ("micro_f1", "micro_precision", "micro_recall")  # for tags only
METRICS = CLASS_METRICS + MICRO_METRICS + SCORE_METRICS
STATISTICS = ("negatives", "masked_share", "alignment", "uniformity")  # that pre-training logs
BASELINES = {
    "majority": "majority class",
    "tfidf": "character TF-IDF",
    "lexical": "character TF-IDF",
    "control": "without pre-training",
}
# The columns of the tables by class and by language: key, then heading.
CLASS_COLUMNS = {"precision": "precision", "recall": "recall", "f1": "f1"}
LANGUAGE_COLUMNS = {
    "spearman": "spearman",
    "spearman_low": "95% from",
    "spearman_high": "to",
    "lexical_spearman": "TF-IDF",
    "length_label_spearman": "length~label",
    "length_prediction_spearman": "length~score",
    "seen_share": "seen",
    "unseen_spearman": "on unseen",
}
STACK_MEMBERS = {
    "label_free": "label-free score",
    "features": "regression on features",
    "terms": "and on terms",
    "cross_encoder": "tuned encoder",
    "second_encoder": "second encoder",
    "frozen_encoder": "the first encoder's cosine",
}


def _figure(results: Results, key: str) -> str:
    if key not in results:
        return ""
    if results[key] is None or math.isnan(results[key]):
        return "undefined"
    return f"{results[key]:.4f}"


def _verdicts(results: Results, split: str) -> list[str]:
    """Say in words whether pre-training helped, and whether the baseline did better."""
    prefix = PREFIXES[split]
    verdicts = []
    if f"{prefix}_gain" in results:
        gain = 100 * results[f"{prefix}_gain"]
        low = 100 * results[f"{prefix}_gain_low"]
        high = 100 * results[f"{prefix}_gain_high"]
        verdict = "made no clear difference"
        if low > 0:
            verdict = "helped"
        elif high < 0:
            verdict = "did harm"
        verdicts.append(
            f"Pre-training {verdict}: {gain:+.1f} points of {split} macro-F1 (95% interval {low:+.1f} to {high:+.1f} "
            "over examples, with one seed)."
        )
    if results.get(f"{prefix}_tfidf_macro_f1", -1) > results.get(f"{prefix}_macro_f1", 1):
        verdicts.append(f"Character TF-IDF has a higher {split} macro-F1 than this model.")
    return verdicts


def _seen_rows_note(results: Results, split: str) -> list[str]:
    """Say how many rows of a split are in train, if any."""
    seen = results.get(f"{PREFIXES[split]}_seen_rows")
    if not seen:
        return []
    rows = seen + results[f"{PREFIXES[split]}_unseen_rows"]
    if seen == rows:
        return [f"All {rows:,} {split} rows are also in train, so their score says nothing about new rows."]
    return [f"{seen:,} of the {rows:,} {split} rows are also in train, which flatters their score."]


def _rule_changes_scores(results: Results, prefix: str) -> bool:
    """True if `predict`, with its threshold, scores otherwise than the likeliest class."""
    for metric in CLASS_METRICS:
        plain = results.get(f"{prefix}_{metric}")
        if results.get(f"{prefix}_predict_{metric}", plain) != plain:
            return True
    return False


def _scored_systems(results: Results, splits: Mapping[str, str], metrics: Sequence[str]) -> dict[str, str]:
    """Map the title of each row of the main table to the start of its keys in `results`."""
    systems = {}
    for split, prefix in splits.items():
        candidates = [(split, f"{prefix}_")]
        if _rule_changes_scores(results, prefix):
            candidates.append((f"{split}: as predict answers", f"{prefix}_predict_"))
        if results.get(f"{prefix}_seen_rows"):
            candidates.append((f"{split}: unseen rows", f"{prefix}_unseen_"))
        for baseline, title in BASELINES.items():
            candidates.append((f"{split}: {title}", f"{prefix}_{baseline}_"))
        for title, start in candidates:
            if any(start + metric in results for metric in metrics):
                systems[title] = start
    return systems


def _main_table(results: Results, systems: Mapping[str, str], metrics: Sequence[str]) -> str:
    columns = []
    for metric in metrics:
        if any(start + metric in results for start in systems.values()):
            columns.append(metric)
    rows = [["", *columns]]
    for title, start in systems.items():
        rows.append([title, *(_figure(results, start + metric) for metric in columns)])
    return markdown_table(rows)


def _breakdown_tables(results: Results, split: str) -> list[str]:
    """Tabulate one split's scores by class and by language, where it has such scores."""
    prefix = PREFIXES[split]
    tables = []
    for unit, columns in (("class", CLASS_COLUMNS), ("language", LANGUAGE_COLUMNS)):
        start = f"{prefix}_{next(iter(columns))}/"
        rows = []
        for key in results:
            if key.startswith(start):
                name = key.removeprefix(start)
                rows.append([name, *(_figure(results, f"{prefix}_{column}/{name}") for column in columns)])
        if rows:
            tables.append(markdown_table([[f"{split}, by {unit}", *columns.values()], *rows]))
    return tables


def _member_tables(results: Results, split: str) -> list[str]:
    """Tabulate a stack's members: each one's score alone, what it adds to the blend, and its encoder's time."""
    starts = {f"{split} alone": f"{PREFIXES[split]}_member_spearman_", "adds": "member_gain/"}
    rows = []
    for name, title in STACK_MEMBERS.items():
        figures = [_figure(results, start + name) for start in starts.values()]
        seconds = results.get(f"member_seconds/{name}")
        if any(figures):
            rows.append([title, *figures, "" if seconds is None else f"{seconds:.0f}"])
    if not rows:
        return []
    return [markdown_table([["member", *starts, "seconds"], *rows])]


def results_tables(results: Results) -> str:
    """Tabulate each split's scores above the baselines', and then the last split's by class or language.

        print(results_tables(run.results))

    Args:
        results: The content of a run's all_results.json.
    """
    splits = PREFIXES
    metrics = [*METRICS, *STATISTICS]
    pretraining = not any(key.endswith(("accuracy", "spearman")) for key in results)
    if pretraining:
        splits = {"train": "train", **PREFIXES}
        metrics.insert(0, "loss")
    systems = _scored_systems(results, splits, metrics)
    if not systems:
        return ""
    parts = [_main_table(results, systems, metrics)]
    evaluated = [split for split in PREFIXES if split in systems]
    for split in evaluated:
        parts += _seen_rows_note(results, split)
    if evaluated:
        parts += _breakdown_tables(results, evaluated[-1])
        parts += _member_tables(results, evaluated[-1])
        parts += _verdicts(results, evaluated[-1])
    return "\n\n".join(parts)
