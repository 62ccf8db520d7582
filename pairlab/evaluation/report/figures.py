"""Draw the report's charts as SVG and PDF. In SVG their text stays text, so that a browser can shape any script."""

import base64
import io
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pairlab.evaluation.records import Records
from pairlab.evaluation.report.content import Section
from pairlab.evaluation.report.summaries import TaskSummary
from pairlab.evaluation.report.tables import metric_title
from pairlab.evaluation.scores import calibration, languages, stated_probabilities
from pairlab.markdown import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#8c6d31", "#555555")
LINE_STYLES = ("-", "--", ":")
STYLE: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "pairlab",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
CREATOR = "pairlab report"
MOST_POINTS = 2000  # in the scatter plot of one language


@dataclass
class Chart:
    """A drawn chart, in both formats."""

    name: str
    caption: str
    svg: bytes
    pdf: bytes

    @property
    def url(self) -> str:
        """The SVG as a data URL, for a page that loads nothing else."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _line_style(number: int) -> dict[str, Any]:
    """Give each system its own look: the dash pattern changes when the colours run out."""
    dashes = LINE_STYLES[number // len(COLOURS) % len(LINE_STYLES)]
    return {"color": _colour(number), "linestyle": dashes, "linewidth": 1}


def _label(text: str) -> str:
    """Shorten a name for a chart. The leading space keeps Matplotlib from hiding one that begins with `_`."""
    if len(text) > 48:
        text = f"{text[:47]}…"
    return " " + printable(text)


def _draw_scores(axes: Axes, task: TaskSummary, metric: str) -> None:
    systems = task.systems
    scale, digits = (100, 2) if task.classes else (1, 3)
    for row, system in enumerate(systems):
        if metric in system.interval:
            axes.plot(np.multiply(scale, system.interval[metric]), [row, row], color=_colour(row), linewidth=1.5)
        if len(system.runs) > 1:
            by_seed = [scale * run.scores[metric] for run in system.runs]
            axes.plot(by_seed, [row] * len(by_seed), "|", color="black", markersize=6)
        mean = scale * system.mean.get(metric, math.nan)
        if math.isfinite(mean):
            axes.plot(mean, row, "o", color=_colour(row), markersize=6)
            axes.text(1.01, row, f"{mean:.{digits}f}", transform=axes.get_yaxis_transform(), va="center")
    axes.set(xlabel=metric_title(metric), ylim=(len(systems) - 0.5, -0.5))
    axes.set_yticks(range(len(systems)), [_label(system.name) for system in systems])
    axes.grid(axis="x", color="#e5e5e5")


def _score_chart(task: TaskSummary) -> Figure:
    figure = Figure((10, 0.9 + 0.3 * len(task.systems)))
    panels = figure.subplots(1, len(task.metrics), sharey=True)
    for axes, metric in zip(panels, task.metrics, strict=True):
        _draw_scores(axes, task, metric)
    return figure


def _training_curves(section: Section) -> Figure | None:
    metric = section.task.metrics[0]
    titles = {
        "loss": "training loss",
        "eval_loss": "validation loss",
        f"eval_{metric}": f"validation {metric_title(metric)}",
    }
    logged: set[str] = set()
    for run in section.records:
        logged.update(*run.log)
    keys = [key for key in titles if key in logged]
    if not keys:
        return None

    figure = Figure((10, 3))
    (panels,) = figure.subplots(1, len(keys), squeeze=False, sharex=True)
    lines = {}
    for axes, key in zip(panels, keys, strict=True):
        for number, system in enumerate(section.systems):
            for run in system.runs:
                points = [(entry["step"], entry[key]) for entry in run.log if entry.get(key) is not None]
                if points:
                    marker = "." if len(points) < 15 else ""
                    (lines[system],) = axes.plot(*np.transpose(points), marker=marker, **_line_style(number))
        axes.set(xlabel="step", ylabel=titles[key])
    figure.legend(lines.values(), [_label(system.name) for system in lines], loc="outside right upper")
    return figure


def _calibration_chart(section: Section) -> Figure:
    positive = section.task.positive_label
    figure = Figure((7, 4.6))
    axes, counts = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1)
    for number, (system, summary) in enumerate(zip(section.systems, section.task.systems, strict=True)):
        errors = [run.calibration_error for run in summary.runs if run.calibration_error is not None]
        if not errors:  # it gives no probabilities
            continue
        records = [record for run in system.runs for record in section.records[run]]
        probabilities, _ = stated_probabilities(records, positive)
        sizes, edges = np.histogram(probabilities, 10, (0, 1))
        counts.stairs(sizes / len(system.runs), edges, **_line_style(number))
        curve = calibration(records, positive)
        label = f"{_label(system.name)}: {np.mean(errors):.3f}"
        axes.plot(curve.confidence, curve.frequency, marker=".", label=label, **_line_style(number))
    axes.set(ylabel="how often it is the label")
    counts.set(xlabel=f"probability of{_label(positive or 'the predicted class')}", ylabel="rows")
    figure.legend(loc="outside right upper", title="expected calibration error")
    return figure


def _scatter_plots(records: Records, scores: dict[str, float], colour: str) -> Figure:
    by_language = languages(records)
    columns = min(len(by_language), 5)
    rows = math.ceil(len(by_language) / columns)
    inches = 2 if len(by_language) > 1 else 3.4
    figure = Figure((inches * columns, inches * rows + 0.3))
    for number, (language, indices) in enumerate(by_language.items(), 1):
        shown = indices[:: math.ceil(len(indices) / MOST_POINTS)]
        gold = [records[index]["label"] for index in shown]
        predicted = [records[index]["prediction"] for index in shown]
        opacity = min(0.8, 8 / len(shown) ** 0.5)
        spearman = scores.get(f"spearman/{language}", scores["spearman"])
        axes = figure.add_subplot(rows, columns, number)
        axes.scatter(gold, predicted, s=7, color=colour, alpha=opacity, linewidths=0, rasterized=True)
        axes.set_title(f"{_label(language)} ρ = {spearman:.3f}", size=9)
    figure.supxlabel("gold", size=9)
    figure.supylabel("predicted", size=9)
    return figure


def _as_bytes(figure: Figure, kind: str) -> bytes:
    image = io.BytesIO()
    no_date = {"Date" if kind == "svg" else "CreationDate": None}
    figure.savefig(image, format=kind, dpi=150, metadata={"Creator": CREATOR, **no_date})
    return image.getvalue()


def _chart(name: str, caption: str, figure: Figure) -> Chart:
    return Chart(name, caption, _as_bytes(figure, "svg"), _as_bytes(figure, "pdf"))


def _draw_charts(section: Section) -> Iterator[Chart]:
    caption = "Scores. A dot is the mean over seeds, its line the 95% interval over rows, and a tick one seed."
    yield _chart("scores", caption, _score_chart(section.task))
    if curves := _training_curves(section):
        yield _chart("training", "Training curves, one line for each run.", curves)
    if section.task.classes:
        caption = "Calibration in ten bins, over all seeds. On the diagonal, probabilities can be trusted."
        yield _chart("calibration", caption, _calibration_chart(section))
        return
    for number, (system, summary) in enumerate(zip(section.systems, section.task.systems, strict=True)):
        run = system.runs[0]
        figure = _scatter_plots(section.records[run], summary.runs[0].scores, _colour(number))
        yield _chart(f"scatter {system.name}", f"Predicted against gold: {system.run_title(run)}.", figure)


def charts(section: Section) -> list[Chart]:
    """Draw a task's charts."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed), "sans-serif"]
    with matplotlib.rc_context(STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return list(_draw_charts(section))
