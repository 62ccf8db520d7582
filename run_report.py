"""Compare finished runs: means over seeds, ensembles, significance tests, charts and errors. No model is loaded."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from data_utils.labels import usual_positive
from data_utils.submissions import glue_submission, semeval_submissions
from data_utils.tasks import TASKS
from pairlab import __version__, cli
from pairlab.evaluation.ensembles import save_ensemble
from pairlab.evaluation.errors import RunError
from pairlab.evaluation.records import FORMAT_VERSION, write_json, write_text
from pairlab.evaluation.report.content import SPLITS, Options, build_sections
from pairlab.evaluation.report.page import as_page
from pairlab.evaluation.report.tables import as_latex, as_markdown, tables_of
from pairlab.evaluation.runs import REPORT_FILE, SavedRun, find_runs, load_run
from pairlab.evaluation.scores import CLASS_METRICS, SCORE_METRICS

logger = logging.getLogger("pairlab")


def parse_arguments(argv: Sequence[str]) -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="A run folder, or a folder with runs somewhere below it.")
    add("--output_dir", default="out/report", help="Where the report and its ensembles go (%(default)s).")
    add("--split", choices=SPLITS, help="What to score: by default the first of these that has labels.")
    add("--metric", choices=CLASS_METRICS + SCORE_METRICS, help="What to test: accuracy, macro_f1 or spearman.")
    add("--baseline", metavar="SYSTEM", help="Test each system and ensemble against this one, not all pairs.")
    add(
        "--ensemble",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "MEMBER"),
        help="One more ensemble. A member is one of the runs, or a quoted pattern for their folder names.",
    )
    add("--resamples", type=int, default=Options.resamples, help="Of the bootstrap (%(default)s).")
    args = parser.parse_args(argv)
    if not 100 <= args.resamples <= 1_000_000:
        parser.error("--resamples must be from 100 to 1000000.")
    ensembles = {name: members for name, *members in args.ensemble}
    if not all(ensembles.values()) or len(ensembles) < len(args.ensemble):
        parser.error("Each --ensemble takes a name of its own, and then its members.")
    folder = Path(args.output_dir).expanduser()
    return args.runs, Options(folder, args.split, args.metric, args.baseline, ensembles, args.resamples)


def submissions(run: SavedRun) -> dict[str, str]:
    task, records = run.record["task"] or "", run.predictions.get("test", [])
    if task.startswith("semrel-"):
        return semeval_submissions(records, task.removeprefix("semrel-"))
    return glue_submission(TASKS.get(task), records)


def main(argv: Sequence[str]) -> None:
    paths, options = parse_arguments(argv)
    folder = options.output_dir
    runs = [load_run(path, usual_positive) for path in find_runs(paths)]
    sections = build_sections(runs, options)
    tasks = [section.summary for section in sections]
    tables = [table for task in tasks for table in tables_of(task)]
    forms = {"md": as_markdown(tables), "tex": as_latex(tables), "html": as_page(sections)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_json(folder / REPORT_FILE, {"format_version": FORMAT_VERSION, "pairlab": __version__, "tasks": tasks})
        for ensemble in (run for section in sections for run in section.new_ensembles):
            save_ensemble(ensemble, submissions(ensemble))
        for suffix, text in forms.items():
            write_text(folder / f"report.{suffix}", [text])
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}. Name another --output_dir.") from error
    print(forms["md"], end="", flush=True)
    logger.info(f"Charts and errors: {folder / 'report.html'}")


if __name__ == "__main__":
    cli.run(main)
