"""One contender in a process of its own. For each line of input it runs a round, and prints its figures."""

import gc
import importlib
import json
import os
import resource
import sys
from pathlib import Path

import numpy as np
import torch

from recipes.speed.job import Job


def main(module: str, name: str, job_file: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print too
    job = Job(**json.loads(Path(job_file).read_text()))
    once = importlib.import_module(f"recipes.speed.{module}").CONTENDERS[name](job)
    print("{}", file=answers, flush=True)
    for _ in sys.stdin:
        seconds = once()
        if job.outputs is not None:
            np.save(Path(job.scratch, f"{name}.npy"), job.outputs)
        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        peak = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else host
        gc.collect()  # a Trainer refers to itself, and would keep its model
        torch.cuda.empty_cache()
        print(json.dumps({"seconds": seconds, "peak_memory_gb": peak / 1e9}), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
