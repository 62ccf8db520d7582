"""Run a training command over seeds and a grid of flags, pick the best setting on validation data, and report."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from pairlab import cli, sweep
from pairlab.errors import TrainingError, UsageError
from pairlab.parsing import list_flags, read_flags
from pairlab.runs.files import check_writable, read_json, write_json

logger = logging.getLogger("pairlab")

RECORD_FILE = "sweep.json"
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
    if args.metric:
        args.metric = args.metric.removeprefix("eval_").removeprefix("cv_")  # as sweep.json and the results name it
    return args, flags


def check_destination(values: argparse.Namespace, folder: Path) -> str:
    """Return the repository for the best run, or refuse it. By default it has the name of the sweep's folder."""
    from pairlab.runs.publishing import check_publishing

    earlier = read_json(folder / RECORD_FILE).get("repository") if (folder / RECORD_FILE).is_file() else None
    own = {"output_dir": folder, "hub_model_id": values.hub_model_id or earlier}
    return check_publishing(argparse.Namespace(**vars(values) | own), None)


def main(argv: Sequence[str]) -> None:
    args, flags = parse_arguments(argv)
    from pairlab.evaluation.report.content import Options, build_sections
    from pairlab.evaluation.report.files import check_report_folder, load_runs, write_report

    folder = args.output_dir.expanduser()
    check_writable(folder)
    check_report_folder(folder / "report")
    sweep.check_metric(args.command, args.metric)
    script = importlib.import_module(f"run_{args.command.replace('-', '_')}")
    trials = sweep.plan_trials(sweep.parse_grid(args.grid), args.seeds, folder, list_flags(script.FLAG_GROUPS))
    for trial in trials:  # a misspelt flag shows now, and not once in each run
        values = read_flags(script.FLAG_GROUPS, trial.words(flags), methods=script.METHODS).values
        if values.check_data or getattr(values, "preview", None):
            raise UsageError(f"A sweep trains. To look at the data first, run `pairlab {args.command}` by itself.")
    repository = check_destination(values, folder) if values.push_to_hub else None

    def check_metric(trial: sweep.Trial) -> None:
        if sum(other.status == 0 for other in trials) == 1:
            sweep.check_metric_is_scored(trial, args.metric)

    workers = sweep.worker_environments(args.parallel, values.use_cpu)
    sweep.run_trials(trials, args.command, [*flags, "--push_to_hub=false"], workers, check_metric)
    record, summary = sweep.summarise(trials, args.command, args.metric)
    write_json(folder / RECORD_FILE, record | {"repository": repository})
    print(summary, end="\n\n", flush=True)

    finished = [trial.folder for trial in trials if trial.status == 0]
    if finished and args.command != "contrastive-pretrain":  # which makes no predictions
        sections = build_sections(load_runs(finished), Options(folder / "report", args.report_split))
        print(write_report(sections, folder / "report"), end="", flush=True)
        logger.info(f"Charts and errors: {folder / 'report' / 'report.html'}")
    if repository and finished:
        best = sweep.best_trial(trials, record)
        if not best:
            raise UsageError("No run is the best on validation data, so none was uploaded. Give --validation_file.")
        logger.info(f"Uploading the best run, {best.name}.")
        with redirect_stdout(sys.stderr):  # the run is finished, so its command only uploads it
            script.main([*best.words(flags), f"--hub_model_id={repository}"])
    if record["failed"]:
        raise TrainingError(
            f"{len(record['failed'])} of {len(trials)} runs failed. Their logs are in {folder / 'logs'}."
        )


if __name__ == "__main__":
    cli.run(main)
