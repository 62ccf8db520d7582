"""Read runs for a report, and write its files."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from data_utils.atomic import atomic_write, write_text
from data_utils.labels import usual_positive
from data_utils.submissions import glue_submission, semeval_submissions
from data_utils.tasks import TASKS
from pairlab.errors import RunError
from pairlab.evaluation.ensembles import save_ensemble
from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.figures import CREATOR, charts
from pairlab.evaluation.report.latex import LATEX_HEADER, as_latex
from pairlab.evaluation.report.page import as_page
from pairlab.evaluation.report.tables import as_markdown, tables_of
from pairlab.evaluation.runs import REPORT_FILE, SavedRun, find_runs, load_run
from pairlab.runs.files import FORMAT_VERSION, RUN_FILE, check_writable, write_json
from pairlab.version import __version__

FIGURES = "figures"
# How each file begins when a report has written it. Any other file of that name is the user's.
REPORT_SIGNATURES = {
    REPORT_FILE: r'\{\s*"format_version": \d+,\s*"pairlab":',
    "report.md": r"## .*, [\d,]+ rows\n",
    "report.tex": re.escape(LATEX_HEADER),
    "report.html": r"(?s)<!doctype html>.*: pairlab report</title>",
}
ENSEMBLE_SIGNATURES = {
    RUN_FILE: r'\{\s*"format_version": \d+,\s*"method": "ensemble"',
    "README.md": r"# Ensemble\n\nThe mean ",
}


def load_runs(paths: Sequence[str | os.PathLike[str]]) -> list[SavedRun]:
    """Read every finished run among or below `paths`."""
    folders = find_runs([os.fspath(path) for path in paths])
    return [load_run(folder, usual_positive) for folder in folders]


def submissions(run: SavedRun) -> dict[str, str]:
    """Return the name and text of each GLUE or SemEval submission file for a run's test predictions."""
    task = run.record["task"] or ""
    records = run.predictions.get("test", [])
    if task.startswith("semrel-"):
        return semeval_submissions(records, task.removeprefix("semrel-"))
    return glue_submission(TASKS.get(task), records)


def _check_replaceable(folder: Path, signatures: dict[str, str]) -> None:
    for name, signature in signatures.items():
        path = folder / name
        if not path.exists():
            continue
        with path.open(encoding="utf-8", errors="replace") as file:
            beginning = file.read(2**16)
        if not re.match(signature, beginning):
            raise RunError(f"{path} exists, and no report wrote it. Move it, or name another --output_dir.")


def check_report_folder(folder: Path) -> None:
    """Refuse a folder that a report cannot be written to, before the report is computed."""
    check_writable(folder)
    try:
        _check_replaceable(folder, REPORT_SIGNATURES)
    except OSError as error:
        raise RunError(f"Cannot replace {error.filename}: {error.strerror}. Name another --output_dir.") from error


def _figure_files(sections: Sequence[Section], drawn: Sequence[Any], folder: Path) -> dict[Path, bytes]:
    """Name each chart's two files after its task."""
    files: dict[Path, bytes] = {}
    for section, own in zip(sections, drawn, strict=True):
        for chart in own:
            name = re.sub(r"\W+", "-", f"{section.summary['task'][:50]} {chart['name'][:60]}").strip("-").lower()
            while folder / FIGURES / f"{name}.svg" in files:
                name += "+"
            files |= {folder / FIGURES / f"{name}.{kind}": chart[kind] for kind in ("svg", "pdf")}
    return files


def _check_figures_replaceable(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists() and CREATOR.encode() not in path.read_bytes():
            raise RunError(f"{path} exists, and no report wrote it. Move it, or name another --output_dir.")


def write_report(sections: Sequence[Section], folder: Path) -> str:
    """Write report.json, .md, .tex and .html, the figures and the ensembles. Only an earlier report is replaced.

        options = Options(Path("out/report"), baseline="cross")
        sections = build_sections(load_runs(["out/runs"]), options)
        print(write_report(sections, options.output_dir))

    Args:
        sections: The result of `build_sections`.
        folder: The `output_dir` that the sections were built for.

    Returns:
        The tables as Markdown.
    """
    tasks = []
    tables = []
    ensembles = []
    for section in sections:
        tasks.append(section.summary)
        tables += tables_of(section.summary)
        ensembles += section.new_ensembles
    drawn = [charts(section) for section in sections]
    figures = _figure_files(sections, drawn, folder)
    texts = {"report.md": as_markdown(tables), "report.tex": as_latex(tables), "report.html": as_page(sections, drawn)}

    try:
        _check_replaceable(folder, REPORT_SIGNATURES)
        _check_figures_replaceable(figures)
        for ensemble in ensembles:
            _check_replaceable(ensemble.folder, ENSEMBLE_SIGNATURES)
        folder.mkdir(parents=True, exist_ok=True)
        write_json(folder / REPORT_FILE, {"format_version": FORMAT_VERSION, "pairlab": __version__, "tasks": tasks})
        for ensemble in ensembles:
            save_ensemble(ensemble, submissions(ensemble))
        for name, text in texts.items():
            write_text(folder / name, [text])
        for path, content in figures.items():
            with atomic_write(path) as temporary:
                temporary.write_bytes(content)
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error
    return texts["report.md"]
