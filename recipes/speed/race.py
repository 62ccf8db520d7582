"""Time pairlab and its peers in turns, on the same weights, MRPC pairs and threads."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from data_utils.arguments import DataArguments
from data_utils.augmentation import positive
from data_utils.loading import load_data
from modeling.backbones import load_config, load_tokenizer
from pairlab.markdown import markdown_table
from pairlab.runs.files import read_json, write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained
from recipes.processes import ROOT
from recipes.speed.job import BACKENDS, PAIR_LENGTH, PRETRAINING_EPOCHS, SENTENCE_LENGTH, Job, seconds

# The module and name of each contender. Ratios are to the first.
RACES = {
    "cross": ["peers:CrossEncoderTrainer", "peers:CrossEncoderTrainer, grouped", "ours:pairlab cross"],
    "crobi": ["ours:fixed padding", "ours:pairlab crobi"],
    "weighted": ["peers:GISTEmbedLoss", "ours:pairlab weighted"],
    "predict": [
        "peers:CrossEncoder.predict",
        "ours:pairlab",
        "ours:pairlab --dtype half",
        "ours:pairlab --dtype int8",
    ],
    "embed": [
        "peers:SentenceTransformer.encode",
        "ours:pairlab embed --dtype float32",
        "ours:pairlab embed",
    ],
    "export": ["ours:pairlab", "ours:pairlab --dtype int8", "ours:pairlab, ONNX", "ours:pairlab, int8"],
    "student": ["ours:teacher", "ours:pairlab", "ours:pairlab, int8"],
}
# On a GPU pairlab is in float16 by default and has no int8, so each side races in both floating-point formats.
GPU_RACES = RACES | {
    "predict": [
        "peers:CrossEncoder.predict",
        "peers:CrossEncoder.predict, float16",
        "ours:pairlab --dtype float32",
        "ours:pairlab",
    ],
    "embed": [
        "peers:SentenceTransformer.encode",
        "peers:SentenceTransformer.encode, float16",
        "ours:pairlab embed --dtype float32",
        "ours:pairlab embed",
    ],
}
INFERENCE = ("predict", "export", "embed", "student")
Ask = Callable[[], dict[str, float]]


def matmul_rate(device: torch.device, bf16: bool) -> float:
    """FLOP/s, at best of five products of square matrices."""
    size = 8192 if device.type == "cuda" else 1536
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(5))


def forward_flops(name: str, examples: Sequence[Sequence[str]], length: int) -> int:
    """Of all linear layers of an encoder, for the real tokens of these texts or pairs."""
    config, tokenizer = load_config(name, False), load_tokenizer(name, False)
    tokens = sum(len(tokenizer(*one, truncation=True, max_length=length)["input_ids"]) for one in examples)
    width = config.hidden_size
    return 2 * tokens * config.num_hidden_layers * width * (4 * width + 2 * config.intermediate_size)


def useful_flops(race: str, job: Job) -> int:
    """A training step costs three forward passes. The guide's work is not counted."""
    if race == "weighted":
        views = [[text] for triple in job.triples for text in triple]
        return 3 * PRETRAINING_EPOCHS * forward_flops(job.model, views, PAIR_LENGTH)
    if race == "embed":
        return forward_flops(job.model, [[text] for text in job.texts], PAIR_LENGTH)
    flops = forward_flops(job.model, job.pairs, PAIR_LENGTH)
    if race == "crobi":
        flops += forward_flops(job.second_model, [[text] for pair in job.pairs for text in pair], SENTENCE_LENGTH)
    return flops * (3 if race in ("cross", "crobi") else 1)


def make_job(args: argparse.Namespace, scratch: str) -> Job:
    split = "test" if args.race in INFERENCE else "train"
    data = load_data(DataArguments(task_name="mrpc", data_dir=args.data_dir), 2, [split])
    draws, pool = random.Random(0), data.splits[split]
    rows = draws.sample(pool, min(args.rows, len(pool)))
    anchors = [row["texts"][0] for row in rows] if args.race == "weighted" else []
    return Job(
        model=args.model,
        second_model=args.second_model or args.model,
        pairs=[list(row["texts"]) for row in rows],
        labels=[int(row["label"] == data.positive_label) for row in rows],
        triples=[[text, positive(text, draws), draws.choice(anchors)] for text in anchors],
        bf16=args.bf16,
        scratch=scratch,
        backend_dir=args.backend_dir,
    )


def start(contender: str, python: str, job_file: Path, stack: ExitStack) -> Ask:
    command = [python, "-m", "recipes.speed.worker", *contender.split(":"), str(job_file)]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": str(torch.get_num_threads())}
    worker: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)
    stack.enter_context(worker)

    def answer() -> dict[str, float]:
        if not (line := worker.stdout.readline()):
            raise SystemExit(f"{contender.partition(':')[2]} failed; its error is above.")
        return json.loads(line)

    def ask() -> dict[str, float]:
        print(file=worker.stdin, flush=True)
        return answer()

    answer()  # it has loaded
    return ask


