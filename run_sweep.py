"""Run a training command over seeds and a grid of flags, pick the best setting on validation data, and report."""

import argparse
import importlib
import logging
from collections.abc import Sequence
from pathlib import Path

from pairlab import cli, sweep
from pairlab.errors import TrainingError, UsageError
from pairlab.parsing import read_flags
from pairlab.runs.files import write_json

logger = logging.getLogger("pairlab")

EXAMPLE = "pairlab sweep str --task_name stsb --seeds 1 2 3 --grid learning_rate=1e-5,2e-5 --output_dir out/sweep"


def parse_arguments(argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Return the sweep's own arguments, and the flags for its command."""
    parser = argparse.ArgumentParser(
        usage="%(prog)s COMMAND [its flags] [--seeds ...] [--grid ...] --output_dir FOLDER",
        description=__doc__,
        epilog=f"example:\n  {EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--help-all", action="help", help=argparse.SUPPRESS)  # which the other commands take
    parser.add_argument("command", choices=sweep.METRICS, metavar="COMMAND", help=f"{', '.join(sweep.METRICS)}.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[42], help="The seeds of each setting. Default: 42.")
    parser.add_argument(
        "--grid", nargs="+", action="extend", default=[], metavar="FLAG=A,B", help="The values to try for each flag."
    )
    parser.add_argument("--output_dir", required=True, type=Path, help="Gets runs/, logs/, report/ and sweep.json.")
    parser.add_argument("--metric", help="The validation metric to pick by. Default: accuracy, macro_f1 or spearman.")
    parser.add_argument("--parallel", type=int, help="Runs at a time. Default: one for each GPU, else one.")
    parser.add_argument("--report_split", choices=("test", "validation"), help="What the report scores. Default: test.")
    args, flags = parser.parse_known_args(argv)
    if any(flag.partition("=")[0] == "--seed" for flag in flags) or (args.parallel is not None and args.parallel < 1):
        raise UsageError("A sweep takes --seeds in place of --seed, and a --parallel of at least 1.")
    return args, flags


def main(argv: Sequence[str]) -> None:
    args, flags = parse_arguments(argv)
    folder = args.output_dir.expanduser()
    trials = sweep.plan_trials(sweep.parse_grid(args.grid), args.seeds, folder)
    script = importlib.import_module(f"run_{args.command.replace('-', '_')}")
    for trial in trials:  # a misspelt flag shows now, and not once in each run
        parsed = read_flags(script.FLAG_GROUPS, trial.words(flags), methods=script.METHODS)

    sweep.run_trials(trials, args.command, flags, sweep.worker_environments(args.parallel, parsed.values.use_cpu))
    record, summary = sweep.summarise(trials, args.command, args.metric)
    write_json(folder / "sweep.json", record)
    print(summary, end="\n\n", flush=True)

    from pairlab.evaluation.report.content import Options, build_sections
    from pairlab.evaluation.report.files import load_runs, write_report

    finished = [trial.folder for trial in trials if trial.status == 0]
    if finished and args.command != "contrastive-pretrain":  # which makes no predictions
        sections = build_sections(load_runs(finished), Options(folder / "report", args.report_split))
        print(write_report(sections, folder / "report"), end="", flush=True)
        logger.info(f"Charts and errors: {folder / 'report' / 'report.html'}")
    if record["failed"]:
        raise TrainingError(
            f"{len(record['failed'])} of {len(trials)} runs failed. Their logs are in {folder / 'logs'}."
        )


if __name__ == "__main__":
    cli.run(main)
