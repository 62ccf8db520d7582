"""Compare finished runs: means over seeds, ensembles, significance tests, charts and errors. No model is loaded.

Before the flags, name run folders, folders with runs below them, or the CSV files of recorded results.

example:
  pairlab report out/runs --output_dir out/report
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from data_utils.arguments import flag
from pairlab import cli
from pairlab.errors import UsageError
from pairlab.evaluation.report.content import SPLITS, Options, build_sections
from pairlab.evaluation.report.files import check_report_folder, load_runs, write_report
from pairlab.parsing import parse_arguments
from pairlab.runs.summary import METRICS

logger = logging.getLogger("pairlab")


def choice_flag(choices: Sequence[str], text: str) -> Any:
    return field(default=None, metadata={"help": text, "choices": choices})


def repeated_flag(text: str) -> Any:
    return field(default_factory=list, metadata={"help": text, "action": "append"})


@dataclass
class ReportArguments:
    """The flags of a report."""

    always_needs_torch: ClassVar[bool] = False

    output_dir: str = flag("out/report", "Where to write the report.")
    split: str | None = choice_flag(SPLITS, "The split to score. Default: the first that has labels.")
    metric: str | None = choice_flag(
        METRICS, "The metric to test. Default: accuracy for pairs, macro_f1 for single texts, spearman for scores."
    )
    baseline: str | None = flag(None, "Test each system and ensemble against this system. Default: test every pair.")
    ensemble: list[list[str]] = repeated_flag(
        "NAME MEMBER ...: add an ensemble. A member is one of the runs, or a quoted pattern for their folder names."
    )
    task: list[list[str]] = repeated_flag(
        "NAME RUN ...: report these runs, or folders of runs, as a data set of this name. Repeat it for each data set."
    )
    predictions: list[list[str]] = repeated_flag(
        "NAME FILE [TASK]: add another system from a table of id and prediction. Repeat a name for each of its seeds."
    )
    names: list[str] | None = flag(None, "SYSTEM=NAME or SYSTEM ...: rename systems, and put them first in this order.")
    resamples: int = flag(Options.resamples, "The bootstrap resamples to draw.")

    def __post_init__(self) -> None:
        if not 100 <= self.resamples <= 1_000_000:
            raise UsageError("--resamples must be from 100 to 1000000.")
        if any(len(words) not in (2, 3) for words in self.predictions):
            raise UsageError("Each --predictions takes a name, a file and, if need be, a task.")


def members_by_name(groups: Sequence[Sequence[str]], flag_name: str) -> dict[str, list[str]]:
    """Read the uses of a flag that takes a name and then its members."""
    named = {}
    for name, *members in groups:
        if name in named or not members:
            raise UsageError(f"Each {flag_name} takes a name of its own, and then its members.")
        named[name] = members
    return named


def main(argv: Sequence[str]) -> None:
    args, paths = parse_arguments((ReportArguments,), argv, __doc__, rest="words")
    options = Options(
        output_dir=Path(args.output_dir).expanduser(),
        split=args.split,
        metric=args.metric,
        baseline=args.baseline,
        ensembles=members_by_name(args.ensemble, "--ensemble"),
        resamples=args.resamples,
        tasks=members_by_name(args.task, "--task"),
        predictions=args.predictions,
        names=args.names or (),
    )
    for members in options.tasks.values():
        paths += members
    if not paths:
        raise UsageError("Name at least one run folder.")

    check_report_folder(options.output_dir)
    sections = build_sections(load_runs(paths), options)
    print(write_report(sections, options.output_dir), end="", flush=True)
    logger.info(f"Charts and errors: {options.output_dir / 'report.html'}")


if __name__ == "__main__":
    cli.run(main)
