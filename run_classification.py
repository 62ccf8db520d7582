"""Train and evaluate a classifier of single texts: a pretrained encoder, CRNN, LFCN, or a model for few labels.

examples:
  pairlab classification --train_file reviews.csv --test_file new.csv --output_dir out/classifier
  pairlab classification --model fewshot --train_file few.csv --unlabelled_file all.csv --output_dir out/few
  pairlab classification --model crnn --train_file reviews.csv --output_dir out/crnn
"""

from collections.abc import Sequence

from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.tasks.classification.arguments import FLAG_GROUPS, METHODS


def main(argv: Sequence[str]) -> None:
    flags = read_flags(FLAG_GROUPS, argv, __doc__, METHODS)
    from pairlab.tasks.classification.job import ClassificationJob  # only now, so that --help does not wait for torch

    job = ClassificationJob.load(flags)
    job.inspect_data()
    if job.is_dry_run:
        return
    with job.open_run() as run:
        if not run.finished:
            job.train_control()
            model, processor = job.build_model()
            trained = job.train(model, processor)
            evaluation = job.evaluate(trained)
            job.save(run, trained, evaluation)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
