"""Pre-train an encoder on unlabelled text: instance-weighted contrast, SimCSE or TSDAE.

examples:
  pairlab contrastive-pretrain --preset cpu --train_file reviews.txt --output_dir out/encoder
  pairlab contrastive-pretrain --objective simcse --task_name mnli --output_dir out/simcse
"""

from collections.abc import Sequence

from pairlab import cli
from pairlab.parsing import read_flags
from pairlab.tasks.pretraining.arguments import FLAG_GROUPS, METHODS


def main(argv: Sequence[str]) -> None:
    flags = read_flags(FLAG_GROUPS, argv, __doc__, METHODS)
    from pairlab.tasks.pretraining.job import PretrainingJob  # only now, so that --help does not wait for torch

    job = PretrainingJob.load(flags)
    job.inspect_data()
    if job.is_dry_run:
        return
    with job.open_run() as run:
        if not run.finished:
            job.embed_with_guide()
            model, processor = job.build_model()
            trained = job.train(model, processor)
            results = job.evaluate(trained)
            job.save(run, trained, results)
        run.print_results()


if __name__ == "__main__":
    cli.run(main)
