"""Train and evaluate a sentence-pair model: Sentence-CROBI, a cross-encoder or a bi-encoder.

examples:
  pairlab glue-pairs --preset cpu --train_file pairs.csv --test_file new.csv --output_dir out/pairs
  pairlab glue-pairs --task_name mrpc --intermediate_tasks mnli --fp16 --output_dir out/mrpc
"""

from collections.abc import Sequence

from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.tasks.pairs.arguments import FLAG_GROUPS, METHODS


def main(argv: Sequence[str]) -> None:
    flags = read_flags(FLAG_GROUPS, argv, __doc__, METHODS)
    from pairlab.tasks.pairs.job import PairJob  # only now, so that --help does not wait for torch

    job = PairJob.load(flags)
    job.inspect_data()
    if job.is_dry_run:
        return
    with job.open_run() as run:
        if not run.finished:
            job.train_intermediate_tasks(run)
            model, processor = job.build_model()
            trained = job.train(model, processor)
            evaluation = job.evaluate(trained)
            job.save(run, trained, evaluation)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
