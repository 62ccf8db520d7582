"""Format predictions for the evaluation servers of GLUE and SemEval."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .tasks import Task


def glue_submission(task: Task | None, predictions: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Return GLUE's submission file as a map from its name to its text; empty unless this is a GLUE test split."""
    if task is None or task.submission is None or not predictions:
        return {}
    unlabelled = all(record["label"] is None for record in predictions)
    if not unlabelled and len(predictions) != task.sizes[2]:
        return {}
    lines = ["index\tprediction"]
    for position, record in enumerate(predictions):
        value = record["prediction"]
        if task.labels is None:
            value = f"{min(max(value, 0.0), 5.0):.3f}"
        elif not task.submit_names:
            value = task.labels.index(value)
        index = record["id"] if unlabelled else position
        lines.append(f"{index}\t{value}")
    return {task.submission: "\n".join(lines) + "\n"}


def semeval_submissions(predictions: Sequence[Mapping[str, Any]], track: str) -> dict[str, str]:
    """Return the submission file of each language, as a map from its name to its text."""
    by_language = defaultdict(list)
    for record in predictions:
        by_language[record["language"]].append((record["id"], f"{record['prediction']:.6f}"))
    files = {}
    for language, rows in by_language.items():
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["PairID", "Pred_Score"])
        writer.writerows(rows)
        files[f"pred_{language}_{track}.csv"] = text.getvalue()
    return files
