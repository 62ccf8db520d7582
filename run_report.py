"""Compare finished runs: means over seeds, ensembles, significance tests, charts and errors. No model is loaded."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from pairlab import cli
from pairlab.evaluation.report.options import SPLITS, Options
from pairlab.runs.summary import METRICS

logger = logging.getLogger("pairlab")


def parse_arguments(argv: Sequence[str]) -> tuple[list[str], Options]:
    """Return the paths of the runs, and the report's options."""
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Example: pairlab report out/runs --output_dir out/report", allow_abbrev=False
    )
    parser.add_argument("--help-all", action="help", help=argparse.SUPPRESS)  # which the other commands take
    parser.add_argument("runs", nargs="*", metavar="RUN", help="A run folder, or a folder with runs below it.")
    parser.add_argument("--output_dir", default="out/report", help="Where to write the report. Default: %(default)s.")
    parser.add_argument("--split", choices=SPLITS, help="The split to score. Default: the first that has labels.")
    parser.add_argument(
        "--metric",
        choices=METRICS,
        help="The metric to test. Default: accuracy for pairs, macro_f1 for single texts, spearman for scores.",
    )
    parser.add_argument(
        "--baseline",
        metavar="SYSTEM",
        help="Test each system and ensemble against this one. Default: test every pair of systems.",
    )
    parser.add_argument(
        "--ensemble",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "MEMBER"),
        help="Add an ensemble. A member is one of the runs, or a quoted pattern for their folder names.",
    )
    parser.add_argument(
        "--task",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "RUN"),
        help="Report these runs, or folders of runs, as a data set of this name. Repeat it for each data set.",
    )
    parser.add_argument(
        "--predictions",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME FILE", "TASK"),
        help="Add another system from a table of id and prediction. Repeat a name for each of its seeds.",
    )
    parser.add_argument(
        "--names",
        nargs="+",
        default=[],
        metavar="SYSTEM=NAME",
        help="Rename systems. They come first, in this order; a system without a new name keeps its own.",
    )
    parser.add_argument(
        "--resamples", type=int, default=Options.resamples, help="Bootstrap resamples to draw. Default: %(default)s."
    )
    args = parser.parse_args(argv)

    if not 100 <= args.resamples <= 1_000_000:
        parser.error("--resamples must be from 100 to 1000000.")
    named: dict[str, dict[str, list[str]]] = {"ensemble": {}, "task": {}}
    for flag, groups in named.items():
        for name, *members in getattr(args, flag):
            if name in groups or not members:
                parser.error(f"Each --{flag} takes a name of its own, and then its members.")
            groups[name] = members
    if any(len(words) not in (2, 3) for words in args.predictions):
        parser.error("Each --predictions takes a name, a file and, if need be, a task.")
    paths = args.runs + [path for members in named["task"].values() for path in members]
    if not paths:
        parser.error("Name at least one run folder.")

    options = Options(Path(args.output_dir).expanduser(), args.split, args.metric, args.baseline, named["ensemble"])
    options.resamples, options.tasks, options.predictions = args.resamples, named["task"], args.predictions
    options.names = args.names
    return paths, options


def main(argv: Sequence[str]) -> None:
    paths, options = parse_arguments(argv)
    # Only now, so that --help does not wait for SciPy.
    from pairlab.evaluation.report.content import build_sections
    from pairlab.evaluation.report.files import check_report_folder, load_runs, write_report

    check_report_folder(options.output_dir)
    runs = load_runs(paths)
    sections = build_sections(runs, options)
    markdown = write_report(sections, options.output_dir)
    print(markdown, end="", flush=True)
    logger.info(f"Charts and errors: {options.output_dir / 'report.html'}")


if __name__ == "__main__":
    cli.run(main)
