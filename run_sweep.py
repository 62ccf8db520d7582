"""Run a training command over seeds and a grid of flags, pick the best setting on validation data, and report.

First name the command: glue-pairs, str, classification or contrastive-pretrain. All flags but those below go to it.

example:
  pairlab sweep str --task_name stsb --seeds 1 2 3 --grid learning_rate=1e-5,2e-5 --output_dir out/sweep
"""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from data_utils.arguments import flag
from pairlab import cli, sweep
from pairlab.errors import TrainingError, UsageError
from pairlab.evaluation.report.content import Options, build_sections
from pairlab.evaluation.report.files import check_report_folder, load_runs, write_report
from pairlab.parsing import list_flags, parse_arguments, read_flags
from pairlab.runs.files import read_json, write_json
from pairlab.runs.publishing import check_publishing

logger = logging.getLogger("pairlab")

RECORD_FILE = "sweep.json"


@dataclass
class SweepArguments:
    """The flags of the sweep itself."""

    always_needs_torch: ClassVar[bool] = False

    output_dir: str = field(metadata={"help": "Gets runs/, logs/, report/ and sweep.json."})
    seeds: list[int] = field(default_factory=lambda: [42], metadata={"help": "The seeds of each setting. Default: 42."})
    grid: list[str] = field(
        default_factory=list, metadata={"help": "FLAG=A,B ...: the values to try for each flag.", "action": "extend"}
    )
    metric: str | None = flag(None, "The validation metric to pick by. Default: accuracy, macro_f1 or spearman.")
    parallel: int | None = flag(None, "Runs at a time. Default: one for each GPU, else one.")
    report_split: Literal["test", "validation"] | None = flag(None, "What the report scores. Default: test.")

    def __post_init__(self) -> None:
        if self.parallel is not None and self.parallel < 1:
            raise UsageError("--parallel must be at least 1.")
        if self.metric:
            self.metric = self.metric.removeprefix("eval_").removeprefix("cv_")  # as sweep.json and the results name it


def parse_sweep(argv: Sequence[str]) -> tuple[sweep.Command, SweepArguments, list[str]]:
    """Return the training command, the sweep's own flags, and the words that go to each run."""
    command = sweep.COMMANDS.get(argv[0]) if argv else None
    args, flags = parse_arguments((SweepArguments,), argv[1:] if command else argv, __doc__, rest="flags")
    if command is None:
        raise UsageError(f"A sweep begins with its command, one of: {', '.join(sweep.COMMANDS)}.")
    if any(word.partition("=")[0] == "--seed" for word in argv):
        raise UsageError("A sweep takes --seeds in place of --seed.")
    return command, args, flags


def check_destination(values: argparse.Namespace, folder: Path) -> str:
    """Return the repository for the best run, or refuse it. By default it has the name of the sweep's folder."""
    earlier = read_json(folder / RECORD_FILE).get("repository") if (folder / RECORD_FILE).is_file() else None
    own = {"output_dir": folder, "hub_model_id": values.hub_model_id or earlier}
    return check_publishing(argparse.Namespace(**vars(values) | own))


def main(argv: Sequence[str]) -> None:
    command, args, flags = parse_sweep(argv)
    folder = Path(args.output_dir).expanduser()
    check_report_folder(folder / "report")
    sweep.check_metric(command, args.metric)

    script = importlib.import_module(f"run_{command.name.replace('-', '_')}")
    trials = sweep.plan_trials(sweep.parse_grid(args.grid, list_flags(script.FLAG_GROUPS)), args.seeds, folder)
    for trial in trials:  # a misspelt flag shows now, and not once in each run
        values = read_flags(script.FLAG_GROUPS, trial.words(flags), methods=script.METHODS).values
        if values.check_data or getattr(values, "preview", None):
            raise UsageError(f"A sweep trains. To look at the data first, run `pairlab {command.name}` by itself.")
    repository = check_destination(values, folder) if values.push_to_hub else None

    workers = sweep.worker_environments(args.parallel, values.use_cpu)
    sweep.run_trials(trials, command, flags, workers, args.metric)
    ranking = sweep.rank(trials, command, args.metric)
    finished = [trial.folder for trial in trials if trial.status == 0]
    failed = [trial.name for trial in trials if trial.status != 0]
    record = {"command": command.name, **ranking.as_json(), "failed": failed, "repository": repository}
    write_json(folder / RECORD_FILE, record)
    print(ranking.describe(args.metric), end="\n\n", flush=True)

    if finished and command.predicts:
        sections = build_sections(load_runs(finished), Options(folder / "report", args.report_split))
        print(write_report(sections, folder / "report"), end="", flush=True)
        logger.info(f"Charts and errors: {folder / 'report' / 'report.html'}")
    if finished and repository:
        if not ranking.best:
            raise UsageError("No run is the best on validation data, so none was uploaded. Give --validation_file.")
        logger.info(f"Uploading the best run, {ranking.best.name}.")
        with redirect_stdout(sys.stderr):  # the run is finished, so its command only uploads it
            script.main([*ranking.best.words(flags), f"--hub_model_id={repository}"])
    if failed:
        raise TrainingError(f"{len(failed)} of {len(trials)} runs failed. Their logs are in {folder / 'logs'}.")


if __name__ == "__main__":
    cli.run(main)
