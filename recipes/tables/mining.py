"""The tables of mining's time and memory, for docs/results/speed.md. Each has a row for each size that was recorded."""

from typing import Any

from recipes.tables import files
from recipes.tables.files import Table, cost


def _by_size(name: str) -> list[Any]:
    paths = (files.RECIPES / "serve/results").glob(f"{name}-*.json")
    return sorted((files.stored("serve", path.stem) for path in paths), key=lambda result: result["texts"])


def mining_speed() -> Table:
    table = [["texts", "seconds", "ratio", "peak memory, GB", "hardware"]]
    for result in _by_size("mining-speed"):
        ours, theirs = result["pairlab"], result["paraphrase_mining"]
        seconds, memory = map(" / ".join, zip(cost(ours), cost(theirs), strict=True))
        ratio = f"{theirs['seconds'] / ours['seconds']:.2f}"
        table.append([f"{result['texts']:,}", seconds, ratio, memory, result["hardware"]])
    return table


def mining_scale() -> Table:
    table = [
        ["texts", "seconds", "peak memory, GB", "times the first row's time", "planted duplicates found", "hardware"]
    ]
    results = _by_size("mining-scale")
    for result in results:
        growth = f"{result['seconds'] / results[0]['seconds']:.1f}"
        table.append(
            [f"{result['texts']:,}", *cost(result), growth, f"{result['planted_recall']:.3f}", result["hardware"]]
        )
    return table
