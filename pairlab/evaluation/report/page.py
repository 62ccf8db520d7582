"""Render the report as one HTML file that loads nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from data_utils.tags import join_tags
from pairlab.evaluation.records import has_tags
from pairlab.evaluation.report.content import Section, run_title
from pairlab.evaluation.report.figures import charts
from pairlab.evaluation.report.tables import tables_of

MOST_ERRORS = 5000  # listed for a run that predicts classes
MOST_MISSES = 500  # listed for a run that predicts scores
LONGEST_TEXT = 2000  # characters


def _severity(record: dict[str, Any]) -> float:
    """Return the probability of the predicted class, how sure the worst wrong tag was, or the error of a score."""
    if has_tags(record):
        wrong = set(record["prediction"]) ^ set(record["label"])
        return max(abs(record["probabilities"][name] - (name in record["label"])) for name in wrong)
    if "probabilities" in record:
        return float(record["probabilities"][record["prediction"]])
    return float(record["prediction"] - record["label"])


def _shown(label: Any) -> Any:
    if isinstance(label, list):
        return join_tags(label)
    return label


def _shortened(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        return f"{text[:LONGEST_TEXT]}…"
    return text


def _worst_errors(section: Section) -> dict[str, Any]:
    """List each run's worst errors as [example, prediction, severity]. Each example is stored only once."""
    classes = section.summary["classes"]
    limit = MOST_ERRORS if classes else MOST_MISSES
    examples: dict[int, list[Any]] = {}
    runs = []
    for system in section.systems:
        for run in system.runs:
            records = section.records[run]
            severities = {}
            for index, record in enumerate(records):
                if record["prediction"] != record["label"]:
                    severities[index] = _severity(record)
            errors = []
            for index, severity in sorted(severities.items(), key=lambda item: -abs(item[1]))[:limit]:
                record = records[index]
                texts = [_shortened(text) for text in record["texts"]]
                examples[index] = [str(record["id"]), texts, _shown(record["label"]), record.get("language", "")]
                errors.append([index, _shown(record["prediction"]), round(severity, 4)])
            runs.append({"name": run_title(system, run), "wrong": len(severities), "errors": errors})
    return {"examples": examples, "runs": runs, "scores": not classes, "positive": section.summary["positive_label"]}


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def as_page(sections: Sequence[Section], drawn: Sequence[Any] | None = None) -> str:
    """Return the HTML of a report, with its tables, charts and errors. `drawn` has each section's `charts`."""
    tasks = []
    for section, own_charts in zip(sections, drawn or map(charts, sections), strict=True):
        extras = {"tables": tables_of(section.summary), "charts": own_charts, "errors": _worst_errors(section)}
        tasks.append(section.summary | extras)
    script = _read_asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # the page allows only this script
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(_read_asset("page.html"))
    return template.render(tasks=tasks, style=_read_asset("page.css"), script=script, digest=digest)
