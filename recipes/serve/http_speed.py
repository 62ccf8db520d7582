"""Race `pairlab serve` beside Infinity on loopback. Each request asks for the embedding of one new text.

The servers keep their defaults, and take turns on the same texts. A client sends its next request when it is answered.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean, median
from typing import Any

import numpy as np
import torch

from pairlab.inference.members import unit
from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained
from recipes.serve.servers import PAIRLAB, Reply, Server, latencies, post, started
from recipes.serve.texts import task_texts

CLIENTS = {1: 1, 32: 5}  # and how many times --requests they send in a round
WARM_UP = 64  # requests; int8 is checked on the first 32 texts
PEER_PACKAGES = ("infinity-emb", "sentence-transformers", "transformers", "torch")


@dataclass
class Rounds:
    """What one server has done for one number of clients."""

    replies: list[Reply] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    cpu_seconds: float = 0.0

    def vectors(self) -> np.ndarray:
        return unit(np.array([json.loads(reply.body)["data"][0]["embedding"] for reply in self.replies]))

    def figures(self, first: "Rounds") -> dict[str, Any]:
        return {
            "requests_per_second": round(median(self.rates), 1),
            "ratio": round(median(ours / theirs for ours, theirs in zip(self.rates, first.rates, strict=True)), 2),
            **latencies(self.replies),
            "cpu_ms_per_request": round(1000 * self.cpu_seconds / len(self.replies), 2),
            "least_cosine": round(float((self.vectors() * first.vectors()).sum(1).min()), 5),
            "rates": [round(rate, 1) for rate in self.rates],
        }


def run_round(server: Server, model: str, texts: Sequence[str], clients: int, rounds: Rounds) -> None:
    connections: SimpleQueue[Any] = SimpleQueue()

    def embed(text: str) -> Reply:
        connection = connections.get()
        reply = post(connection, "/v1/embeddings", {"model": model, "input": [text]})
        connections.put(connection)
        if reply.status != 200:
            raise SystemExit(f"A request failed with status {reply.status}: {reply.body!r}")
        return reply

    with ExitStack() as stack, ThreadPoolExecutor(clients) as threads:
        for _ in range(clients):
            connections.put(stack.enter_context(closing(server.connect())))
        start, cpu_before = time.perf_counter(), server.cpu_seconds()
        rounds.replies += threads.map(embed, texts)
        rounds.rates.append(len(texts) / (time.perf_counter() - start))
        rounds.cpu_seconds += server.cpu_seconds() - cpu_before


def commands(model: str, exported: str, peer: Path | None) -> dict[str, list[str]]:
    """Name each contender's command. The others are compared with the first."""
    ours = [*PAIRLAB, "--model_name_or_path"]
    contenders = {
        "pairlab serve": [*ours, model],
        "pairlab serve --dtype int8": [*ours, model, "--dtype", "int8"],
        "pairlab serve on the ONNX export": [*ours, exported],
    }
    if peer is None:
        return contenders
    infinity = [str(peer / "bin/infinity_emb"), "v2", "--model-id", model, "--served-model-name", model]
    return {"Infinity": [*infinity, "--url-prefix", "/v1"], **contenders}


def peer_versions(peer: Path) -> dict[str, str]:
    code = "import sys; from importlib.metadata import version; print(*map(version, sys.argv[1:]))"
    printed = subprocess.check_output([peer / "bin/python", "-c", code, *PEER_PACKAGES], text=True)
    return dict(zip(PEER_PACKAGES, printed.split(), strict=True))


def race(servers: dict[str, Server], args: argparse.Namespace, texts: list[str]) -> dict[str, Any]:
    """Run all rounds, each on texts that no server has seen."""
    for server in servers.values():
        run_round(server, args.model, texts[:WARM_UP], max(CLIENTS), Rounds())
    used = WARM_UP
    figures = {}
    for clients, times in CLIENTS.items():
        done = {name: Rounds() for name in servers}
        for _ in range(args.rounds):
            part = texts[used : used + times * args.requests]
            used += len(part)
            for name, server in servers.items():
                run_round(server, args.model, part, clients, done[name])
        first = next(iter(done.values()))
        figures[str(clients)] = {name: rounds.figures(first) for name, rounds in done.items()}
    return figures


@explained()
def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("exported", help="The model's ONNX folder.")
    parser.add_argument("data_dir")
    parser.add_argument("--infinity", type=Path, help="A virtual environment with infinity-emb[torch,server].")
    parser.add_argument("--requests", type=int, default=200, help="In a round of one client.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("result", type=Path)
    args = parser.parse_args(argv)

    count = WARM_UP + args.rounds * args.requests * sum(CLIENTS.values())
    texts = random.Random(0).sample(task_texts(args.data_dir), count)
    with ExitStack() as stack:
        contenders = commands(args.model, args.exported, args.infinity)
        servers = {name: stack.enter_context(started(*command)) for name, command in contenders.items()}
        figures = race(servers, args, texts)
        memory = {name: server.memory_gb() for name, server in servers.items()}
    about = {
        "model": args.model,
        "hardware": hardware(torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")),
        "peer": args.infinity and peer_versions(args.infinity),
        "texts": count,
        "words_per_text": round(fmean(len(text.split()) for text in texts), 1),
    }
    write_json(args.result, about | {"clients": figures, "memory_gb": memory})


if __name__ == "__main__":
    main(sys.argv[1:])
