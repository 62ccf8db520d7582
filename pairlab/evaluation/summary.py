"""A run's results as tables, for the terminal and the model card."""

from collections.abc import Mapping, Sequence
from typing import Any

PREFIXES = {"validation": "eval", "test": "test"}
SHOWN = (
    *("accuracy", "f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall"),
    *("spearman", "pearson", "loss", "alignment", "uniformity"),
)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, so that it also reads well as plain text. Class names are users' text, so markup is escaped."""
    escapes = {ord(mark): f"\\{mark}" for mark in "|<[`"} | {ord("\n"): " "}
    cells = [[cell.translate(escapes) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def _figure(results: Mapping[str, Any], key: str) -> str:
    if key not in results:
        return ""
    return "undefined" if results[key] is None or results[key] != results[key] else f"{results[key]:.4f}"


def results_tables(results: Mapping[str, Any]) -> str:
    """Each split's scores with the baselines' below them, then the scores of each class on the last split."""
    systems = {
        f"{split}{title}": f"{prefix}_{infix}"
        for split, prefix in PREFIXES.items()
        for title, infix in (("", ""), (": majority class", "majority_"), (": character TF-IDF", "tfidf_"))
        if any(f"{prefix}_{infix}{metric}" in results for metric in SHOWN)
    }
    if not systems:
        return ""
    metrics = [metric for metric in SHOWN if any(start + metric in results for start in systems.values())]
    rows = [[title, *(_figure(results, start + metric) for metric in metrics)] for title, start in systems.items()]
    tables = [markdown_table([["", *metrics], *rows])]
    split = [split for split in PREFIXES if split in systems][-1]
    start, parts = systems[split], ("precision", "recall", "f1")
    if classes := [key.partition("/")[2] for key in results if key.startswith(f"{start}f1/")]:
        rows = [[name, *(_figure(results, f"{start}{part}/{name}") for part in parts)] for name in classes]
        tables.append(markdown_table([[f"{split}, by class", *parts], *rows]))
    return "\n\n".join(tables)
