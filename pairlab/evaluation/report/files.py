"""Read runs for a report, and write its files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from data_utils.atomic import atomic_write, write_text
from pairlab.errors import RunError
from pairlab.evaluation.ensembles import save_ensemble
from pairlab.evaluation.recorded import load_recorded
from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.figures import CREATOR, Chart, charts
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
    """Read every finished run among or below `paths`, and every recorded result whose CSV file is among them."""
    found = find_runs([os.fspath(path) for path in paths])
    return [load_run(path) if path.is_dir() else load_recorded(path) for path in found]


def _not_ours(path: Path) -> RunError:
    return RunError(f"{path} exists, and no report wrote it. Move it, or name another --output_dir.")


def _check_replaceable(folder: Path, signatures: dict[str, str]) -> None:
    for name, signature in signatures.items():
        path = folder / name
        if not path.exists():
            continue
        with path.open(encoding="utf-8", errors="replace") as file:
            beginning = file.read(2**16)
        if not re.match(signature, beginning):
            raise _not_ours(path)


def check_report_folder(folder: Path) -> None:
    """Refuse a folder that a report cannot be written to, before the report is computed."""
    check_writable(folder)
    try:
        _check_replaceable(folder, REPORT_SIGNATURES)
    except OSError as error:
        raise RunError(f"Cannot replace {error.filename}: {error.strerror}. Name another --output_dir.") from error


def _figure_files(sections: Sequence[Section], drawn: Sequence[Sequence[Chart]], folder: Path) -> dict[Path, bytes]:
    """Name each chart's two files in `folder` after its task."""
    files: dict[Path, bytes] = {}
    for section, own in zip(sections, drawn, strict=True):
        for chart in own:
            name = re.sub(r"\W+", "-", f"{section.task.task[:50]} {chart.name[:60]}").strip("-").lower()
            while folder / f"{name}.svg" in files:
                name += "+"
            files[folder / f"{name}.svg"] = chart.svg
            files[folder / f"{name}.pdf"] = chart.pdf
    return files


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
        tables += tables_of(section.task)
        ensembles += section.new_ensembles
    drawn = [charts(section) for section in sections]
    figures = _figure_files(sections, drawn, folder / FIGURES)
    texts = {"report.md": as_markdown(tables), "report.tex": as_latex(tables), "report.html": as_page(sections, drawn)}

    try:
        _check_replaceable(folder, REPORT_SIGNATURES)
        for path in figures:
            if path.exists() and CREATOR.encode() not in path.read_bytes():
                raise _not_ours(path)
        for ensemble in ensembles:
            _check_replaceable(ensemble.folder, ENSEMBLE_SIGNATURES)
        folder.mkdir(parents=True, exist_ok=True)
        write_json(folder / REPORT_FILE, {"format_version": FORMAT_VERSION, "pairlab": __version__, "tasks": tasks})
        for ensemble in ensembles:
            save_ensemble(ensemble)
        for name, text in texts.items():
            write_text(folder / name, [text])
        for path, content in figures.items():
            with atomic_write(path) as temporary:
                temporary.write_bytes(content)
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error
    return texts["report.md"]
