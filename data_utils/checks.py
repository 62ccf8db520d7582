"""A look at the data before training: what would make a model, or its test score, mislead."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .rows import Row, sample

logger = logging.getLogger(__name__)

# For some examples: each one's number of tokens, of unknown tokens, and whether it is cut.
TokenReader = Callable[[Sequence[tuple[str, ...]]], Sequence[tuple[int, int, bool]]]

LEAST_SHOWN = 0.05  # before training; --check_data shows all
EXAMPLES, TOKENIZED_ROWS, SHOWN_CLASSES = 5, 2000, 6
FINDINGS = {
    "conflicts": "rows repeat the texts of another with a different label",
    "shared_with_train": "rows have a text that is also in train",
    "repeated_from_train": "rows are in train whole",
    "truncated": "rows are cut",
    "unknown_tokens": "tokens are unknown",
}


def _finding(rows: Sequence[Row], count: int, whole: int) -> dict[str, Any]:
    return {
        "count": count,
        "of": whole,
        "share": count / max(whole, 1),
        "lines": [row["line"] for row in rows[:EXAMPLES]],
    }


def _rows_where(rows: Sequence[Row], test: Callable[[Row], object]) -> dict[str, Any]:
    found = list(filter(test, rows))
    return _finding(found, len(found), len(rows))


def _conflicts(rows: Sequence[Row]) -> dict[str, Any]:
    first: dict[tuple[str, ...], Any] = {}
    labelled = (row for row in rows if row["label"] is not None)
    torn = {row["texts"] for row in labelled if first.setdefault(row["texts"], row["label"]) != row["label"]}
    return _rows_where(rows, lambda row: row["texts"] in torn)


def _tokens(rows: Sequence[Row], read: TokenReader) -> dict[str, Any]:
    rows = sample(list(rows), TOKENIZED_ROWS, 0)
    blocks = (read([row["texts"] for row in rows[start : start + 100]]) for start in range(0, len(rows), 100))
    tokens, unknown, cut = zip(*(one for block in blocks for one in block), strict=True)
    unspelled, long = ([row for row, found in zip(rows, column, strict=True) if found] for column in (unknown, cut))
    return {
        "truncated": _finding(long, len(long), len(rows)),
        "unknown_tokens": _finding(unspelled, sum(unknown), sum(tokens)),
    }


def check_data(
    splits: Mapping[str, Sequence[Row]], classes: Sequence[str] | None, read: TokenReader | None
) -> dict[str, Any]:
    """The findings for each split, or for each language of it, since each has a file of its own."""
    parts = defaultdict(list)
    for split, rows in splits.items():
        for row in rows:
            parts[split, row.get("language")].append(row)
    train, several = splits.get("train", ()), len({language for _, language in parts}) > 1
    others = {text for split, rows in splits.items() if split != "train" for row in rows for text in row["texts"]}
    touching = {row["texts"] for row in train if not others.isdisjoint(row["texts"])}
    seen, report = {text for texts in touching for text in texts}, {}
    for (split, language), rows in parts.items():
        found: dict[str, Any] = {"rows": len(rows), "conflicts": _conflicts(rows)}
        if classes and any(row["label"] is not None for row in rows):
            members = defaultdict(list)
            for row in rows:
                members[row["label"]].append(row)
            found["classes"] = {name: _finding(members[name], len(members[name]), len(rows)) for name in classes}
        if train and split != "train":
            found["shared_with_train"] = _rows_where(rows, lambda row: not seen.isdisjoint(row["texts"]))
            if len(rows[0]["texts"]) > 1:
                found["repeated_from_train"] = _rows_where(
                    rows, lambda row: {row["texts"], row["texts"][::-1]} & touching
                )
        report[f"{split}, {language}" if several else split] = found | (_tokens(rows, read) if read else {})
    return report


def _describe(report: Mapping[str, Any], least: float) -> Iterator[str]:
    """Lines for the terminal. Findings of a share below `least` are left out, but for conflicts."""
    for name, found in report.items():
        ranked = sorted(found.get("classes", {}).items(), key=lambda item: -item[1]["count"])
        shares = [f"{label!r} {one['share']:.0%}" for label, one in ranked]
        shares = shares if len(shares) <= SHOWN_CLASSES else [*shares[: SHOWN_CLASSES - 2], "...", shares[-1]]
        lines = [
            f"  {one['count']:,} of {one['of']:,} {text} ({one['share']:.1%}; line {', '.join(map(str, one['lines']))})"
            for kind, text in FINDINGS.items()
            if (one := found.get(kind)) and one["count"] and (one["share"] >= least or kind == "conflicts")
        ]
        if lines or shares or not least:
            yield from [f"{name}: {found['rows']:,} rows{''.join(f', {share}' for share in shares)}", *lines]


def show_check(report: Mapping[str, Any], alone: bool) -> None:
    if alone:
        print("\n".join(_describe(report, 0.0)), flush=True)
    elif lines := list(_describe(report, LEAST_SHOWN)):
        logger.info("\n".join(["Data check:", *lines]))
