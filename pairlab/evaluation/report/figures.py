"""The report's charts, as SVG. Their text stays text, so the browser shapes any script."""

import base64
import io
import math
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.tables import metric_title
from pairlab.evaluation.runs import Records
from pairlab.evaluation.scores import calibration, languages
from pairlab.evaluation.summary import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31", "#555555")
STYLE: Any = {
    **{"svg.fonttype": "none", "svg.hashsalt": "pairlab", "text.parse_math": False, "text.usetex": False},
    **{"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False},
    "figure.constrained_layout.use": True,
}
MOST_POINTS = 2000  # of one language


def _look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": ("-", "--", ":")[number // len(COLOURS) % 3]}


def _label(text: str) -> str:
    """Matplotlib leaves a label that begins with an underscore out of the legend."""
    return " " + printable(text if len(text) <= 48 else f"{text[:47]}…")


def _bars(section: Section) -> Figure:
    task = section.summary
    systems, scale = task["systems"], 100 if task["classes"] else 1
    figure = Figure((10, 0.9 + 0.3 * len(systems)))
    for axes, metric in zip(figure.subplots(1, len(task["metrics"]), sharey=True), task["metrics"], strict=True):
        ends = []
        for place, system in enumerate(systems):
            mean, deviation = (scale * system[part].get(metric, math.nan) for part in ("mean", "deviation"))
            axes.barh(place, mean, 0.7, xerr=deviation, color=_look(place)["color"], alpha=0.75, capsize=3)
            if len(values := [scale * run["scores"][metric] for run in system["runs"]]) > 1:
                axes.plot(values, [place] * len(values), ".", color="black", markersize=4)
            if math.isfinite(mean):
                ends += [*values, *([mean - deviation, mean + deviation] if deviation > 0 else [])]
                axes.text(
                    0.015, place, f"{mean:.{2 if scale > 1 else 3}f}", transform=axes.get_yaxis_transform(), va="center"
                )
        axes.set(xlabel=metric_title(metric), ylim=(len(systems) - 0.5, -0.5))
        if ends and min(ends) > 0:  # from zero, the error bars would be too small to see
            span = max(max(ends) - min(ends), 0.02 * scale)
            axes.set_xlim(max(0, min(ends) - span), max(ends) + 0.1 * span)
        axes.set_yticks(range(len(systems)), [_label(system["name"]) for system in systems])
    return figure


def _curves(section: Section) -> Figure | None:
    metric = section.summary["metrics"][0]
    panels = {
        "loss": "training loss",
        "eval_loss": "validation loss",
        f"eval_{metric}": f"validation {metric_title(metric)}",
    }
    logged = {key for system in section.systems for run in system.runs for entry in run.log for key in entry}
    if not (keys := [key for key in panels if key in logged]):
        return None
    figure, lines = Figure((10, 3)), {}
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False, sharex=True)[0], keys, strict=True):
        for number, system in enumerate(section.systems):
            for run in system.runs:
                if points := [(entry["step"], entry[key]) for entry in run.log if entry.get(key) is not None]:
                    marker = "." if len(points) < 15 else ""
                    (lines[system],) = axes.plot(*np.array(points).T, marker=marker, linewidth=1, **_look(number))
        axes.set(xlabel="step", ylabel=panels[key])
    figure.legend(lines.values(), [_label(system.name) for system in lines], loc="outside right upper")
    return figure


def _calibration(section: Section) -> Figure:
    figure, positive = Figure((7, 3.6)), section.summary["positive_label"]
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1)
    for number, (system, about) in enumerate(zip(section.systems, section.summary["systems"], strict=True)):
        stated, true, _ = calibration([one for run in system.runs for one in section.records[run]], positive)
        error = np.mean([run["calibration_error"] for run in about["runs"]])
        axes.plot(stated, true, marker=".", linewidth=1, label=f"{_label(system.name)}: {error:.3f}", **_look(number))
    axes.set(xlabel=f"probability of{_label(positive or 'the predicted class')}", ylabel="how often it is the label")
    figure.legend(loc="outside right upper", title="expected calibration error")
    return figure


def _scatter(records: Records, scores: dict[str, float], colour: str) -> Figure:
    parts = languages(records)
    columns = min(len(parts), 5)
    rows, size = math.ceil(len(parts) / columns), 2 if len(parts) > 1 else 3.4
    figure = Figure((size * columns, size * rows + 0.3))
    for number, (language, places) in enumerate(parts.items(), 1):
        axes, shown = figure.add_subplot(rows, columns, number), places[:: math.ceil(len(places) / MOST_POINTS)]
        gold, predicted = ([records[place][side] for place in shown] for side in ("label", "prediction"))
        alpha = min(0.8, 8 / len(shown) ** 0.5)
        axes.scatter(gold, predicted, s=7, color=colour, alpha=alpha, linewidths=0, rasterized=True)
        axes.set_title(f"{_label(language)} ρ = {scores.get(f'spearman/{language}', scores['spearman']):.3f}", size=9)
    figure.supxlabel("gold", size=9)
    figure.supylabel("predicted", size=9)
    return figure


def _charts(section: Section) -> Iterator[tuple[str, Figure | None]]:
    yield (
        "Scores. The axis need not start at 0. Error bars are one standard deviation, and dots are seeds.",
        _bars(section),
    )
    yield "Training curves, one line for each run.", _curves(section)
    if section.summary["classes"]:
        yield (
            "Calibration in ten bins, over all seeds. On the diagonal, probabilities can be trusted.",
            _calibration(section),
        )
        return
    for number, (system, about) in enumerate(zip(section.systems, section.summary["systems"], strict=True)):
        run = system.runs[0]
        name = f"{system.name}, seed {run.seed}" if len(system.runs) > 1 else system.name
        chart = _scatter(section.records[run], about["runs"][0]["scores"], _look(number)["color"])
        yield f"Predicted against gold: {name}.", chart


def charts(section: Section) -> list[dict[str, str]]:
    """The caption and data URL of each chart."""
    found = []
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for caption, figure in _charts(section):
            if figure:
                figure.savefig(image := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
                url = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
                found.append({"caption": caption, "url": url})
    return found
