"""The report as one HTML file that loads nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.figures import charts
from pairlab.evaluation.report.tables import tables_of

MOST_ERRORS, MOST_MISSES, LONGEST_TEXT = 5000, 500, 2000  # errors of a run's classes, and of its scores


def _severity(record: dict[str, Any]) -> float:
    """A class's probability, or how far a score is too high."""
    if "probabilities" in record:
        return float(record["probabilities"][record["prediction"]])
    return float(record["prediction"] - record["label"])


def _errors(section: Section) -> dict[str, Any]:
    """Each run's worst errors, as [example, prediction, severity]. The examples are stored once."""
    examples: dict[int, list[Any]] = {}
    runs, classes = [], section.summary["classes"]
    for system in section.systems:
        for run in system.runs:
            wrong = [
                (place, one) for place, one in enumerate(section.records[run]) if one["prediction"] != one["label"]
            ]
            worst = sorted(wrong, key=lambda item: -abs(_severity(item[1])))[: MOST_ERRORS if classes else MOST_MISSES]
            for place, one in worst:
                texts = [text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…" for text in one["texts"]]
                examples[place] = [str(one["id"]), texts, one["label"], one.get("language", "")]
            name = f"{system.name}, seed {run.seed}" if len(system.runs) > 1 else system.name
            errors = [[place, one["prediction"], round(_severity(one), 4)] for place, one in worst]
            runs.append({"name": name, "wrong": len(wrong), "errors": errors})
    return {"examples": examples, "runs": runs, "scores": not classes, "positive": section.summary["positive_label"]}


def as_page(sections: Sequence[Section]) -> str:
    template, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    tasks = [
        {**one.summary, "tables": tables_of(one.summary), "charts": charts(one), "errors": _errors(one)}
        for one in sections
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string(template).render(tasks=tasks, style=style, script=script, digest=digest)
