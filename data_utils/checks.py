"""Check the data before training for what would make a model, or its test score, misleading."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from .rows import Row

logger = logging.getLogger(__name__)

# Given the texts of some rows, returns for each its number of tokens, of unknown tokens, and whether it is truncated.
TokenReader = Callable[[Sequence[tuple[str, ...]]], Sequence[tuple[int, int, bool]]]

LEAST_SHOWN = 0.05  # the smallest fraction that is reported before training; --check_data reports all
EXAMPLES = 5  # line numbers for each finding
TOKENIZER_BATCH_SIZE = 500
SHOWN_CLASSES = 6
FINDINGS = {
    "conflicts": "rows repeat the texts of another with a different label",
    "shared_with_train": "rows have a text that is also in train",
    "repeated_from_train": "rows are in train whole",
    "truncated": "rows are cut",
    "unknown_tokens": "tokens are unknown",
}


class Finding(TypedDict):
    """A `count` `of` rows or tokens, their `share`, and the `lines` of some examples."""

    count: int
    of: int
    share: float
    lines: list[int]


def _finding(examples: Sequence[Row], count: int, total: int) -> Finding:
    return {
        "count": count,
        "of": total,
        "share": count / max(total, 1),
        "lines": [row["line"] for row in examples[:EXAMPLES]],
    }


def _row_finding(affected: Sequence[Row], rows: Sequence[Row]) -> Finding:
    return _finding(affected, len(affected), len(rows))


def _label_conflicts(rows: Sequence[Row]) -> Finding:
    first_labels: dict[tuple[str, ...], Any] = {}
    conflicting = set()
    for row in rows:
        if row["label"] is None:
            continue
        if row["label"] != first_labels.setdefault(row["texts"], row["label"]):
            conflicting.add(row["texts"])
    return _row_finding([row for row in rows if row["texts"] in conflicting], rows)


def _class_balance(rows: Sequence[Row], classes: Sequence[str]) -> dict[str, Finding]:
    members = defaultdict(list)
    for row in rows:
        for name in row["label"] if isinstance(row["label"], list) else [row["label"]]:
            members[name].append(row)
    return {name: _row_finding(members[name], rows) for name in classes}


def _token_findings(rows: Sequence[Row], read: TokenReader) -> dict[str, Finding]:
    """Count truncated rows and unknown tokens."""
    truncated = []
    with_unknown = []
    total_tokens = 0
    total_unknown = 0
    for start in range(0, len(rows), TOKENIZER_BATCH_SIZE):
        batch = rows[start : start + TOKENIZER_BATCH_SIZE]
        counts = read([row["texts"] for row in batch])
        for row, (tokens, unknown, is_truncated) in zip(batch, counts, strict=True):
            total_tokens += tokens
            total_unknown += unknown
            if unknown:
                with_unknown.append(row)
            if is_truncated:
                truncated.append(row)
    return {
        "truncated": _row_finding(truncated, rows),
        "unknown_tokens": _finding(with_unknown, total_unknown, total_tokens),
    }


def text_key(text: str) -> str:
    """Reduce a text to what its copies share, whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _content(row: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(map(text_key, row["texts"])))


def in_train(rows: Sequence[Mapping[str, Any]], train: Sequence[Mapping[str, Any]]) -> list[bool]:
    """Tell for each row whether `train` has a copy of it. A pair may be in either order."""
    contents = list(map(_content, rows))
    shared = set(contents).intersection(map(_content, train))
    return [content in shared for content in contents]


def _overlap_with_train(rows: Sequence[Row], train: Sequence[Row]) -> dict[str, Finding]:
    """Count the rows that share a text with `train`, and the pairs that are in it in either order."""
    own_texts: set[str] = set()
    for row in rows:
        own_texts.update(row["texts"])
    # Only shared texts are kept, so that memory follows the size of the smaller split.
    train_texts = own_texts.intersection(text for row in train for text in row["texts"])
    shared = [row for row in rows if not train_texts.isdisjoint(row["texts"])]
    findings = {"shared_with_train": _row_finding(shared, rows)}
    if len(rows[0]["texts"]) > 1:
        repeated = [row for row, seen in zip(rows, in_train(rows, train), strict=True) if seen]
        findings["repeated_from_train"] = _row_finding(repeated, rows)
    return findings


def check_data(
    splits: Mapping[str, Sequence[Row]], classes: Sequence[str] | None, read: TokenReader | None
) -> dict[str, Any]:
    """Return the findings for each split, or for each of its languages if there are several.

    Args:
        splits: The rows of each split.
        classes: The class names, or None for scores.
        read: Counts tokens. With None, truncation and unknown tokens are not checked.
    """
    parts = defaultdict(list)
    for split, rows in splits.items():
        for row in rows:
            parts[split, row.get("language")].append(row)
    languages = {language for _, language in parts}
    train = splits.get("train", ())

    report = {}
    for (split, language), rows in parts.items():
        findings: dict[str, Any] = {"rows": len(rows), "conflicts": _label_conflicts(rows)}
        if classes and any(row["label"] is not None for row in rows):
            findings["classes"] = _class_balance(rows, classes)
        if train and split != "train":
            findings |= _overlap_with_train(rows, train)
        if read:
            findings |= _token_findings(rows, read)
        name = f"{split}, {language}" if len(languages) > 1 else split
        report[name] = findings
    return report


def _describe_classes(classes: Mapping[str, Finding]) -> list[str]:
    """List the classes with their frequencies, the commonest first. A long list loses its middle."""
    ranked = sorted(classes, key=lambda name: -classes[name]["count"])
    entries = [f"{name!r} {classes[name]['share']:.0%}" for name in ranked]
    if len(entries) > SHOWN_CLASSES:
        return [*entries[: SHOWN_CLASSES - 2], "...", entries[-1]]
    return entries


def _describe_findings(findings: Mapping[str, Any], min_fraction: float) -> list[str]:
    """Describe the findings that affect at least `min_fraction`, and any label conflicts."""
    lines = []
    for kind, text in FINDINGS.items():
        finding = findings.get(kind)
        if not finding or not finding["count"]:
            continue
        if finding["share"] >= min_fraction or kind == "conflicts":
            examples = ", ".join(map(str, finding["lines"]))
            lines.append(
                f"  {finding['count']:,} of {finding['of']:,} {text} ({finding['share']:.1%}; line {examples})"
            )
    return lines


def _describe(report: Mapping[str, Any], min_fraction: float) -> list[str]:
    lines = []
    for name, findings in report.items():
        classes = _describe_classes(findings.get("classes", {}))
        details = _describe_findings(findings, min_fraction)
        if classes or details or min_fraction == 0:
            lines.append(", ".join([f"{name}: {findings['rows']:,} rows", *classes]))
            lines += details
    return lines


def show_check(report: Mapping[str, Any], alone: bool) -> None:
    """Log the notable findings. If the check runs `alone`, print all of them as the command's result."""
    if alone:
        print("\n".join(_describe(report, 0.0)), flush=True)
    elif lines := _describe(report, LEAST_SHOWN):
        logger.info("\n".join(["Data check:", *lines]))
