"""Render the report as one HTML file that loads nothing else."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from data_utils.tags import join_tags
from pairlab.evaluation.records import Record, Records, has_tags
from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.figures import Chart
from pairlab.evaluation.report.tables import tables_of

Label = str | float | list[str]

MOST_ERRORS = 5000  # listed for a run that predicts classes
MOST_MISSES = 500  # listed for a run that predicts scores
LONGEST_TEXT = 2000  # characters


# page.js reads these two as arrays, which keeps the page small.
class _Example(NamedTuple):
    id: str
    texts: list[str]
    label: str | float
    language: str


class _Error(NamedTuple):
    example: int
    prediction: str | float
    severity: float


def _severity(record: Record) -> float:
    """Return the probability of the predicted class, how sure the worst wrong tag was, or the error of a score."""
    if has_tags(record):
        wrong = set(record["prediction"]) ^ set(record["label"])
        return max(abs(record["probabilities"][name] - (name in record["label"])) for name in wrong)
    if "probabilities" in record:
        return float(record["probabilities"][record["prediction"]])
    return float(record["prediction"] - record["label"])


def _shown(label: Label) -> str | float:
    return join_tags(label) if isinstance(label, list) else label


def _example(record: Record) -> _Example:
    texts = [text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…" for text in record["texts"]]
    return _Example(str(record["id"]), texts, _shown(record["label"]), record.get("language", ""))


def _errors(records: Records) -> list[_Error]:
    """List the wrong predictions, the worst first."""
    errors = []
    for index, record in enumerate(records):
        if record["prediction"] != record["label"]:
            errors.append(_Error(index, _shown(record["prediction"]), _severity(record)))
    return sorted(errors, key=lambda error: -abs(error.severity))


def _worst_errors(section: Section) -> dict[str, Any]:
    """Collect what the page's script lists: each run's worst errors. Each example is stored only once."""
    limit = MOST_ERRORS if section.task.classes else MOST_MISSES
    quoted = max(section.records.values(), key=lambda records: len(records[0]["texts"]))  # a recorded run has none
    examples = {}
    runs = []
    for system in section.systems:
        for run in system.runs:
            errors = _errors(section.records[run])
            listed = [error._replace(severity=round(error.severity, 4)) for error in errors[:limit]]
            for error in listed:
                examples[error.example] = _example(quoted[error.example])
            runs.append({"name": system.run_title(run), "wrong": len(errors), "errors": listed})
    task = section.task
    return {"examples": examples, "runs": runs, "scores": not task.classes, "positive": task.positive_label}


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def as_page(sections: Sequence[Section], drawn: Sequence[Sequence[Chart]]) -> str:
    """Return the HTML of a report, with its tables, charts and errors. `drawn` has each section's `charts`."""
    tasks = []
    for section, charts in zip(sections, drawn, strict=True):
        extras = {"tables": tables_of(section.task), "charts": charts, "errors": _worst_errors(section)}
        tasks.append(section.summary | extras)
    script = _read_asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()  # the page allows only this script
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(_read_asset("page.html"))
    return template.render(tasks=tasks, style=_read_asset("page.css"), script=script, digest=digest)