def summarise(rounds: dict[str, list[dict[str, float]]], rows: int, least_seconds: float) -> dict[str, Any]:
    """A ratio is the median of the ratios within each round, since a machine's speed drifts between rounds."""
    times = {name: [one["seconds"] for one in own] for name, own in rounds.items()}
    first = next(iter(times.values()))
    return {
        name: {
            "seconds": [round(one, 3) for one in own],
            "rows_per_second": round(rows / median(own), 2),
            "ratio": round(median(theirs / ours for theirs, ours in zip(first, own, strict=True)), 3),
            "peak_memory_gb": round(rounds[name][-1]["peak_memory_gb"], 2),
            "matmul_share": round(least_seconds / median(own), 3),
        }
        for name, own in times.items()
    }


def output_errors(folder: Path, names: Sequence[str]) -> dict[str, float]:
    """Measure how far each contender's outputs are from the first's, as a fraction of how much those vary."""
    outputs = {name: np.load(folder / f"{name}.npy") for name in names}
    exact = outputs[names[0]]
    spread = np.linalg.norm(exact - exact.mean(0))
    return {name: round(float(np.linalg.norm(own - exact) / spread), 4) for name, own in outputs.items()}


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("race", choices=RACES)
    parser.add_argument("model", help="An encoder, or a run, whose exports are in MODEL-onnx and MODEL-int8.")
    parser.add_argument("result", type=Path, help="The JSON file to write.")
    parser.add_argument("--second_model", help="CROBI's bi-encoder, the guide or the teacher; by default the model.")
    parser.add_argument("--data_dir")
    parser.add_argument("--rows", type=int, default=192)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bf16", action="store_true", help="For all who train.")
    parser.add_argument(
        "--backend", choices=BACKENDS, action="append", default=[], help="A further backend of the peer."
    )
    parser.add_argument("--backend_dir", default="", help="Where to keep the peer's converted models.")
    parser.add_argument("--backend_python", default=sys.executable, help="The Python in which that is installed.")
    return parser.parse_args(argv)


@explained()
def main(argv: Sequence[str]) -> None:
    args, device = parse(argv), torch.device("cuda" if torch.cuda.is_available() else "cpu")
    races = GPU_RACES if device.type == "cuda" else RACES
    pythons = dict.fromkeys(races[args.race], sys.executable)
    if args.race in ("predict", "embed"):
        pythons |= {f"{RACES[args.race][0]}, {backend}": args.backend_python for backend in args.backend}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        job = make_job(args, scratch)
        (file := Path(scratch, "job.json")).write_text(json.dumps(asdict(job)))
        workers = {name.partition(":")[2]: start(name, python, file, stack) for name, python in pythons.items()}
        rounds: dict[str, list[dict[str, float]]] = {name: [] for name in workers}
        rates = []
        for number in range(args.rounds):
            rates.append(matmul_rate(device, args.bf16 and args.race not in INFERENCE))
            for name in list(workers)[:: -1 if number % 2 else 1]:
                rounds[name].append(workers[name]())
        errors = output_errors(Path(scratch), list(workers)) if args.race in ("predict", "export", "embed") else {}
    rows = len(job.texts if args.race == "embed" else job.pairs) * (
        PRETRAINING_EPOCHS if args.race == "weighted" else 1
    )
    contenders = summarise(rounds, rows, useful_flops(args.race, job) / median(rates))
    for name, error in errors.items():
        contenders[name]["error"] = error
    if args.race == "student":
        del contenders["teacher"]["matmul_share"]  # the count is of the student's layers
    if "pairlab, int8" in contenders:
        contenders["pairlab, int8"]["parity"] = read_json(Path(f"{args.model}-int8", "export.json"))["parity"]["int8"]
    libraries = ("torch", "transformers", "sentence-transformers", "onnxruntime")
    about = {
        "models": [Path(name).name for name in (args.model, args.second_model) if name],
        "race": args.race,
        "rows": len(job.pairs),
        "bf16": args.bf16,
        "hardware": hardware(device),
        "versions": {name: version(name) for name in libraries},
        "matmul_gflops": round(median(rates) / 1e9),
    }
    write_json(args.result, about | {"contenders": contenders})
    keys = ["rows_per_second", "ratio", "peak_memory_gb", "matmul_share", "error"]
    lines = [[name, *(str(own.get(key, "")) for key in keys)] for name, own in contenders.items()]
    print(markdown_table([[f"{args.race}: {about['models'][0]}", *keys], *lines]))


if __name__ == "__main__":
    main(sys.argv[1:])
