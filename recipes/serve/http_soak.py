"""Add to a served index and query it for a long time, and record the server's memory and what fails.

One client adds a record each second, and then looks for it. Two more each query twice a second. No other text recurs.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import pairlab
from pairlab.runs.files import write_json
from pairlab.runtime import hardware
from recipes.mistakes import explained
from recipes.serve.servers import PAIRLAB, Reply, Server, latencies, post, started
from recipes.serve.texts import task_texts

QUERY_CLIENTS = 2
QUERIES_PER_SECOND = 2  # of each
MEMORY_SAMPLES = 60


def ticks(seconds: float, interval: float) -> Iterator[int]:
    """Count up once in each `interval`, or as soon after it as the caller is ready, until `seconds` have passed."""
    start = time.monotonic()
    number = 0
    while max(number * interval, time.monotonic() - start) < seconds:
        time.sleep(max(0, start + number * interval - time.monotonic()))
        yield number
        number += 1


@dataclass
class Soak:
    server: Server
    seconds: int
    unused_texts: list[str]
    adds: list[Reply] = field(default_factory=list)
    queries: list[Reply] = field(default_factory=list)
    adds_not_found: int = 0

    def keep_adding(self) -> None:
        with closing(self.server.connect()) as connection:
            for number in ticks(self.seconds, 1):
                identifier, text = f"added-{number}", self.unused_texts.pop()
                self.adds.append(post(connection, "/index/add", {"rows": [{"id": identifier, "text": text}]}))
                reply = post(connection, "/index/query", {"rows": [{"text": text}]})
                self.queries.append(reply)
                if reply.status == 200:
                    self.adds_not_found += identifier not in [pair["id_2"] for pair in json.loads(reply.body)["pairs"]]

    def keep_querying(self) -> None:
        with closing(self.server.connect()) as connection:
            for _ in ticks(self.seconds, 1 / QUERIES_PER_SECOND):
                self.queries.append(post(connection, "/index/query", {"rows": [{"text": self.unused_texts.pop()}]}))

    def run(self) -> dict[str, Any]:
        """Return the figures. The memory is sampled at even steps, from the start to the end."""
        with ThreadPoolExecutor(1 + QUERY_CLIENTS) as threads:
            clients = [threads.submit(work) for work in (self.keep_adding, *[self.keep_querying] * QUERY_CLIENTS)]
            memory = [self.server.memory_gb() for _ in ticks(self.seconds, self.seconds / MEMORY_SAMPLES)]
            for client in clients:
                client.result()
        memory.append(self.server.memory_gb())
        return {
            "adds": {"requests": len(self.adds), **latencies(self.adds)},
            "queries": {"requests": len(self.queries), **latencies(self.queries)},
            "failed_requests": sum(reply.status != 200 for reply in self.adds + self.queries),
            "adds_not_found": self.adds_not_found,
            "peak_memory_gb": max(memory),
            "memory_gb": memory,
        }


@explained()
def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder")
    parser.add_argument("data_dir")
    parser.add_argument("--records", type=int, default=5000, help="In the index at the start.")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--no_veto", action="store_true", help="Do without the NLI model, and so without a download.")
    parser.add_argument("result", type=Path)
    args = parser.parse_args(argv)

    count = args.records + args.seconds * (1 + QUERY_CLIENTS * QUERIES_PER_SECOND)
    texts = random.Random(0).sample(task_texts(args.data_dir), count)
    rows = [{"id": f"first-{number}", "text": text} for number, text in enumerate(texts[: args.records])]
    with tempfile.TemporaryDirectory() as folder:
        index, config = Path(folder, "index"), Path(folder, "flags.json")
        pairlab.Index.build(rows, index, text_columns="text", id_column="id", bi_model_name_or_path=args.encoder)
        write_json(config, {"max_vetoed": 0} if args.no_veto else {})
        with started(*PAIRLAB, "--index_dir", str(index), "--index_config", str(config)) as server:
            figures = Soak(server, args.seconds, texts[args.records :]).run()
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    about = {"encoder": args.encoder, "hardware": hardware(device), "records": args.records, "seconds": args.seconds}
    write_json(args.result, about | figures)


if __name__ == "__main__":
    main(sys.argv[1:])
