"""Draw the papers' figures beside ours, for the README. `python -m recipes.results_page` calls this."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pairlab.evaluation.published import CROBI_TABLES
from recipes.tables import contrast, crobi, iitk
from recipes.tables.files import DOCS, runs

PICTURE = DOCS / "results" / "papers.png"
OURS: dict[str, Any] = {"color": "#1f6fb2", "marker": "o"}
PUBLISHED: dict[str, Any] = {
    "color": "#d9730d",
    "marker": "D",
    "markerfacecolor": "white",
    "markeredgewidth": 1.8,
    "linestyle": "",
}


@dataclass
class Point:
    """One row of a panel: our score with a range around it, and the paper's where one is comparable."""

    title: str
    ours: float
    low: float
    high: float
    published: float | None = None


@dataclass
class Panel:
    title: str
    axis: str
    points: list[Point]


def _over_seeds(title: str, group: str, name: str, metric: str, published: float | None = None) -> Point:
    scores = [100 * run[metric] for run in runs(group, f"paper-cpu/{name}")]
    return Point(title.format(seeds=len(scores)), fmean(scores), min(scores), max(scores), published)


def _crobi_panel() -> Panel:
    single, _ = CROBI_TABLES["mrpc", "Table 5"]["Sentence-CROBI"]
    bagged, _ = CROBI_TABLES["mrpc", "Table 2"]["Sentence-CROBI ensemble"]
    ensemble = crobi.chosen_ensemble()
    low, high = ensemble["interval"]["accuracy"]
    title = f"ensemble\nmodels: {ensemble['members']} (paper: 15)"
    points = [
        _over_seeds("single model\nseeds: {seeds} (paper: 5)", "crobi", "mrpc-crobi", "test_accuracy", single),
        Point(title, 100 * ensemble["mean"]["accuracy"], 100 * low, 100 * high, bagged),
    ]
    axis = "test accuracy, with its range over seeds\nor the ensemble's 95% interval"
    return Panel("Sentence-CROBI on MRPC", axis, points)


def _iitk_panel(objective: str, title: str) -> Panel:
    points = []
    for code, published in iitk.TRACKS[objective]["IITK"].items():
        if score := iitk.recorded_score(objective, code):
            row = f"{iitk.LANGUAGES[code]}, {score.epochs:g} epoch{'' if score.epochs == 1 else 's'}"
            points.append(Point(row, score.spearman, score.low, score.high, published))
    return Panel(title, "test Spearman, with its 95% interval", points)


def _contrast_panel() -> Panel:
    points = []
    for variant, title in (contrast.VARIANTS | {"no-pretraining": "no pre-training"}).items():
        points.append(_over_seeds(title, "weighted", f"sst2-64-{variant}", "test_macro_f1"))
    axis = "test macro-F1, with its range over draws\n(the paper's data is private)"
    return Panel("Weighted contrast: sst2, 64 labels", axis, points)


def panels() -> list[Panel]:
    return [
        _crobi_panel(),
        _contrast_panel(),
        _iitk_panel("simcse", "IITK: SimCSE (paper: 15 epochs)"),
        _iitk_panel("tsdae", "IITK: TSDAE (paper: 20 to 25 epochs)"),
    ]


def description() -> str:
    """List all that the picture shows. The file keeps this, so that a test can tell when it is out of date."""
    return json.dumps([asdict(panel) for panel in panels()])


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for row, point in enumerate(panel.points):
        axes.plot([point.low, point.high], [row, row], markevery=[], **OURS)
        axes.plot(point.ours, row, **OURS)
        if point.published is not None:
            axes.plot(point.published, row, **PUBLISHED)
    axes.set_yticks(range(len(panel.points)), [point.title for point in panel.points])
    axes.set_ylim(len(panel.points) - 0.5, -0.5)
    axes.set_title(panel.title, weight="bold", size=11)
    axes.set_xlabel(panel.axis)
    axes.grid(axis="x", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def draw(file: Path) -> None:
    figure = Figure((11, 6), layout="constrained")
    for axes, panel in zip(figure.subplots(2, 2).flat, panels(), strict=True):
        _draw_panel(axes, panel)
    handles = [
        Line2D([], [], label="pairlab, on a CPU", **OURS),
        Line2D([], [], label="the paper", **PUBLISHED),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(file, dpi=110, metadata={"Description": description()})
