"""Build or use an index, and print the seconds as JSON. Usage: build TEXTS INDEX ENCODER, or use TEXTS INDEX

`index_speed.py` also runs this with a release's pairlab, so it imports nothing else of this checkout.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from pairlab import Index

WARM_QUERIES = 20
ADDS = 3
BATCH = 100  # rows
UNSEEN = 1 + WARM_QUERIES + BATCH + ADDS  # the last texts, which the index is not built from
FLAGS: dict[str, Any] = {"max_vetoed": 0, "device": "cpu"}


def seconds(call: Callable[..., object], *arguments: object, **flags: object) -> float:
    start = time.perf_counter()
    call(*arguments, **flags)
    return round(time.perf_counter() - start, 4)


def build(texts: Sequence[str], folder: str, encoder: str) -> dict[str, float]:
    rows = {"id": [f"R-{number}" for number in range(len(texts))], "text": texts}
    taken = seconds(Index.build, rows, folder, id_column="id", bi_model_name_or_path=encoder, **FLAGS)
    return {"build": taken, "megabytes": round(Path(folder, "index.sqlite").stat().st_size / 1e6)}


def use(texts: list[str], folder: str) -> dict[str, float]:
    start = time.perf_counter()
    index = Index.open(folder, **FLAGS)
    figures = {"open": round(time.perf_counter() - start, 4)}
    figures["first_query"] = seconds(index.query, [texts.pop()])
    figures["warm_query"] = median(seconds(index.query, [texts.pop()]) for _ in range(WARM_QUERIES))
    figures["warm_batch"] = seconds(index.query, [texts.pop() for _ in range(BATCH)])
    adds, queries = [], []
    for number, text in enumerate(texts):
        adds.append(seconds(index.add, [{"id": f"N-{number}", "text": text}]))
        queries.append(seconds(index.query, [f"{text} Again."]))
    return figures | {"add": median(adds), "query_after_add": median(queries)}


def main(argv: Sequence[str]) -> None:
    step, file, *folders = argv
    texts = json.loads(Path(file).read_text())
    print(json.dumps(build(texts[:-UNSEEN], *folders) if step == "build" else use(texts[-UNSEEN:], *folders)))


if __name__ == "__main__":
    main(sys.argv[1:])
