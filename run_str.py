"""Score how related two texts are, in any language: the stack, or a method of IITK at SemEval-2024.

examples:
  pairlab str --preset cpu --test_file unlabelled.csv --output_dir out/related
  pairlab str --preset cpu --train_file scored.csv --output_dir out/scorer
"""

from collections.abc import Sequence

from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.tasks.relatedness.arguments import FLAG_GROUPS, METHODS


def main(argv: Sequence[str]) -> None:
    flags = read_flags(FLAG_GROUPS, argv, __doc__, METHODS)
    from pairlab.tasks.relatedness.job import RelatednessJob  # only now, so that --help does not wait for torch

    job = RelatednessJob.load(flags)
    job.inspect_data()
    if job.is_dry_run:
        return
    with job.open_run() as run:
        if not run.finished:
            fold_records = job.cross_validate(run)
            scorer = job.fit(run)  # builds the model, and trains or counts
            evaluation = job.evaluate(run, scorer, fold_records)
            job.save(run, scorer, evaluation)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
