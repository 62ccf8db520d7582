"""A run's results as tables, for the terminal and the model card."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

PREFIXES = {"folds": "cv", "validation": "eval", "test": "test"}
STATISTICS = ("negatives", "masked_share", "alignment", "uniformity")
SHOWN = (
    *("accuracy", "f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall"),
    *("spearman", "pearson", *STATISTICS),
)
RIVALS = {
    "majority_": "majority class",
    "tfidf_": "character TF-IDF",
    "lexical_": "character TF-IDF",
    "control_": "without pre-training",
}
BY_CLASS = {name: name for name in ("precision", "recall", "f1")}
BY_LANGUAGE = {
    **{"spearman": "spearman", "spearman_low": "95% from", "spearman_high": "to", "lexical_spearman": "TF-IDF"},
    **{"length_label_spearman": "length~label", "length_prediction_spearman": "length~score", "seen_share": "seen"},
}


def printable(text: str) -> str:
    """With a space for each line break, control character and lone surrogate."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def markdown_text(text: str) -> str:
    """Names of classes and runs are users' text, so markup is escaped. An underscore within a word is none."""
    return re.sub(r"[\\|<\[`*$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(one) else 1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, so that it also reads well as plain text."""
    cells = [list(map(markdown_text, row)) for row in rows]
    widths = [max(1, *map(_width, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = ([cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _figure(results: Mapping[str, Any], key: str) -> str:
    if key not in results:
        return ""
    return "undefined" if results[key] is None or results[key] != results[key] else f"{results[key]:.4f}"


def _verdicts(results: Mapping[str, Any], split: str) -> list[str]:
    prefix, verdicts = PREFIXES[split], []
    if f"{prefix}_gain" in results:
        gain, low, high = (100 * results[f"{prefix}_gain{part}"] for part in ("", "_low", "_high"))
        verdict = "helped" if low > 0 else "did harm" if high < 0 else "made no clear difference"
        verdicts.append(
            f"Pre-training {verdict}: {gain:+.1f} points of {split} macro-F1 (95% interval {low:+.1f} to {high:+.1f} "
            "over examples, with one seed)."
        )
    if results.get(f"{prefix}_tfidf_macro_f1", -1) > results.get(f"{prefix}_macro_f1", 1):
        verdicts.append(f"Character TF-IDF has a higher {split} macro-F1 than this model.")
    return verdicts


def results_tables(results: Mapping[str, Any]) -> str:
    """Each split's scores with the baselines' below them, then the scores of each class on the last split."""
    pretraining = not any(key.endswith(("accuracy", "spearman")) for key in results)
    shown = ("loss", *SHOWN) if pretraining else SHOWN
    systems = {
        f"{split}: {RIVALS[infix]}" if infix else split: f"{prefix}_{infix}"
        for split, prefix in ({"train": "train", **PREFIXES} if pretraining else PREFIXES).items()
        for infix in ("", *RIVALS)
        if any(f"{prefix}_{infix}{metric}" in results for metric in shown)
    }
    if not systems:
        return ""
    metrics = [metric for metric in shown if any(start + metric in results for start in systems.values())]
    rows = [[title, *(_figure(results, start + metric) for metric in metrics)] for title, start in systems.items()]
    tables = [markdown_table([["", *metrics], *rows])]
    for split in [split for split in PREFIXES if split in systems][-1:]:
        start = systems[split]
        for title, parts in (("class", BY_CLASS), ("language", BY_LANGUAGE)):
            if names := [key.partition("/")[2] for key in results if key.startswith(f"{start}{next(iter(parts))}/")]:
                rows = [[name, *(_figure(results, f"{start}{part}/{name}") for part in parts)] for name in names]
                tables.append(markdown_table([[f"{split}, by {title}", *parts.values()], *rows]))
        tables += _verdicts(results, split)
    return "\n\n".join(tables)
