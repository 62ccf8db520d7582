"""Read the result files of the recipes, and word their figures."""

import json
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

RECIPES = Path(__file__).parents[1]
DOCS = RECIPES.parent / "docs"
Table = list[list[str]]


def runs(group: str, name: str) -> list[dict[str, float]]:
    """Read the scores in the result file `name`, or in those of its seeds. What has not been run gives none."""
    folder = RECIPES / group / "results"
    paths = sorted([*folder.glob(f"{name}.json"), *folder.glob(f"{name}-seed*.json")])
    return [json.loads(path.read_text("utf-8"))["results"] for path in paths]


def mean_and_deviation(values: list[float], digits: int) -> str:
    return f"{fmean(values):z.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def figure(group: str, name: str, metric: str, scale: int = 100, digits: int = 1) -> str:
    """Word the mean over seeds, with the standard deviation if there are several."""
    values = [scale * run[metric] for run in runs(group, name) if metric in run]
    if not values:
        return ""
    return mean_and_deviation(values, digits)


def stored(group: str, name: str) -> Any:
    return json.loads((RECIPES / group / "results" / f"{name}.json").read_text("utf-8"))


def cost(figures: dict[str, float]) -> list[str]:
    return [f"{figures['seconds']:.0f}", f"{figures['peak_memory_gb']:.2f}"]
