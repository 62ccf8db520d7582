"""Several runs in one `accelerate launch`, which is slow to start. Usage: launched.py JOBS [RANK STEP]

With RANK and STEP, that process and its launcher are killed in that step, as if their machine had lost power.
"""

import os
import signal
from pathlib import Path

from pairlab import cli
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import read_json, run


def run_jobs(jobs):
    for script, folder, settings in jobs:
        run(script, folder, **settings)


def die_in_step(step):
    training_step = PairlabTrainer.training_step

    def dying(trainer, *args, **kwargs):
        is_stage = Path(trainer.args.output_dir).parent.name == "stages"
        if trainer.state.global_step + 1 == step and not is_stage:
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        return training_step(trainer, *args, **kwargs)

    PairlabTrainer.training_step = dying


def main(argv):
    if argv[1:] and argv[1] == os.environ["RANK"]:
        die_in_step(int(argv[2]))
    run_jobs(read_json(argv[0]))


if __name__ == "__main__":
    cli.run(main)
