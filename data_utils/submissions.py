"""Files for the evaluation servers of GLUE and SemEval."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from .tasks import Task


def glue_submission(task: Task | None, predictions: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The name and text of the submission file, if these are predictions for a GLUE test split."""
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
        lines.append(f"{record['id'] if unlabelled else position}\t{value}")
    return {task.submission: "\n".join(lines) + "\n"}


def semeval_submissions(predictions: Sequence[Mapping[str, Any]], track: str) -> dict[str, str]:
    """The name and text of each language's file."""
    files = {}
    for language in dict.fromkeys(record["language"] for record in predictions):
        rows = [(one["id"], f"{one['prediction']:.6f}") for one in predictions if one["language"] == language]
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([("PairID", "Pred_Score"), *rows])
        files[f"pred_{language}_{track}.csv"] = text.getvalue()
    return files
